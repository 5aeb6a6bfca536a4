"""One kernel's instructions as records: their text, and what their registers hold."""

import re
from bisect import bisect_right
from collections.abc import Iterable

from msgspec.structs import replace

from regwise.analysis.study import Study
from regwise.analysis.values import Value
from regwise.listing.entries import Ptx, find_spills
from regwise.model.listing import Held, MachineInstruction, PtxInstruction
from regwise.model.names import Name
from regwise.ptx.effects import accesses
from regwise.ptx.printer import Printer
from regwise.sass.banks import OperandReads, operand_reads
from regwise.sass.program import Step
from regwise.toolchain.demangle import short_name

_PARAMETER = re.compile(r"_(param_\d+)$")
_SYMBOL = re.compile(r"`\(([\w.$]+)\)")


class ReadablePrinter(Printer):
    """A mangled name would take up the whole column."""

    def symbol(self, name: str, scope: int | None) -> str:
        parameter = _PARAMETER.search(name)
        return parameter[1] if parameter else short_name(name)


class Records:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._spills = find_spills(study)
        self._printer = ReadablePrinter()
        self._operand_reads: dict[str, dict[int, OperandReads]] = {}

    def of_ptx(self, ptx: Ptx) -> PtxInstruction:
        names = written_in_ptx(self._study, ptx)
        writes = (held(name, [register]) for register, name in names.items() if name)
        text = self._printer.instruction(ptx.instruction).removesuffix(";")
        return PtxInstruction(line=ptx.instruction.line, text=text, writes=tuple(writes))

    def of_step(self, step: Step) -> MachineInstruction:
        values = self._study.values
        reads = self._operand_reads_in(step)[step.number]
        return MachineInstruction(
            offset=step.instruction.offset,
            text=spell(step),
            live=values.count_at(step),
            loop_depth=step.loop_depth,
            writes=_by_name(values.written_by(step)),
            reads=_by_name(values.read_by(step)),
            spill=self._spills.get((step.body.function.symbol, step.number)),
            reused=reads.reused,
            bank_conflict=reads.conflicting,
        )

    def _operand_reads_in(self, step: Step) -> dict[int, OperandReads]:
        """Those of its function, worked out a block at a time."""
        known = self._operand_reads.setdefault(step.body.function.symbol, {})
        if step.number not in known:
            blocks = step.body.flow.blocks
            block = blocks[bisect_right(blocks, step.number, key=lambda block: block.start) - 1]
            code = step.body.function.instructions[block.start : block.stop]
            known.update(zip(block, operand_reads(code), strict=True))
        return known


def written_in_ptx(study: Study, ptx: Ptx) -> dict[str, Name | None]:
    """The registers that it writes, with their names."""
    names, line = study.names, ptx.instruction.line
    registers = (register.name for register in accesses(ptx.instruction).writes)
    return {each: names.of(ptx.function, each, line) if names else None for each in registers}


def result_held_by(value: Value) -> tuple[int, str] | None:
    """The line and the register of the PTX result that a value is, if it is one."""
    tie = value.tie
    if tie and tie.role == "result" and tie.register:
        return tie.instruction.line, tie.register.name
    return None


def held(name: Name, registers: Iterable[str] = ()) -> Held:
    return Held(
        registers=tuple(registers),
        name=name.text,
        kind=name.kind,
        relation=name.relation,
        certain=name.certain,
    )


def _by_name(values: dict[str, Value]) -> tuple[Held, ...]:
    registers: dict[Held, list[str]] = {}
    for register, value in values.items():
        if value.name:
            registers.setdefault(held(value.name), []).append(register)
    return tuple(replace(what, registers=tuple(where)) for what, where in registers.items())


def spell(step: Step) -> str:
    """Labels are not listed, since the code is not in order of address, so offsets replace them."""
    function, instruction = step.body.function, step.instruction

    def target(symbol: re.Match[str]) -> str:
        index = function.labels.get(symbol[1])
        if index is None:
            return short_name(symbol[1].split("$", 2)[-1])
        is_inside = index < len(function.instructions)
        return f"{function.instructions[index].offset:#06x}" if is_inside else symbol[1]

    guard = f"@{instruction.guard} " if instruction.guard else ""
    mnemonic = ".".join((instruction.opcode, *instruction.modifiers))
    operands = _SYMBOL.sub(target, ", ".join(instruction.operands))
    return f"{guard}{mnemonic} {operands}".rstrip()
