"""The baseline's fused multiply-adds, read from its machine code and written into its PTX.

ptxas may fuse an unrounded `mul` into an unrounded `add`, which then rounds once instead of twice,
and any rewrite may change its mind. So the line table is asked what became of each sum. If that is
an FMA and both terms are products, the data flow says which one was computed apart, as the addend.

Every rewrite waits for this, so it is first read at a glance, without the disassembler, while a
guess at the answer is already being assembled. That reading stands only if it gives the very same
machine code.

Otherwise a careful reading is made, and confirmed: the kernel with every choice written out must
assemble to the same machine code, or else have the same operations, fed by the same products,
wherever ptxas had a choice. Where it does not, or where ptxas treated the copies of an unrolled
loop differently, the sums and products concerned stay unrounded, and `rewrite.hazards` keeps the
passes away from them. So do those of callees, which other kernels may share.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from msgspec.structs import replace

from regwise.binary.cubin import Cubin
from regwise.binary.encoding import float_operations
from regwise.model.kernel import Recipe
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.ptx.syntax import Module
from regwise.rewrite.hazards import is_rounded, is_unrounded_product, is_unrounded_sum
from regwise.rewrite.rounding import Roundings
from regwise.sass.arithmetic import Operation, read_arithmetic
from regwise.sass.disassembly import disassemble
from regwise.sass.program import Program
from regwise.sass.syntax import Function
from regwise.storage.cache import cache_key, cached
from regwise.toolchain.ptxas import assemble, split_options

_METHOD = "6"
"""Part of the cache's key. A change to how fusions are read or written needs a new one."""
_ATTEMPTS = 4


class Reading(NamedTuple):
    fused: dict[int, int]
    """By the place of a sum, the operand that it takes unrounded."""
    unsettled: list[int]
    is_same_code: bool = False


def with_fusions_written(module: Module, name: str, recipe: Recipe) -> Module:
    """The result is parsed from its own printed text, so its lines are that text's."""
    text, instructions = print_module(module), module.function(name).instructions
    if not any(is_unrounded_product(i) or is_unrounded_sum(i) for i in instructions):
        return parse(text)
    options = split_options([*recipe.options, "--generate-line-info"]).options
    key = cache_key(_METHOD, text, name, recipe.ptxas_version, recipe.arch, *options)

    def write() -> bytes:
        numbered = parse(text)
        roundings = Roundings(numbered.function(name))
        fused, unsettled, _ = _settle(numbered, roundings, replace(recipe, options=options))
        written = print_module(_written(numbered, roundings, fused, set(unsettled)))
        return written.encode(errors="surrogatepass")

    return parse(cached("fusions", key, write).decode(errors="surrogatepass"))


def _settle(module: Module, roundings: Roundings, recipe: Recipe) -> Reading:
    name = roundings.function.name

    def assembled(fused: Mapping[int, int] | None) -> Cubin:
        source = module if fused is None else _written(module, roundings, fused, set())
        return Cubin(assemble(print_module(source), recipe).cubin)

    pool = ThreadPoolExecutor()
    baseline = pool.submit(assembled, None)
    likely = roundings.likely()
    guess = pool.submit(assembled, likely)
    # A wrong guess is not waited for.
    pool.shutdown(wait=False)
    alike, stock = roundings.first_alike(), baseline.result()
    fused, doubtful, _ = _choices(roundings, _at_a_glance(stock, name), alike)
    fused |= {place: side for place, side in likely.items() if place in doubtful}
    cubin = guess.result() if fused == likely else assembled(fused)
    if cubin.code_digest(name) == stock.code_digest(name):
        return Reading(fused, [], is_same_code=True)
    with ThreadPoolExecutor() as pool:
        # The careful reading is often the same, and then this listing is needed next.
        pool.submit(_listing, cubin, name)
        operations = _arithmetic(stock, name)
    return _read_and_confirm(module, roundings, recipe, stock, operations)


def _at_a_glance(cubin: Cubin, name: str) -> Iterator[Operation]:
    """From the instructions' bits, following no branch, move or spill. So it may be wrong."""
    lines = cubin.ptx_lines(name)
    starts = sorted(lines)
    products: dict[int | None, int] = {}
    for offset, kind, result, addend in float_operations(cubin.routines(name)[0].code):
        line = lines[starts[bisect_right(starts, offset) - 1]] if starts else 0
        added = frozenset([products[addend]] if addend in products else [])
        yield Operation(line, kind, (), frozenset(), added)
        products.pop(result, None)
        if kind == "product":
            products[result] = line


