"""`indexed-array`: registers cannot be indexed, so an array that is stays in local memory."""

from collections.abc import Iterator
from functools import partial

from regwise.analysis.findings.arrays import INDEX_LABEL, Array, has_literals, identify_array
from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.limits import block_in_words
from regwise.analysis.findings.source import Edit
from regwise.analysis.findings.stack import LIBRARY_PREFIXES
from regwise.analysis.findings.trials import Trial
from regwise.analysis.findings.unrolling import loops_of, unrolled
from regwise.analysis.findings.wording import listed, quoted, subject_of, traffic
from regwise.hardware.architectures import DEFAULT_BLOCK_SHARED_BYTES
from regwise.hardware.occupancy import occupancy
from regwise.model.finding import Remedy

_MOST_IN_REGISTERS_BYTES = 4 * 200
_LARGEST_LIBRARY_FRAME_BYTES = 40
_STACK_POINTER = 1
_ROWS = 8
_CONSTANT_INDICES = (
    "make every index a constant: unroll loops in full, with bounds known at compile time, or "
    "compare the index with each position in turn"
)


def find(context: Context) -> Iterator[Draft | Pending]:
    """Arrays that have the same remedy make one finding."""
    if not context.functions:
        yield from _from_machine_code(context)
    tables, rolled, others = list[Array](), list[Array](), list[Array]()
    for held in sorted(context.stack_objects, key=lambda o: (-o.loop_depth, -o.size_bytes)):
        if held.reason == "index":
            array = identify_array(context, held)
            loops = [loops_of(subscript.text) for subscript in array.subscripts]
            fits = _size([array, *rolled]) <= _MOST_IN_REGISTERS_BYTES
            if array.is_table:
                tables.append(array)
            elif loops and all(loops) and fits:
                rolled.append(array)
            else:
                others.append(array)
    if rolled:
        yield partial(_conclude, context, rolled, _try_unrolling(context, rolled))
    if tables:
        yield partial(_conclude, context, tables, _try_constant(context, tables))
    if others:
        yield _conclude(context, others, None)


def _size(arrays: list[Array]) -> int:
    return sum(array.held.size_bytes for array in arrays)


def _try_constant(context: Context, arrays: list[Array]) -> tuple[str, Trial]:
    declarations = [declaration for array in arrays for declaration in array.declarations]
    has_values = all(map(has_literals, declarations))
    space = "__constant " if context.kernel.language == "opencl" else "static __constant__ "
    edits = [Edit.before(d.head, space) for d in declarations if has_values]
    it = "them" if arrays[1:] or arrays[0].names[1:] else "it"
    words = (
        f"only constants are stored, by every thread anew: declare {it} `static __constant__`"
        f"{'' if has_values else ' with an initialiser'}; threads of a warp that read different "
        "elements then take turns"
    )
    return words, context.workshop.with_source(edits)


def _try_unrolling(context: Context, arrays: list[Array]) -> tuple[str, Trial]:
    loops = {loop for array in arrays for each in array.subscripts for loop in loops_of(each.text)}
    keywords = sorted(loops, key=lambda loop: loop.start)
    lines = listed(str(loop.line) for loop in keywords)
    loop_at = "loops at lines" if " " in lines else "loop at line"
    words = f"unroll the {loop_at} {lines} in full, with `#pragma unroll`"
    return words, context.workshop.with_source([unrolled(loop) for loop in keywords])


def _conclude(context: Context, arrays: list[Array], tried: tuple[str, Trial] | None) -> Draft:
    remedies = tried[1].remedies(tried[0], context.shrinks_stack) if tried else []
    names = list(dict.fromkeys(name for array in arrays for name in array.names))
    subject, is_plural = subject_of(names, sum(not array.names for array in arrays), "array")
    verb, its = ("are", "their") if is_plural else ("is", "its")
    index, *others = {array.index_in_words for array in arrays}
    is_one_index = not others and not (is_plural and index == "index")
    cause = f"{its} {index} is" if is_one_index else f"{its} indices are"
    unspilled = "" if context.spill_bytes else ", though nothing spilled"
    rows = [
        f"{array.held.size_bytes:>7,} B  {quoted(array.names) or 'unnamed'}, "
        f"{array.index_in_words} at {array.site}"
        for array in arrays[:_ROWS]
        if arrays[1:] and array.site.file
    ]
    return Draft(
        "warning",
        f"{subject} ({_size(arrays):,} B) {verb} in local memory{unspilled}: "
        f"{cause} known only at run time",
        arrays[0].site,
        remedies or _general_remedies(context, [array.held.size_bytes for array in arrays]),
        names,
        [*rows, *traffic(step for array in arrays for step in array.held.steps)],
        arrays[0].held.loop_depth,
    )


def _general_remedies(context: Context, sizes: list[int]) -> list[Remedy]:
    remedies = [Remedy(_CONSTANT_INDICES)] if min(sizes) <= _MOST_IN_REGISTERS_BYTES else []
    fit, shared = context.occupancy, sum(sizes) * context.launch.block
    if context.resources.shared_bytes + shared <= DEFAULT_BLOCK_SHARED_BYTES and fit.blocks:
        blocks = occupancy(fit.arch, fit.registers, fit.block, fit.shared_bytes + shared).blocks
        cost = f"cuts resident blocks from {fit.blocks} to {blocks}" if blocks < fit.blocks else ""
        words = (
            "move it to shared memory, a column for each thread; at "
            f"{block_in_words(context)} that takes {shared:,} B from the L1 cache, "
            f"and {cost or 'costs no occupancy'}"
        )
        remedies += [Remedy(words)] if blocks else []
    leave = (
        "leave it: local memory is cached, and is quickest when a warp's threads use the same index"
    )
    return [*remedies, Remedy(leave)]


def _from_machine_code(context: Context) -> Iterator[Draft]:
    """With no PTX, an index shows as an address that is not the stack pointer's."""
    size = context.unspilled_stack_bytes
    steps = [
        access.step
        for access in context.accesses("other")
        if access.transfer.base != _STACK_POINTER
        and access.step.call is None
        and not access.step.body.function.name.startswith(LIBRARY_PREFIXES)
    ]
    if steps and size > _LARGEST_LIBRARY_FRAME_BYTES:
        hottest = max(steps, key=lambda step: step.loop_depth)
        yield Draft(
            "warning",
            f"up to {size:,} B of the stack are indexed at run time, and are no spill",
            context.sites.of_step(hottest, INDEX_LABEL),
            _general_remedies(context, [size]),
            loop_depth=hottest.loop_depth,
        )
