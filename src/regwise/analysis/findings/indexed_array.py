"""`indexed-array`: registers cannot be indexed, so an array that is stays in local memory."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending, quoted, traffic
from regwise.analysis.findings.limits import block_in_words
from regwise.analysis.findings.sites import Site
from regwise.analysis.findings.source import Declaration, Edit, Span
from regwise.analysis.findings.stack import LIBRARY_PREFIXES, StackObject, Use
from regwise.analysis.findings.stack_names import commonest, locals_among, variables_in
from regwise.analysis.findings.trials import Trial
from regwise.hardware.architectures import DEFAULT_BLOCK_SHARED_BYTES
from regwise.hardware.occupancy import occupancy
from regwise.model.finding import Remedy

_LABEL = "index known only at run time"
_MOST_IN_REGISTERS_BYTES = 4 * 200
_LARGEST_LIBRARY_FRAME_BYTES = 40
_STACK_POINTER = 1
_VARIABLE_INDEX = r"\[[^\]]*(?<![\w.])[A-Za-z_]"
_UNROLL_PRAGMA = re.compile(r"#[ \t]*pragma[ \t]+(?:no)?unroll\b[^\r\n]*(?=\s*\Z)")
_CONSTANT_INDICES = (
    "index it only with constants: unroll the loops over it in full, with bounds that are known "
    "at compile time, or choose an element by comparing the index with each position in turn"
)


class _Subscript(NamedTuple):
    text: Span
    """As `t[k & 63]`. Inside an inlined function, it may call the array by another name."""
    array: Declaration


class _Array(NamedTuple):
    objects: list[StackObject]
    names: list[str]
    subscripts: list[_Subscript]
    site: Site

    @property
    def size_bytes(self) -> int:
        return sum(each.size_bytes for each in self.objects)


def find(context: Context) -> Iterator[Draft | Pending]:
    if not context.functions:
        yield from _from_machine_code(context)
    arrays: dict[tuple[str, ...], _Array] = {}
    for held in sorted(context.stack_objects, key=lambda o: (-o.loop_depth, -o.size_bytes)):
        if held.reason == "index":
            array = _identify(context, held)
            # A function that is inlined twice has its array twice.
            if (first := arrays.setdefault(tuple(array.names), array)) is not array:
                first.objects.append(held)
    for array in arrays.values():
        yield partial(_conclude, context, array, _try_remedy(context, array))


def _identify(context: Context, held: StackObject) -> _Array:
    def weight(use: Use) -> tuple[int, bool]:
        steps = context.steps_of([use.instruction])
        return -max((step.loop_depth for step in steps), default=-1), use.is_store

    uses = list({u.instruction.location: u for u in sorted(held.indexed, key=weight)}.values())
    found = [_subscripts(context.sites.statements(use.instruction)) for use in uses]
    known = {re.split(r"\W", name)[0] for name in variables_in(context, held)}
    if known:
        found = [[s for s in each if s.array.name.code in known] for each in found]
    arrays = commonest([[subscript.array for subscript in each] for each in found])
    subscripts = [subscript for each in found for subscript in each if subscript.array in arrays]
    names = list(dict.fromkeys(array.name.code for array in arrays)) or sorted(known)
    if subscripts:
        return _Array([held], names, subscripts, Site.of(subscripts[0].text, _LABEL))
    return _Array([held], names, [], context.sites.of(uses[0].instruction, _LABEL))


def _subscripts(statements: list[Span]) -> list[_Subscript]:
    """In an inlined function that takes a pointer, the array is among the arguments of a call."""
    varying = [
        (root, text)
        for statement in statements[:1]
        for root, text in statement.subscripts()
        if text.find(_VARIABLE_INDEX)
    ]
    texts = dict(varying)
    if direct := locals_among(iter(texts)):
        return [_Subscript(texts[root], array) for root, array in direct]
    for call in statements[1:]:
        passed = [(w, d) for w, d in locals_among(call.identifiers()) if d.is_array]
        if passed:
            return [_Subscript(varying[0][1] if len(varying) == 1 else w, d) for w, d in passed]
    return []


def _try_remedy(context: Context, array: _Array) -> tuple[str, Trial] | None:
    declarations = list(dict.fromkeys(subscript.array for subscript in array.subscripts))
    if declarations and all(_is_table(array, declaration) for declaration in declarations):
        edits = [Edit.before(d.head, "static __constant__ ") for d in declarations]
        words = (
            "it is never written: declare it `static __constant__`; "
            "threads of a warp that read different elements then take turns"
        )
        return words, context.workshop.with_source(edits)
    loops = [_loops_of(subscript.text) for subscript in array.subscripts]
    if not loops or not all(loops) or array.size_bytes > _MOST_IN_REGISTERS_BYTES:
        return None
    keywords = sorted({loop for each in loops for loop in each}, key=lambda loop: loop.start)
    lines = ", ".join(dict.fromkeys(str(loop.line) for loop in keywords))
    loop_at = "loops at lines" if "," in lines else "loop at line"
    words = f"unroll the {loop_at} {lines} in full, with `#pragma unroll`"
    return words, context.workshop.with_source([_unrolled(loop) for loop in keywords])


def _is_table(array: _Array, declaration: Declaration) -> bool:
    """It is given literals where it is declared, and nothing later."""
    tail = declaration.tail
    values = tail.code.partition("{")[2]
    last_line = tail._replace(start=tail.end).line
    stores = (use for held in array.objects for use in held.uses if use.is_store and use.is_users)
    return (
        bool(re.search(r"\d", values))
        and not re.search(r"(?<![\w.])[a-z_]", values)
        and not any(
            use.is_indexed
            or (use.instruction.location and use.instruction.location.line > last_line)
            for use in stores
        )
    )


def _loops_of(subscript: Span) -> list[Span]:
    """The `for` of each counter in the index. Empty if anything else in it varies."""
    source, loops = subscript.source, []
    index = subscript._replace(start=subscript.start + max(subscript.code.find("["), 0))
    for word in index.identifiers():
        declaration = source.declaration(word.code, word.start)
        if declaration is None or _is_constant(declaration):
            continue
        before = Span(source, max(declaration.head.start - 40, 0), declaration.head.start)
        keyword = before.find(r"\bfor(?=\s*\(\s*$)")
        if keyword is None:
            return []
        heading = Span(source, keyword.end, source.closing(source.code.index("(", keyword.end)))
        bounds = (source.declaration(w.code, w.start) for w in heading.identifiers())
        if any(d and d != declaration and not _is_constant(d) for d in bounds):
            return []
        loops.append(keyword)
    return loops


def _is_constant(declaration: Declaration) -> bool:
    """As far as its words tell. A template's parameters lie outside any function."""
    if declaration.is_parameter:
        return False
    head, value = declaration.head.code, declaration.tail.code
    is_literal = "const" in head and not re.search(r"(?<![\w.])[a-z_]", value)
    return not declaration.is_automatic or "constexpr" in head or is_literal