def _read_and_confirm(
    module: Module, roundings: Roundings, recipe: Recipe, stock: Cubin, operations: set[Operation]
) -> Reading:
    name, alike = roundings.function.name, roundings.first_alike()
    fused, doubtful, guessed = _choices(roundings, operations, alike)
    left = roundings.entangled(doubtful)
    places = sorted((*roundings.products, *roundings.sums))
    line_of = {place: alike[roundings.instructions[place].line] for place in places}
    # ptxas has no choice on these, though it may merge them with their like.
    fixed = {i.line for f in module.functions for i in f.instructions if is_rounded(i)}
    fixed.difference_update(line_of.values())
    expected = _facts(operations, alike)
    for _ in range(_ATTEMPTS):
        written = _written(module, roundings, fused, left)
        text = print_module(written)
        cubin = Cubin(assemble(text, recipe).cubin)
        if cubin.code_digest(name) == stock.code_digest(name):
            return Reading(fused, sorted(left), is_same_code=True)
        lines = {new: alike.get(old, old) for new, old in _old_lines(written, parse(text)).items()}
        differing = expected ^ _facts(_arithmetic(cubin, name), lines)
        named = {line for fact in differing if fact[0] not in fixed for line in fact[:2]}
        if not named and guessed <= left:
            return Reading(fused, sorted(left))
        blamed = guessed.union(place for place in places if line_of[place] in named)
        if blamed <= left:
            break
        left = roundings.entangled(left | blamed)
    return Reading({}, places, is_same_code=True)


def _choices(
    roundings: Roundings, operations: Iterable[Operation], alike: Mapping[int, int]
) -> tuple[dict[int, int], set[int], set[int]]:
    """What is fused; the sums that fit no choice; those that left no code to judge by."""
    on_line, of_value = defaultdict(list), defaultdict(list)
    for operation in operations:
        on_line[operation.line].append(operation)
        of_value[alike.get(operation.line)].append(operation)
    fused, doubtful, guessed = {}, set(), set()
    for place, terms in roundings.sums.items():
        line = roundings.instructions[place].line
        products = {
            n: alike[roundings.instructions[term.product].line] for n, term in terms.items()
        }
        copies = on_line[line] or of_value[alike[line]]
        if not copies and terms:
            guessed.add(place)
            if absorbed := [side for side, product in products.items() if not of_value[product]]:
                fused[place] = absorbed[0]
        elif any(copy.kind != "sum" for copy in copies):
            addends = {alike.get(addend) for copy in copies for addend in copy.addend}
            sides = [side for side, product in products.items() if product not in addends]
            if len(sides) == 1 and all(copy.kind == "fused" for copy in copies):
                fused[place] = sides[0]
            else:
                doubtful.add(place)
    return fused, doubtful, guessed


def _facts(operations: Iterable[Operation], lines: Mapping[int, int]) -> set[tuple[int, int, str]]:
    """Each says that a line has an operation, or that another line's product feeds it.

    They are the same however often a loop is unrolled.
    """

    def of(operation: Operation) -> Iterator[tuple[int, int, str]]:
        line = lines.get(operation.line, operation.line)
        what = ".".join((operation.kind, *operation.modifiers))
        yield line, line, what
        yield from ((line, lines.get(n, n), f"operand of {what}") for n in operation.operands)
        yield from ((line, lines.get(n, n), f"addend of {what}") for n in operation.addend)

    return {fact for operation in operations for fact in of(operation)}


def _written(
    module: Module, roundings: Roundings, fused: Mapping[int, int], left: set[int]
) -> Module:
    return module.with_function(roundings.written_out(fused, left))


def _old_lines(written: Module, parsed: Module) -> dict[int, int]:
    return {
        new.line: old.line
        for before, after in zip(written.functions, parsed.functions, strict=True)
        for old, new in zip(before.instructions, after.instructions, strict=True)
    }


def _listing(cubin: Cubin, name: str) -> list[Function]:
    return disassemble(cubin.data, cubin.routines(name))


def _arithmetic(cubin: Cubin, name: str) -> set[Operation]:
    routines, functions = cubin.routines(name), _listing(cubin, name)
    sizes = {r.name: {spill.offset: spill.size for spill in r.spills or ()} for r in routines}
    spills = {function.symbol: sizes.get(function.section, {}) for function in functions}
    return read_arithmetic(Program(name, functions), spills)
