"""`wide-index`: an index of 64 bits takes two registers, and two instructions for each sum."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending, quoted
from regwise.analysis.findings.sites import Site
from regwise.analysis.findings.source import Declaration, Edit, Span
from regwise.analysis.findings.trials import Trial
from regwise.analysis.findings.variables import locals_among, root_name
from regwise.analysis.values import Value
from regwise.ptx.effects import accesses
from regwise.ptx.syntax import Address, Function, Instruction, Operand, Register

_WIDE_TYPE = re.compile(
    r"(?:\bstd::)?\b(?:s?size_t|ptrdiff_t|u?int64_t|u?intptr_t)\b"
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


class _Index(NamedTuple):
    value: Value
    declarations: list[Declaration]


def find(context: Context) -> Iterator[Pending]:
    values = context.study.values
    pairs = [
        holding.value
        for holding in values.live_at(values.peak)
        if sum(name.startswith("R") for name in holding.registers) == 2
        and not holding.value.is_constant
    ]
    wide = {f.name: _wide_indices(f) for f in context.functions} if len(pairs) > 1 else {}
    indices = [
        _Index(value, _declarations(context, value))
        for value in pairs
        if (tie := value.tie)
        and tie.role == "result"
        and tie.register in wide.get(tie.function, ())
    ]
    if context.kernel.origin == "source":
        # LLVM widens counters of its own accord, and the source can do nothing about those.
        indices = [index for index in indices if index.declarations]
    if len(indices) >= _MANY or (len(indices) > 1 and _would_tell(context, len(indices))):
        found = {declaration for index in indices for declaration in index.declarations}
        declarations = sorted(found, key=lambda d: (d.name.source.path, d.name.start))
        types = filter(None, map(_type_of, declarations))
        edits = [Edit(t, "unsigned" if _UNSIGNED.search(t.code) else "int") for t in types]
        trial = context.workshop.with_source(edits)
        yield partial(_conclude, context, len(indices), declarations, trial)


def _would_tell(context: Context, saved: int) -> bool:
    fit = context.occupancy
    step = fit.step_up if fit.limit == "registers" else None
    return bool(context.report.spilled) or bool(step and fit.registers - saved <= step.registers)


def _wide_indices(function: Function) -> set[Operand]:
    """Registers of 64 bits that are scaled on their way into an address, as no pointer is."""
    writers: dict[Operand, list[Instruction]] = defaultdict(list)
    pending: list[tuple[Operand, bool]] = []
    for instruction in function.instructions:
        pending += [(o.base, False) for o in instruction.operands if isinstance(o, Address)]
        for result in accesses(instruction).writes:
            writers[result].append(instruction)
    seen, indices = set(pending), set()
    for register, is_index in pending:
        for writer in writers.get(register, ()):
            inputs = [o for o in writer.operands[1:] if isinstance(o, Register) and "64" in o.type]
            scales = writer.opcode in _SCALING and "wide" not in writer.modifiers
            if is_index or (scales and writer.opcode != "mad"):
                indices.add(register)
            if writer.opcode in (_ARITHMETIC if is_index else _CARRYING_AN_ADDRESS | _SCALING):
                addend = writer.operands[-1] if writer.opcode == "mad" else None
                fresh = {(o, is_index or (scales and o != addend)) for o in inputs} - seen
                seen |= fresh
                pending += fresh
    return indices


def _declarations(context: Context, value: Value) -> list[Declaration]:
    """The wide variable that it is, or else those that its statement names."""
    assert value.tie is not None
    variables = context.study.names.variables if context.study.names else ()
    # The size of a typedef or of a template's type is known only to the debug twin.
    sized = {(root_name(v.name), v.line) for v in variables if v.size_bytes == 8}
    found = [
        declaration
        for statement in context.sites.statements(value.tie.instruction)[:1]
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
        words += "; that saves instructions, but here ptxas took no fewer registers"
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