def _unrolled(loop: Span) -> Edit:
    if pragma := _UNROLL_PRAGMA.search(loop.source.text, max(loop.start - 200, 0), loop.start):
        return Edit(Span(loop.source, *pragma.span()), "#pragma unroll")
    return Edit.before(loop, '_Pragma("unroll") ')


def _conclude(context: Context, array: _Array, tried: tuple[str, Trial] | None) -> Draft:
    remedies = tried[1].remedies(tried[0], context.shrinks_stack) if tried else []
    depth = max(held.loop_depth for held in array.objects)
    size, count = array.size_bytes, len(array.names) or len(array.objects)
    subject = quoted(array.names) or (f"{count} arrays" if count > 1 else "an array")
    verb, its = ("are", "their") if count > 1 else ("is", "its")
    index = _index_of(array.subscripts[0].text) if array.subscripts else None
    cause = f"{its} index" + (f" `{index}`" if index and count == 1 else "")
    unspilled = "" if context.spill_bytes else ", though nothing spilled"
    return Draft(
        "warning",
        f"{subject} ({size:,} B) {verb} in local memory{unspilled}: "
        f"{cause} is known only at run time",
        array.site,
        remedies or _general_remedies(context, size),
        array.names,
        traffic(step for held in array.objects for step in held.steps),
        depth,
    )


def _index_of(subscript: Span) -> str | None:
    start = subscript.find(_VARIABLE_INDEX)
    if start is None:
        return None
    return Span(start.source, start.start + 1, start.source.closing(start.start)).words


def _general_remedies(context: Context, size: int) -> list[Remedy]:
    remedies = [Remedy(_CONSTANT_INDICES)] if size <= _MOST_IN_REGISTERS_BYTES else []
    fit, shared = context.occupancy, size * context.launch.block
    if context.resources.shared_bytes + shared <= DEFAULT_BLOCK_SHARED_BYTES and fit.blocks:
        blocks = occupancy(fit.arch, fit.registers, fit.block, fit.shared_bytes + shared).blocks
        cost = f"cuts resident blocks from {fit.blocks} to {blocks}" if blocks < fit.blocks else ""
        words = (
            "move it to shared memory, a column for each thread; at "
            f"{block_in_words(context)} that takes {shared:,} B and {cost or 'costs no occupancy'}"
        )
        remedies += [Remedy(words)] if blocks else []
    leave = (
        "leave it, or make it smaller: local memory is cached, and is quickest when the threads "
        "of a warp use the same index"
    )
    return [*remedies, Remedy(leave)]


def _from_machine_code(context: Context) -> Iterator[Draft]:
    """With no PTX, an index shows as an address that is not the stack pointer's."""
    size = context.resources.stack_bytes - (context.report.spills.slot_bytes or 0)
    steps = [
        access.step
        for access in context.study.accesses or ()
        if access.kind == "other"
        and access.transfer.base != _STACK_POINTER
        and access.step.call is None
        and not access.step.body.function.name.startswith(LIBRARY_PREFIXES)
    ]
    if steps and size > _LARGEST_LIBRARY_FRAME_BYTES:
        hottest = max(steps, key=lambda step: step.loop_depth)
        yield Draft(
            "warning",
            f"up to {size:,} B of the stack are indexed at run time, and are no spill",
            context.sites.of_step(hottest, _LABEL),
            _general_remedies(context, size),
            loop_depth=hottest.loop_depth,
        )
