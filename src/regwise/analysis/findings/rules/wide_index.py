"""`wide-index`: an index of 64 bits takes two registers, and two instructions for each sum."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.sites import Site
from regwise.analysis.findings.source import Declaration, Edit, Span
from regwise.analysis.findings.trials import Trial
from regwise.analysis.findings.variables import locals_among, root_name
from regwise.analysis.findings.wording import quoted
from regwise.analysis.values import Value
from regwise.ptx.registers import accesses_in
from regwise.ptx.syntax import Address, Function, Instruction, Operand, Register

_WIDE_TYPE = re.compile(
    r"(?:\bstd::)?\b(?:s?size_t|ptrdiff_t|u?int64_t|u?intptr_t|ulong)\b"
    r"|\b(?:unsigned\s+)?long\b(?:\s+long\b)?(?:\s+unsigned\b)?(?:\s+int\b)?"
)
_OTHER_TYPE = re.compile(r"(?<![\w:])(?!const\b|register\b)[A-Za-z_][\w:]*")
_NO_INDEX = re.compile(r"\b(?:double|dim3|\w+[234])\b(?<!64)(?<!32)")
_UNSIGNED = re.compile(r"\bsize_t|\bu")
_CARRYING_AN_ADDRESS = frozenset({"add", "sub", "mov", "selp", "cvta"})
_SCALING = frozenset({"shl", "mul", "mad"})
_ARITHMETIC = _CARRYING_AN_ADDRESS | _SCALING | {"div", "rem", "min", "max", "and", "or", "shr"}
_MANY = 4
_LARGE_SHARE = 0.25
_LEAST_SAVING = 2


_Index = list[Declaration]
"""A live value, as the wide variables that it stands for. Without source, there are none."""


def find(context: Context) -> Iterator[Pending]:
    values = context.study.values
    pairs = [
        holding.value
        for holding in values.live_at(values.peak)
        if sum(name.startswith("R") for name in holding.registers) == 2
        and not holding.value.is_constant
        and not _is_double(holding.value)
    ]
    if len(pairs) < 2:
        return
    indices, addresses = _sort(context, pairs)
    declared = {declaration for each in addresses for declaration in each}
    # LLVM turns an index that a loop steps into an address, unless it is narrow and may wrap.
    are_folded = len(indices) < _MANY and (
        len(declared) >= _MANY or any(d.is_array for d in declared)
    )
    indices += addresses if are_folded else []
    if len(indices) >= _MANY or (len(indices) > 1 and _would_tell(context, len(indices))):
        found = {declaration for index in indices for declaration in index}
        declarations = sorted(found, key=lambda d: (d.name.source.path, d.name.start))
        types = filter(None, map(_type_of, declarations))
        edits = [Edit(t, "unsigned" if _UNSIGNED.search(t.code) else "int") for t in types]
        trial = context.workshop.with_source(edits)
        yield partial(_conclude, context, len(indices), declarations, trial)


def _is_double(value: Value) -> bool:
    return bool(value.link and value.link.register and value.link.register.type == "f64")


def _sort(context: Context, pairs: list[Value]) -> tuple[list[_Index], list[_Index]]:
    """The indices among them, and the addresses that a wide variable went into."""
    roles = {function.name: _roles(function) for function in context.functions}
    has_source = context.kernel.origin == "source"
    # The size of a typedef or of a template's type is known only to the debug twin.
    variables = context.report.variables or ()
    sized = {(root_name(v.name), v.line) for v in variables if v.size_bytes == 8}
    indices: list[_Index] = []
    addresses: list[_Index] = []
    for value in pairs:
        tie = value.tie
        if tie and tie.role == "result" and tie.register in roles[tie.function]:
            each, is_index = _declarations(context, value, sized), roles[tie.function][tie.register]
            # LLVM widens counters of its own accord, and the source can do nothing about those.
            if each or (is_index and not has_source):
                (indices if is_index else addresses).append(each)
    return indices, addresses


def _would_tell(context: Context, saved: int) -> bool:
    fit = context.occupancy
    step = fit.step_up if fit.limit == "registers" else None
    return bool(context.report.spilled) or bool(step and fit.registers - saved <= step.registers)


def _roles(function: Function) -> dict[Operand | None, bool]:
    """What goes into addresses. True for an index: it is scaled on the way, as no pointer is."""
    writers: dict[Operand, list[Instruction]] = defaultdict(list)
    pending: list[tuple[Operand, bool]] = []
    for instruction, accesses in zip(function.instructions, accesses_in(function), strict=True):
        pending += [(o.base, False) for o in instruction.operands if isinstance(o, Address)]
        for result in accesses.writes:
            writers[result].append(instruction)
    seen = set(pending)
    roles: dict[Operand | None, bool] = {}
    for register, is_index in pending:
        for writer in writers.get(register, ()):
            inputs = [o for o in writer.operands[1:] if isinstance(o, Register) and "64" in o.type]
            scales = writer.opcode in _SCALING and "wide" not in writer.modifiers
            is_scaled = is_index or (scales and writer.opcode != "mad")
            roles[register] = is_scaled or roles.get(register, False)
            if writer.opcode in (_ARITHMETIC if is_index else _CARRYING_AN_ADDRESS | _SCALING):
                addend = writer.operands[-1] if writer.opcode == "mad" else None
                fresh = {(o, is_index or (scales and o != addend)) for o in inputs} - seen
                seen |= fresh
                pending += fresh
    return roles


def _declarations(
    context: Context, value: Value, sized: set[tuple[str, int | None]]
) -> list[Declaration]:
    """The wide variable that it is, or else those named where it is made or used as an address."""
    assert value.tie is not None
    accessing = (step for step in value.uses if step.instruction.opcode.startswith(("LD", "ST")))
    statements = context.sites.statements(value.tie.instruction)[:1]
    statements += filter(None, map(context.sites.statement_of, islice(accessing, 1)))
    found = [
        declaration
        for statement in statements
        for word, declaration in locals_among(statement.identifiers())
        if not declaration.is_parameter
        and (declaration.head.find(_WIDE_TYPE) or (word.code, declaration.name.line) in sized)
        and not declaration.head.find(_NO_INDEX)
    ]
    own = root_name(value.name.text) if value.name else None
    return [declaration for declaration in found if declaration.name.code == own] or found


def _type_of(declaration: Declaration) -> Span | None:
    return declaration.head.find(_WIDE_TYPE) or declaration.head.find(_OTHER_TYPE)


def _conclude(
    context: Context, count: int, declarations: list[Declaration], trial: Trial
) -> Draft | None:
    fit, built = context.occupancy, trial.built
    tells = bool(built and (built.outcome.blocks > fit.blocks or context.spills_less(built)))
    words = "where 32 bits cannot overflow, declare them `int` or `unsigned`"
    if built and not tells and fit.registers - built.outcome.registers < _LEAST_SAVING:
        if count < _MANY or 2 * count < _LARGE_SHARE * fit.registers:
            return None
        words += ", though here ptxas took as many registers for that"
    names = list(dict.fromkeys(declaration.name.code for declaration in declarations))
    if declarations:
        site = Site.of(_type_of(declarations[0]) or declarations[0].name, "two registers each")
    else:
        site = context.sites.of_step(context.study.values.peak, "the peak")
    return Draft(
        "warning" if tells else "note",
        f"{count} indices of 64 bits hold {2 * count} of the {context.report.registers.live} "
        f"registers that are live at the peak{f': {quoted(names)}' if names else ''}",
        site,
        [trial.remedy(words)],
        names,
    )
