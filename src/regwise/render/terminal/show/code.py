"""The code of a listing: each source line, and under it its PTX beside its machine code.

A narrow terminal gets the machine code under the PTX. In a pipe nothing is cut or wrapped.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from regwise.model.listing import (
    Held,
    KernelListing,
    MachineInstruction,
    Passage,
    PtxInstruction,
    Row,
)
from regwise.render.terminal.show.segments import BOLD, DIM, ENDLESS, LABEL, Line, cut_middle, wrap
from regwise.render.words.places import file_and_line

_PTX = Style(color="blue")
_NAME = Style(color="green")
_SPILL = Style(color="red", bold=True)
_WARNING = Style(color="yellow")

_MARGIN = "live loop "
_INDENT = _GAP = "  "
_OFFSET_WIDTH = len("00000 ")
_SIDE_BY_SIDE = 116
_WIDEST_COLUMN = 52
_ROOM_FOR_NAMES = 22
_ROOM_FOR_SOURCE = 36
_SPILL_VERBS = {
    "spill": ("spill", "refill"),
    "builtin-spill": ("spill", "refill"),
    "shared-spill": ("spill to shared", "refill from shared"),
    "save": ("save for the caller", "restore for the caller"),
}


class _Layout(NamedTuple):
    page: int
    ptx: int
    """The width of the PTX's column. 0 if it has none."""
    machine: int
    peak: int | None
    is_numbered: bool
    """Without source lines, those of the PTX are what a reader can look up."""


def code_lines(kernel: KernelListing, page: int) -> Iterator[Line]:
    is_numbered = not any(p.source for function in kernel.functions for p in function.passages)
    for function in kernel.functions:
        rows = [row for passage in function.passages for row in passage.rows]
        layout = _choose_layout(rows, page, kernel.registers.live, is_numbered=is_numbered)
        yield []
        if function.name != kernel.short_name:
            yield [Segment(f"in {cut_middle(function.name, page - len('in '))}", BOLD)]
        yield [Segment(_column_headings(rows, layout), DIM)]
        for passage in function.passages:
            if passage.source:
                yield from _heading(passage, layout)
            elif len(function.passages) > 1:
                yield [_margin(passage.live, 0, layout), Segment("no source line", DIM)]
            latest = None
            for row in passage.rows:
                # Spills may interrupt the code of one PTX instruction.
                yield from _row(Row(None, row.machine) if row.ptx == latest else row, layout)
                latest = row.ptx or latest


