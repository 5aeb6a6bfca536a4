"""A listing for the terminal: each source line, and under it its PTX beside its machine code.

A narrow terminal gets the machine code under the PTX. In a pipe nothing is cut or wrapped.
"""

import os
import shlex
import sys
import textwrap
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from rich.segment import Segment, Segments
from rich.style import Style

from regwise.model.listing import (
    Held,
    KernelListing,
    Listing,
    MachineInstruction,
    Passage,
    Row,
    SourceLine,
)
from regwise.model.report import Variable
from regwise.render.console import stdout
from regwise.render.occupancy import describe_occupancy

Line = list[Segment]

_PLAIN = None
_BOLD = Style(bold=True)
_DIM = Style(dim=True)
_LABEL = Style(color="cyan")
_PTX = Style(color="blue")
_NAME = Style(color="green")
_SPILL = Style(color="red", bold=True)
_WARNING = Style(color="yellow")

_MARGIN = "live loop  "
_OFFSET_WIDTH = len("0000  ")
_LABEL_WIDTH = 12
_NARROWEST = 60
_SIDE_BY_SIDE = 116
_WIDEST_COLUMN = 52
_ROOM_FOR_NAMES = 22
_DEEPEST_INDENT = 4
_VARIABLES_LISTED = 12
_REGISTERS_LISTED = 8
_LONGEST_NAME = 72
_CUT = "..."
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


def print_listing(listing: Listing) -> None:
    if listing.ptx is not None:
        _print_ptx(listing.ptx)
        return
    is_bounded = stdout.is_terminal or "COLUMNS" in os.environ
    page = max(stdout.width, _NARROWEST) if is_bounded else sys.maxsize
    for number, kernel in enumerate(listing.kernels):
        _print([[]] if number else [])
        _print(list(_summary(listing, kernel, page)))
        _print(list(_code(kernel, page)))
    _print(list(_legend(listing, page)))


def _print(lines: Sequence[Line]) -> None:
    """Segments, since rich takes fifty times as long to lay out a `Text` for each line."""
    end = [Segment.line()]
    stdout.print(Segments(chain.from_iterable(line + end for line in lines)), end="")


def _print_ptx(text: str) -> None:
    stdout.print(Segments(Segment(line) for line in text.splitlines(keepends=True)), end="")


def _summary(listing: Listing, kernel: KernelListing, page: int) -> Iterator[Line]:
    name = kernel.demangled if len(kernel.demangled) <= _LONGEST_NAME else kernel.short_name
    setting = [kernel.arch, *([f"{kernel.occupancy.block} threads"] if kernel.occupancy else [])]
    yield [Segment(_abridge(name, 3 * _LONGEST_NAME), _BOLD), Segment(f"   {', '.join(setting)}")]
    rows = [("registers", _describe_registers(kernel)), ("spills", _describe_spills(kernel))]
    if kernel.occupancy:
        rows.append(("occupancy", describe_occupancy(kernel.occupancy)))
    rows += [("variable", _describe_variable(v)) for v in kernel.variables[:_VARIABLES_LISTED]]
    if more := len(kernel.variables[_VARIABLES_LISTED:]):
        rows.append(("", f"and {more} more; --json lists all"))
    rows += [("note", note) for note in kernel.notes]
    if listing.left_out:
        others = _abridge(", ".join(listing.left_out), _LONGEST_NAME)
        rows.append(("not shown", f"{len(listing.left_out)} other kernels, for -k: {others}"))
    for label, words in rows:
        yield from _labelled(label.ljust(_LABEL_WIDTH), words, page)


def _describe_registers(kernel: KernelListing) -> str:
    registers = kernel.registers
    parts = [] if registers.allocated is None else [f"{registers.allocated} allocated"]
    if registers.live is not None:
        peak = registers.peak
        where = f", {Path(peak.file).name}:{peak.line}" if peak and peak.file else ""
        parts.append(f"{registers.live} live at the peak{where}")
    return ", ".join(parts)


def _describe_spills(kernel: KernelListing) -> str:
    spills = kernel.spills
    if spills.store_bytes is None:
        return "unknown"
    kinds = [
        (spills.store_bytes, spills.load_bytes, ""),
        (spills.shared_store_bytes, spills.shared_load_bytes, " in shared memory"),
        (spills.builtin_store_bytes, spills.builtin_load_bytes, " in ptxas's own routines"),
    ]
    parts = [f"{st:,} B stored, {ld:,} B loaded{where}" for st, ld, where in kinds if st or ld]
    return "; ".join(parts) or "none"


