"""The tables that answer in the user's names: what spilled, what is held, where variables are."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from rich.text import Text

from regwise.model.report import Holder, KernelReport, Place, Row, Spilled, Variable
from regwise.render.console import stdout
from regwise.render.explain_page import (
    INDENT,
    describe_place,
    page_width,
    shorten,
    with_excerpt,
)
from regwise.render.tables import columns

AnyRow = TypeVar("AnyRow", bound=Row)

_SPILLED_ROWS = 6
_HOLDER_ROWS = 8
_FIGURES_WIDTH = 62
"""What the columns beside the names take."""
_REGISTERS_LISTED = 4
_TYPES = {"f64": "double", "f32": "float", "b64": "64-bit", "u64": "64-bit", "s64": "64-bit"}
_HOMES = {
    "uniform": "uniform register",
    "local": "local memory",
    "shared": "shared memory",
    "constant": "constant memory",
}


def describe_peak(kernel: KernelReport, margin: int) -> str:
    peak = kernel.registers.peak
    assert peak is not None
    loops = f", loop depth {peak.loop_depth}" if peak.loop_depth else ""
    return with_excerpt(describe_place(kernel, peak) + loops, peak.text, margin)


def print_spilled(kernel: KernelReport, *, in_full: bool) -> None:
    shown, rest = _cut(kernel.spilled or (), None if in_full else _SPILLED_ROWS)
    rows = [[*_sizes([row]), _name(row), _story_of_spill(kernel, row)] for row in shown]
    if rest:
        rows.append([*_sizes(rest), _name_the_rest(rest), ""])
    _print_table(["loop depth", "stored", "loaded", "", ""], rows, figures=3, indent=INDENT)


def print_holders(kernel: KernelReport, *, in_full: bool) -> None:
    """Without names the rows would say nothing, so then only the place is given."""
    holders, peak = kernel.holders or (), kernel.registers.peak
    if not holders or peak is None:
        return
    if not any(holder.names for holder in holders):
        if peak.line or peak.function != kernel.short_name:
            stdout.print(Text.assemble(("\npeak ", "cyan"), describe_peak(kernel, len("peak "))))
        return
    title = "held at the peak, "
    stdout.print(Text.assemble("\n", (title, "cyan"), describe_peak(kernel, len(title))))
    shown, rest = _cut(holders, None if in_full else _HOLDER_ROWS)
    rows = [[str(row.registers), _name(row), _story_of_holder(kernel, row)] for row in shown]
    if rest:
        rows.append([str(sum(row.registers for row in rest)), _name_the_rest(rest), ""])
    _print_table(["registers", "", ""], rows, figures=1, indent=2)
    legend = []
    if any(map(_is_guess, (*holders, *(kernel.spilled or ())))):
        legend.append("? marks a guess.")
    if not in_full:
        legend.append("--variables lists everything.")
    if legend:
        stdout.print(Text(f"  {'  '.join(legend)}", "dim"))


def print_variables(kernel: KernelReport) -> None:
    if not kernel.variables:
        stdout.print("\nvariables: unknown; give the CUDA source")
        return
    for (function, file), variables in groupby(kernel.variables, lambda v: (v.function, v.file)):
        where = f", {Path(file).name}" if file else ""
        title = f"variables of {function}" if function else "variables outside functions"
        stdout.print(Text(f"\n{title}{where}", "cyan"))
        headings = ["line", "bytes", "name", "where", "lines", "PTX", "machine"]
        _print_table(headings, [_variable_row(v) for v in variables], figures=2, indent=2)


def _variable_row(variable: Variable) -> list[str]:
    homes = [_HOMES.get(home, home) for home in variable.places or ()]
    where = "unknown" if variable.places is None else ", ".join(homes) or "optimised away"
    lines = _lines(variable.lines)
    if variable.spilled_lines:
        lines += f", spilled {_lines(variable.spilled_lines)}"
    return [
        str(variable.line or ""),
        str(variable.size_bytes or ""),
        variable.name,
        where if variable.certain or variable.places is None else f"{where} ?",
        lines.removeprefix(", "),
        _some(variable.ptx),
        _some(variable.machine),
    ]


def _lines(span: tuple[int, int] | None) -> str:
    return "-".join(map(str, dict.fromkeys(span or ())))


def _some(registers: Sequence[str]) -> str:
    more = len(registers) - _REGISTERS_LISTED
    return " ".join([*registers[:_REGISTERS_LISTED], *([f"+{more}"] if more > 0 else [])])


def _cut(rows: Sequence[AnyRow], limit: int | None) -> tuple[Sequence[AnyRow], Sequence[AnyRow]]:
    """A summary of one row would take its place and say less."""
    if limit is None or len(rows) <= limit + 1:
        return rows, ()
    return rows[:limit], rows[limit:]


def _is_guess(row: Row) -> bool:
    return bool(row.names) and not row.certain


def _name(row: Row) -> str:
    is_spelled_out = row.kind == "variable" and "…" not in row.label
    count = "" if row.count == 1 or is_spelled_out else f" ×{row.count}"
    mark = " ?" if _is_guess(row) else ""
    return _fit(row.label, _name_width() - len(count + mark)) + count + mark


def _name_the_rest(rows: Sequence[Row]) -> str:
    """With as many of their variables as there is room for."""
    text = f"{len(rows)} more"
    variables = (row for row in rows if row.kind == "variable")
    for separator, row in zip([":", *"," * len(rows)], variables, strict=False):
        longer = f"{text}{separator} {row.label}{'?' if _is_guess(row) else ''}"
        if len(longer) > page_width() - _FIGURES_WIDTH // 2 - 12:
            return f"{text}, ..."
        text = longer
    return text


def _name_width() -> int:
    return max(page_width() - _FIGURES_WIDTH, 28)


def _fit(label: str, width: int) -> str:
    cut = shorten(label, width)
    return f"{cut}`" if cut.count("`") % 2 else cut


def _sizes(rows: Sequence[Spilled]) -> list[str]:
    depths = {traffic.loop_depth for row in rows for traffic in row.by_depth[:1]}
    stored, loaded = sum(row.store_bytes for row in rows), sum(row.load_bytes for row in rows)
    sizes = (f"{size:,} B" if size else "-" for size in (stored, loaded))
    return [_lines((min(depths), max(depths))), *sizes]


def _story_of_spill(kernel: KernelReport, row: Spilled) -> str:
    return ", ".join(_places(kernel, ("made", row.made), ("reloaded", row.reloaded)))


def _story_of_holder(kernel: KernelReport, row: Holder) -> str:
    kind = [_TYPES[row.type]] if row.type in _TYPES else []
    return ", ".join([*kind, *_places(kernel, ("made", row.made), ("next read", row.next_read))])


def _places(kernel: KernelReport, *events: tuple[str, Place | None]) -> Iterator[str]:
    """The file is named only where it is not the one last named, starting from the peak's."""
    file = kernel.registers.peak.file if kernel.registers.peak else None
    for event, place in events:
        if place and place.file and place.line:
            name = "line " if place.file == file else f"{Path(place.file).name}:"
            file = place.file
            yield f"{event} at {name}{place.line}"


def _print_table(
    headings: Sequence[str], rows: list[list[str]], *, figures: int, indent: int
) -> None:
    """A last row whose last cell is empty may run on into it."""
    last = rows[-1]
    runs_on = len(last) == figures + 2 and not last[-1]
    fitted = [*rows[:-1], [*last[:figures], "", ""]] if runs_on else rows
    lines = list(columns(headings, fitted, right_aligned=figures).split())
    if runs_on:
        lines[-1] += f"  {last[figures]}"
    for line in lines:
        stdout.print(Text(" " * indent) + line)
