"""The tables that answer in the user's names: what spilled, and what is held at the peak."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text

from regwise.model.report import KernelReport, Place, Row, Spilled
from regwise.render.console import stdout
from regwise.render.terminal.page import INDENT, hanging, page_width, with_excerpt
from regwise.render.terminal.rows import cut_rows, name_a_lot, name_row
from regwise.render.terminal.tables import columns
from regwise.render.words.places import describe_place, file_and_line
from regwise.render.words.units import span, stored_and_loaded

_SPILLED_ROWS = 5
_HOLDER_ROWS = 6
_NARROWEST_NAME = 22
_ROOMY_NAME = 44
_WIDEST_NAME = 60
_TYPES = {
    "f64": "double",
    "f32": "float",
    "b64": "64-bit",
    "u64": "64-bit",
    "b32": "32-bit",
    "u32": "32-bit",
    "s32": "32-bit",
    "s64": "64-bit",
}


_Cell = str | Place | None


class _Line(NamedTuple):
    """A row's figures, then its name, then further cells."""

    figures: list[str]
    row: Row
    further: list[_Cell]


class _Lot(NamedTuple):
    """The sums of the rows that were cut, and then their names, which run on."""

    figures: list[str]
    rows: Sequence[Row]


def describe_peak(kernel: KernelReport, margin: int) -> str:
    peak = kernel.registers.peak
    assert peak is not None
    loops = f", loop depth {peak.loop_depth}" if peak.loop_depth else ""
    return with_excerpt(describe_place(kernel, peak) + loops, peak.text, margin)


def print_spilled(kernel: KernelReport, *, in_full: bool) -> None:
    shown, rests = cut_rows(kernel.spilled or (), None if in_full else _SPILLED_ROWS)
    lines = [_Line(_sizes([row]), row, [row.made, row.reloaded]) for row in shown]
    lots = [_Lot(_sizes(rest), rest) for rest in rests]
    headings = ["loop depth", "stored", "loaded"], ["made", "needed"]
    _print_table(kernel, headings, lines, lots, indent=INDENT)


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
    shown, rests = cut_rows(holders, None if in_full else _HOLDER_ROWS)
    lines = [
        _Line([str(row.registers)], row, [_TYPES.get(row.type or "", ""), row.made, row.next_read])
        for row in shown
    ]
    lots = [_Lot([str(sum(row.registers for row in rest))], rest) for rest in rests]
    _print_table(kernel, (["registers"], ["type", "made", "next read"]), lines, lots, indent=2)
    legend = []
    if any(row.guesses for row in (*holders, *(kernel.spilled or ()))):
        legend.append("? marks a guess.")
    if not in_full:
        legend.append("--variables lists everything.")
    if legend:
        stdout.print(Text(f"  {'  '.join(legend)}", "dim"))


def _sizes(rows: Sequence[Spilled]) -> list[str]:
    depths = {traffic.loop_depth for row in rows for traffic in row.by_depth[:1]}
    stored, loaded = sum(row.store_bytes for row in rows), sum(row.load_bytes for row in rows)
    return [span((min(depths), max(depths))), *stored_and_loaded(stored, loaded)]


def _line(place: Place | None, *, with_file: bool) -> str:
    if place is None or place.file is None:
        return ""
    return file_and_line(place.file, place.line) if with_file else f"line {place.line}"


def _describe_cells(kernel: KernelReport, rows: Sequence[Sequence[_Cell]]) -> list[list[str]]:
    """Files are named unless everything is in the file of the peak."""
    cells = [kernel.registers.peak, *(cell for row in rows for cell in row)]
    several = len({cell.file for cell in cells if isinstance(cell, Place) and cell.file}) > 1
    return [
        [cell if isinstance(cell, str) else _line(cell, with_file=several) for cell in row]
        for row in rows
    ]


def _print_table(
    kernel: KernelReport,
    headings: tuple[Sequence[str], Sequence[str]],
    lines: Sequence[_Line],
    lots: Sequence[_Lot],
    *,
    indent: int,
) -> None:
    """The headings are those over the figures, and those over the further cells."""
    over_figures, over_further = headings
    figures = [line.figures for line in lines] + [lot.figures for lot in lots]
    left = columns(over_figures, figures, right_aligned=len(over_figures)).plain.split("\n")
    margin = indent + len(left[0]) + 2
    further = _describe_cells(kernel, [line.further for line in lines])
    wanted = min(_ROOMY_NAME, max(len(name_row(line.row, _WIDEST_NAME)) for line in lines))
    # The names matter most, so on a narrow page the columns before the last make way.
    for first in range(len(over_further)):
        kept = (cells[first:] for cells in further)
        right = columns(over_further[first:], kept, right_aligned=0).plain.split("\n")
        room = max(page_width() - margin - max(map(len, right)) - 2, _NARROWEST_NAME)
        if room >= wanted:
            break
    names = ["", *(name_row(line.row, min(room, _WIDEST_NAME)) for line in lines)]
    widest = max(map(len, names))
    texts = [f"{name:{widest}}  {cells}" for name, cells in zip(names, right, strict=True)]
    texts += [hanging(name_a_lot(lot.rows, page_width() - margin), margin) for lot in lots]
    for number, (cells, text) in enumerate(zip(left, texts, strict=True)):
        stdout.print(Text(f"{'':{indent}}{cells}  {text}".rstrip(), "" if number else "dim"))