def _choose_layout(
    rows: Sequence[Row], page: int, peak: int | None, *, is_numbered: bool
) -> _Layout:
    ptx = _column_width([len(_spell(row.ptx, is_numbered)) for row in rows if row.ptx])
    machine = _column_width([len(code.text) for row in rows for code in row.machine])
    room = page - len(_MARGIN) - len(_INDENT) - _OFFSET_WIDTH - _ROOM_FOR_NAMES
    if page < _SIDE_BY_SIDE and ptx + machine > room:
        return _Layout(page, 0, min(max(machine, ptx - _OFFSET_WIDTH), room), peak, is_numbered)
    machine = min(machine, max(room - ptx, room // 2))
    return _Layout(page, min(ptx, room - machine), machine, peak, is_numbered)


def _column_width(lengths: list[int]) -> int:
    """Wide enough for all but the odd long instruction, with the gap after it."""
    usual = sorted(lengths)[len(lengths) * 49 // 50] if lengths else None
    return 0 if usual is None else min(max(usual + 2, len("machine code  ")), _WIDEST_COLUMN)


def _column_headings(rows: Sequence[Row], layout: _Layout) -> str:
    if not any(row.machine for row in rows):
        return f"{'':{len(_MARGIN)}}{_INDENT}PTX"
    if layout.ptx:
        return f"{_MARGIN}{_INDENT}{'PTX':{layout.ptx}}machine code"
    return f"{_MARGIN}{_INDENT}{'PTX, then its ' * any(row.ptx for row in rows)}machine code"


def _heading(passage: Passage, layout: _Layout) -> Iterator[Line]:
    *calls, line = passage.source
    place = f"{'>' * len(calls)} {file_and_line(line.file, line.line)}".lstrip()
    start = [_margin(passage.live, 0, layout), Segment(place, LABEL)]
    if not line.text:
        yield start
        return
    style = BOLD if passage.rows or passage.live else DIM
    lead = len(_MARGIN) + len(place) + len(" | ")
    if layout.page - lead < _ROOM_FOR_SOURCE:
        yield start
        lead = len(_MARGIN) + len("| ")
        start = [Segment(" " * (lead - len(" | ")))]
    for text in wrap(line.text, layout.page - lead):
        yield [*start, Segment(" | ", DIM), Segment(text, style)]
        start = [Segment(" " * (lead - len(" | ")))]


def _row(row: Row, layout: _Layout) -> Iterator[Line]:
    text, beside = _spell(row.ptx, layout.is_numbered) if row.ptx else "", ""
    if row.ptx and row.machine and layout.ptx:
        is_cut = layout.page != ENDLESS
        beside = cut_middle(text, layout.ptx - len(_GAP)) if is_cut else text
    elif row.ptx:
        margin = " " * len(_MARGIN) + _INDENT
        start = [Segment(margin), Segment(cut_middle(text, layout.page - len(margin)), _PTX)]
        results = [] if row.machine else _worth_naming(row.ptx.writes)
        yield from _with_remarks(start, [Segment(_list(results), DIM)] if results else [], layout)
    for code in row.machine:
        start = [
            _margin(code.live, code.loop_depth, layout),
            Segment(_INDENT + (f"{beside}{_GAP}".ljust(layout.ptx) if layout.ptx else ""), _PTX),
            Segment(f"{code.offset:04x}".ljust(_OFFSET_WIDTH), DIM),
        ]
        style = _SPILL if code.spill else None
        *earlier, last = wrap(code.text, layout.page - _width(start))
        for part in earlier:
            yield [*start, Segment(part, style)]
            start = [Segment(" " * _width(start))]
        start.append(Segment(last, style))
        remarks = _remarks(code, with_operands=True)
        if _remarks_column(start, layout) + _length(remarks) > layout.page:
            remarks = _remarks(code, with_operands=False)
        yield from _with_remarks(start, remarks, layout)
        beside = ""


def _spell(ptx: PtxInstruction, is_numbered: bool) -> str:
    return f"{ptx.line}: {ptx.text}" if is_numbered else ptx.text


def _margin(live: int | None, loop_depth: int, layout: _Layout) -> Segment:
    is_peak = live is not None and live == layout.peak
    text = f"{live or '':>4}{'*' if is_peak else ' '}{loop_depth or '':>4}"
    return Segment(text.ljust(len(_MARGIN)), _WARNING if is_peak else None)


def _remarks(code: MachineInstruction, *, with_operands: bool) -> Line:
    remarks = []
    if spill := code.spill:
        verb = _SPILL_VERBS[spill.kind][not spill.is_store]
        moved = () if spill.kind == "save" else code.reads if spill.is_store else code.writes
        remarks.append(Segment(f"{verb} {_list(moved)}".rstrip(), _SPILL))
    else:
        if results := _worth_naming(code.writes):
            remarks.append(Segment(_list(results), _NAME))
        written = {held.name for held in results}
        operands = [h for h in code.reads if h.kind == "variable" and h.name not in written]
        if operands and with_operands:
            remarks.append(Segment(f"<- {_list(operands)}", DIM))
    if code.bank_conflict:
        remarks.append(Segment(f"[bank conflict? {' '.join(code.bank_conflict)}]", _WARNING))
    if code.reused:
        remarks.append(Segment(f"[reuses {' '.join(code.reused)}]", DIM))
    return remarks


def _worth_naming(results: Sequence[Held]) -> list[Held]:
    """A step towards what the source line above computes needs no name."""
    return [held for held in results if held.relation != "part of"]


def _remarks_column(start: Line, layout: _Layout) -> int:
    usual = len(_MARGIN) + len(_INDENT) + layout.ptx + _OFFSET_WIDTH * bool(layout.machine)
    return max(usual + layout.machine, _width(start) + len(_GAP))


def _with_remarks(start: Line, remarks: Line, layout: _Layout) -> Iterator[Line]:
    """They move left to fit the page, and failing that to lines of their own."""
    column = min(_remarks_column(start, layout), layout.page - _length(remarks))
    spaced = [part for remark in remarks for part in (Segment(" "), remark)][1:]
    indent = len(_MARGIN) + len(_INDENT) + _OFFSET_WIDTH
    if not remarks:
        yield start
    elif column >= _width(start) + len(_GAP):
        yield [*start, Segment(" " * (column - _width(start))), *spaced]
    elif column >= indent:
        yield from (start, [Segment(" " * column), *spaced])
    else:
        yield start
        for remark in remarks:
            lines = wrap(remark.text, layout.page - indent)
            yield from ([Segment(" " * indent), Segment(line, remark.style)] for line in lines)


def _width(line: Line) -> int:
    return sum(len(segment.text) for segment in line)


def _length(remarks: Line) -> int:
    return _width(remarks) + len(remarks) - 1


def _list(held: Sequence[Held]) -> str:
    return ", ".join(dict.fromkeys(map(str, held)))
