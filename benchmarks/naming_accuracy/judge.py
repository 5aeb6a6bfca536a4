"""The names that `explain` gives one generated kernel's spilled values, against the truth."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.naming_accuracy.kernels import Tag, generate
from regwise.analysis.explain import study
from regwise.model.names import Name

_OFFSET = re.compile(r"\+(0x[0-9a-f]+)\]$")
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+\.\d+")


class Verdict(NamedTuple):
    grade: str  # right, wrong, vague (an expression or nothing, for a variable) or unjudged
    name: Name | None
    truth: str | None
    instruction: str

    @property
    def is_certain(self) -> bool:
        return bool(self.name and self.name.certain)


def judge(seed: int, folder: Path) -> list[Verdict]:
    generated = generate(seed)
    path = folder / f"generated_{seed}.cu"
    path.write_text(generated.source)
    (kernel,) = study(path, arch="sm_90", flags=[f"-maxrregcount={generated.cap}"])
    printed = {name for row in kernel.report.spilled or () for name in row.names}
    verdicts = []
    for value in kernel.values.all:
        if not value.spills:
            continue
        name = value.name
        assert name is None or {name.text, name.phrase} & printed, f"{name} is not in the report"
        tags = [tag for step in value.definitions for tag in _tags(step, kernel.values)]
        truths = {generated.truth[tag] for tag in tags if tag in generated.truth}
        truth = next(iter(truths), None)
        grade = _grade(name, truth) if len(truths) == 1 else "unjudged"
        made = [step.instruction for step in value.definitions[:1]]
        text = " ".join(f"{i.opcode} {', '.join(i.operands)}" for i in made)
        verdicts.append(Verdict(grade, name, truth, text))
    return verdicts


def _grade(name: Name | None, truth: str | None) -> str:
    if name is None:
        return "vague"
    if name.kind == "variable" and name.relation == "is":
        return "right" if name.text == truth else "wrong"
    return "right" if truth is None else "vague"


def _tags(step, values) -> Iterator[Tag]:
    """A selection has the tags of what it selects from; a constant may come in a register."""
    instruction = step.instruction
    if instruction.opcode in ("LDG", "LD"):
        if offset := _OFFSET.search(instruction.operands[-1]):
            yield "offset", int(offset[1], 16)
        return
    for number in filter(_NUMBER.fullmatch, instruction.operands):
        yield "constant", int(number, 16) if number.startswith("0x") else float(number)
    for source in values.read_by(step).values():
        if instruction.opcode in ("FSEL", "SEL") or source.is_constant:
            for earlier in source.definitions:
                if earlier.number < step.number:
                    yield from _tags(earlier, values)