def _describe_variable(variable: Variable) -> str:
    declared = f" ({Path(variable.file).name}:{variable.line})" if variable.file else ""
    places = "not followed" if variable.places is None else ", ".join(variable.places)
    guess = "" if variable.certain or variable.places is None else "?"
    registers = [_first_few(names) for names in (variable.ptx, variable.machine) if names]
    return "; ".join(
        [f"{variable.name}{declared}: {places or 'optimised away'}{guess}", *registers]
    )


def _first_few(names: Sequence[str]) -> str:
    more = len(names[_REGISTERS_LISTED:])
    return " ".join(names[:_REGISTERS_LISTED]) + (f" and {more} more" if more else "")


def _code(kernel: KernelListing, page: int) -> Iterator[Line]:
    layout = _choose_layout(kernel, page)
    for function in kernel.functions:
        yield []
        if function.name != kernel.short_name:
            yield [Segment(f"in {_abridge(function.name, page - len('in '))}", _BOLD)]
        yield [Segment(_column_headings(function.passages, layout), _DIM)]
        previous: tuple[SourceLine, ...] = ()
        for passage in function.passages:
            yield from _headings(passage, previous, layout)
            for row in passage.rows:
                yield from _row(row, layout)
            previous = passage.source


def _choose_layout(kernel: KernelListing, page: int) -> _Layout:
    rows = [row for f in kernel.functions for passage in f.passages for row in passage.rows]
    ptx = _column_width([len(row.ptx.text) for row in rows if row.ptx])
    machine = _column_width([len(code.text) for row in rows for code in row.machine])
    room = page - len(_MARGIN) - _OFFSET_WIDTH - _ROOM_FOR_NAMES
    if page < _SIDE_BY_SIDE and ptx + machine > room:
        return _Layout(page, 0, min(machine, room), kernel.registers.live)
    machine = min(machine, max(room - ptx, room // 2))
    return _Layout(page, min(ptx, room - machine), machine, kernel.registers.live)


def _column_width(lengths: list[int]) -> int:
    """Wide enough for all but the odd long instruction, with the gap after it."""
    usual = sorted(lengths)[len(lengths) * 49 // 50] if lengths else None
    return 0 if usual is None else min(max(usual + 2, len("machine code  ")), _WIDEST_COLUMN)


def _column_headings(passages: Sequence[Passage], layout: _Layout) -> str:
    rows = [row for passage in passages for row in passage.rows]
    if not any(row.machine for row in rows):
        return " " * len(_MARGIN) + "PTX"
    if layout.ptx == 0 and any(row.ptx for row in rows):
        return f"{_MARGIN}PTX, then its machine code"
    return f"{_MARGIN}{'PTX' if layout.ptx else '':{layout.ptx}}{'':{_OFFSET_WIDTH}}machine code"


def _headings(passage: Passage, previous: Sequence[SourceLine], layout: _Layout) -> Iterator[Line]:
    """The source line, after whichever of the calls around it are new."""
    source = passage.source
    shared = next(
        (n for n, (a, b) in enumerate(zip(source, previous, strict=False)) if a != b), None
    )
    first = min(len(source) - 1, len(previous) if shared is None else shared)
    if previous and not source:
        yield [Segment(" " * len(_MARGIN)), Segment("no source line", _DIM)]
    for depth, line in list(enumerate(source))[max(first, 0) :]:
        is_last = depth == len(source) - 1
        margin = _margin(passage.live if is_last else None, 0, layout)
        place = f"{'> ' * min(depth, _DEEPEST_INDENT)}{Path(line.file).name}:{line.line}"
        style = _BOLD if passage.rows or not is_last else _DIM
        if line.text is None:
            yield [margin, Segment(place, _LABEL)]
            continue
        lead = len(_MARGIN) + len(place) + len(" | ")
        text, *rest = _wrap(line.text, layout.page - lead)
        yield [margin, Segment(place, _LABEL), Segment(" | ", _DIM), Segment(text, style)]
        yield from ([Segment("| ".rjust(lead), _DIM), Segment(more, style)] for more in rest)


def _row(row: Row, layout: _Layout) -> Iterator[Line]:
    text = row.ptx.text if row.ptx else ""
    is_alone = row.ptx and not (row.machine and layout.ptx)
    if row.ptx and is_alone:
        text = _abridge(text, layout.page - len(_MARGIN))
        names = [Segment(_list(row.ptx.writes), _DIM)] if not row.machine else []
        start = [Segment(" " * len(_MARGIN)), Segment(text, _PTX)]
        yield from _with_remarks(start, [name for name in names if name.text], [], layout)
        text = ""
    if layout.page != sys.maxsize:
        text = _abridge(text, layout.ptx - 2) if layout.ptx else ""
    for code in row.machine:
        start = [
            _margin(code.live, code.loop_depth, layout),
            Segment(f"{text}  ".ljust(layout.ptx) if layout.ptx else "", _PTX),
            Segment(f"{code.offset:04x}".ljust(_OFFSET_WIDTH), _DIM),
            Segment(code.text, _SPILL if code.spill else _PLAIN),
        ]
        yield from _with_remarks(start, *_remarks(code), layout)
        text = ""


def _margin(live: int | None, loop_depth: int, layout: _Layout) -> Segment:
    is_peak = live is not None and live == layout.peak
    text = f"{live or '':>4}{'*' if is_peak else ' '}{loop_depth or '':>4}"
    return Segment(text.ljust(len(_MARGIN)), _WARNING if is_peak else _PLAIN)


def _remarks(code: MachineInstruction) -> tuple[Line, Line]:
    """Those that must be shown, and those that are if there is room."""
    needed, extra = [], []
    if spill := code.spill:
        verb = _SPILL_VERBS[spill.kind][not spill.is_store]
        moved = () if spill.kind == "save" else code.reads if spill.is_store else code.writes
        needed.append(Segment(f"{verb} {_list(moved)}".rstrip(), _SPILL))
    else:
        # A step towards what the source line computes needs no name.
        if results := [held for held in code.writes if held.relation != "part of"]:
            needed.append(Segment(_list(results), _NAME))
        written = {held.name for held in results}
        if operands := [h for h in code.reads if h.kind == "variable" and h.name not in written]:
            extra.append(Segment(f"<- {_list(operands)}", _DIM))
    if code.bank_conflict:
        needed.append(Segment(f"[bank conflict? {' '.join(code.bank_conflict)}]", _WARNING))
    if code.reused:
        needed.append(Segment(f"[reuses {' '.join(code.reused)}]", _DIM))
    return needed, extra


def _with_remarks(start: Line, needed: Line, extra: Line, layout: _Layout) -> Iterator[Line]:
    used = sum(len(segment.text) for segment in start)
    column = max(len(_MARGIN) + layout.ptx + _OFFSET_WIDTH + layout.machine, used + 2)
    if column + _length(needed + extra) <= layout.page:
        names = [remark for remark in needed if not remark.text.startswith("[")]
        needed = names + extra + needed[len(names) :]
    if not needed:
        yield start
        return
    spaced = [part for remark in needed for part in (Segment(" "), remark)][1:]
    column = min(column, layout.page - _length(needed))
    if column >= used + 2:
        yield [*start, Segment(" " * (column - used)), *spaced]
    else:
        yield start
        yield [Segment(" " * max(column, len(_MARGIN))), *spaced]


def _length(remarks: Line) -> int:
    return sum(len(remark.text) + 1 for remark in remarks) - 1


def _list(held: Sequence[Held]) -> str:
    return ", ".join(dict.fromkeys(map(str, held)))


def _legend(listing: Listing, page: int) -> Iterator[Line]:
    functions = (function for kernel in listing.kernels for function in kernel.functions)
    passages = [passage for function in functions for passage in function.passages]
    code = [each for passage in passages for row in passage.rows for each in row.machine]
    meanings = [
        (code, "live: registers in use, * at the peak. loop: loop depth."),
        (any(len(passage.source) > 1 for passage in passages), ">: inlined."),
        (any(not h.certain for each in code for h in each.writes), "?: a guess."),
        (any(each.reused or each.bank_conflict for each in code), "[ ]: an estimate."),
    ]
    if words := " ".join(meaning for occurs, meaning in meanings if occurs):
        yield []
        yield from ([Segment(line, _DIM)] for line in _wrap(words, page))
    if listing.left_out:
        command = shlex.join(["-k", listing.left_out[0]])
        yield from _labelled("next: ", f"add {command} for that kernel, or -k '*' for all", page)


def _labelled(label: str, words: str, page: int) -> Iterator[Line]:
    for number, line in enumerate(_wrap(words, page - len(label))):
        yield [Segment(" " * len(label) if number else label, _LABEL), Segment(line)]


def _wrap(words: str, width: int) -> list[str]:
    if len(words) <= width:
        return [words]
    return textwrap.wrap(words, max(width, _ROOM_FOR_NAMES), break_on_hyphens=False)


def _abridge(text: str, limit: int) -> str:
    """Keeps both ends, since a mangled name and a list of operands differ late."""
    if len(text) <= limit:
        return text
    tail = (limit - len(_CUT)) // 3
    return f"{text[: limit - len(_CUT) - tail]}{_CUT}{text[len(text) - tail :]}"
