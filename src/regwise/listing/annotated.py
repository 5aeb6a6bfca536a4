"""`--ptx`: the PTX as it was assembled, with comments that say what its registers hold.

Comments go only at the ends of lines, so every line keeps its number.
"""

from collections.abc import Iterable, Iterator

from regwise.analysis.study import Study
from regwise.listing.entries import Ptx
from regwise.listing.records import held, result_held_by, written_in_ptx
from regwise.model.listing import Held
from regwise.ptx.effects import accesses
from regwise.ptx.syntax import Function

_LEGEND = "Beside each instruction is what its registers hold; a name that ends in ? is a guess."
_COMMENT_COLUMN = 56


def comments(study: Study) -> dict[int, str]:
    """By line of the PTX."""
    values = study.values.all if study.kernel.cubin else []
    spilled = {
        result: bool(value.link and value.link.certain)
        for value in values
        if value.spills and (result := result_held_by(value))
    }
    found: dict[int, list[str]] = {}
    for function in study.ptx_functions:
        for line, remark in _remarks(study, function, spilled):
            found.setdefault(line, []).append(remark)
    return {line: ", ".join(remarks) for line, remarks in found.items()}


def whole(text: str, by_line: dict[int, str]) -> str:
    """The legend is the first line's comment."""
    by_line = {1: _LEGEND, **by_line}
    lines = enumerate(text.removesuffix("\n").split("\n"), 1)
    return "".join(f"{_annotate(line, by_line.get(number))}\n" for number, line in lines)


def part(text: str, by_line: dict[int, str], numbers: Iterable[int]) -> str:
    lines = text.split("\n")
    shown = {n for first in numbers for n in _lines_of_instruction(lines, first)}
    return "".join(f"{_annotate(lines[n - 1], by_line.get(n))}\n" for n in sorted(shown))


def _lines_of_instruction(lines: list[str], first: int) -> range:
    """nvcc spreads a call over several."""
    last = next((n for n in range(first, len(lines) + 1) if ";" in lines[n - 1]), first)
    return range(first, last + 1)


def _annotate(line: str, comment: str | None) -> str:
    """ptxas refuses bytes beyond ASCII even in a comment, and the line may end inside a `/*`."""
    if comment is None:
        return line
    plain = (
        " ".join(comment.replace("…", "...").split()).encode("ascii", "backslashreplace").decode()
    )
    padding = " " * max(_COMMENT_COLUMN - len(line.expandtabs()), 2)
    return f"{line}{padding}// {plain.replace('*/', '* /')}"


def _remarks(
    study: Study, function: Function, spilled: dict[tuple[int, str], bool]
) -> Iterator[tuple[int, str]]:
    """Every result is named. An operand is too, if it is the same variable wherever it is set."""
    results = [
        (instruction, written_in_ptx(study, Ptx(function.name, instruction)))
        for instruction in function.instructions
    ]
    meanings: dict[str, set[Held | None]] = {}
    for _, names in results:
        for register, name in names.items():
            meanings.setdefault(register, set()).add(held(name) if name else None)
    for instruction, names in results:
        for register, name in names.items():
            remark = f" = {held(name)}" if name else ""
            if (certain := spilled.get((instruction.line, register))) is not None:
                remark += " (spilled)" if certain else " (spilled?)"
            if remark:
                yield instruction.line, register + remark
        for register in dict.fromkeys(read.name for read in accesses(instruction).reads):
            only, *others = meanings.get(register, {None})
            if only and only.kind == "variable" and not others and register not in names:
                yield instruction.line, f"{register} = {only}"
