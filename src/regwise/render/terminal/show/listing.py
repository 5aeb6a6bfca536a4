"""A listing for the terminal: a summary of each kernel, its code, and a legend."""

import os
import shlex
import sys
from collections.abc import Iterator, Sequence

from rich.segment import Segment, Segments

from regwise.hardware.terms import in_terms, space_in_terms
from regwise.model.kernel import Language
from regwise.model.listing import (
    KernelListing,
    Listing,
)
from regwise.model.report import Variable
from regwise.render.console import stdout
from regwise.render.terminal.page import INDENT
from regwise.render.terminal.show.code import code_lines
from regwise.render.terminal.show.segments import (
    BOLD,
    DIM,
    ENDLESS,
    LABEL,
    Line,
    print_lines,
    wrap,
)
from regwise.render.words.occupancy import describe_occupancy
from regwise.render.words.places import file_and_line
from regwise.toolchain.abridging import LONGEST_NAME, abridge, abridge_each

_NARROWEST = 60
_LONG_LISTING = 300
_VARIABLES_LISTED = 12
_NAMES_LISTED = 8


def print_listing(listing: Listing) -> None:
    if listing.ptx is not None:
        _print_ptx(listing.ptx)
        return
    is_bounded = stdout.is_terminal or "COLUMNS" in os.environ
    page = max(stdout.width, _NARROWEST) if is_bounded else ENDLESS
    for number, kernel in enumerate(listing.kernels):
        if number:
            stdout.print()
        print_lines(_summary(listing, kernel, page))
        print_lines(code_lines(kernel, page))
    print_lines(_legend(listing, page))


def _print_ptx(text: str) -> None:
    """A file gets it untouched, to be assembled."""
    if stdout.is_terminal:
        stdout.print(Segments([Segment(text)]), end="")
    else:
        sys.stdout.write(text)


def _summary(listing: Listing, kernel: KernelListing, page: int) -> Iterator[Line]:
    name = kernel.demangled if len(kernel.demangled) <= LONGEST_NAME else kernel.short_name
    title = f"{abridge(name, 3 * LONGEST_NAME)}   {kernel.arch}"
    yield from ([Segment(line, BOLD)] for line in wrap(title, page))
    rows = [
        ("registers", _describe_registers(kernel)),
        ("spills", in_terms(kernel.language, _describe_spills(kernel))),
    ]
    if kernel.occupancy and kernel.launch and kernel.launch.block_from != "assumption":
        rows.append(("occupancy", in_terms(kernel.language, describe_occupancy(kernel.occupancy))))
    variables = sorted(kernel.variables, key=lambda v: (not v.spilled_lines, not v.machine))
    rows += [
        ("variable", _describe_variable(v, kernel.language)) for v in variables[:_VARIABLES_LISTED]
    ]
    if more := len(kernel.variables[_VARIABLES_LISTED:]):
        rows.append(("", f"and {more} more; --json lists all"))
    rows += [("note", note) for note in kernel.notes]
    count = sum(len(r.machine) for f in kernel.functions for p in f.passages for r in p.rows)
    if count > _LONG_LISTING and listing.variable is None:
        rows.append(("listed", f"{count:,} instructions; --line or --variable picks out fewer"))
    if listing.left_out:
        rows.append(("not listed", f"{len(listing.left_out)} other kernels; pick one with -k"))
    for label, words in rows:
        yield from _labelled(label.ljust(INDENT), words, page)


def _describe_registers(kernel: KernelListing) -> str:
    registers = kernel.registers
    parts = [] if registers.allocated is None else [f"{registers.allocated} allocated"]
    if registers.live is not None:
        peak = registers.peak
        where = f", {file_and_line(peak.file, peak.line)}" if peak and peak.file else ""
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


def _describe_variable(variable: Variable, language: Language) -> str:
    declared = f" ({file_and_line(variable.file, variable.line)})" if variable.file else ""
    homes = (space_in_terms(language, home) for home in variable.places or ())
    places = "not followed" if variable.places is None else ", ".join(homes)
    guess = "" if variable.certain or variable.places is None else "?"
    registers = [_first_few(names) for names in (variable.ptx, variable.machine) if names]
    return "; ".join(
        [f"{variable.name}{declared}: {places or 'optimised away'}{guess}", *registers]
    )


def _first_few(names: Sequence[str]) -> str:
    more = len(names[_NAMES_LISTED:])
    return " ".join(names[:_NAMES_LISTED]) + (f" and {more} more" if more else "")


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
        yield from ([Segment(line, DIM)] for line in wrap(words, page))
    if listing.left_out:
        names = map(shlex.quote, abridge_each(listing.left_out).values())
        others = _first_few(list(names))
        yield from _labelled("next: ", f"add -k '*' for all kernels, or -k with: {others}", page)


def _labelled(label: str, words: str, page: int) -> Iterator[Line]:
    for number, line in enumerate(wrap(words, page - len(label))):
        yield [Segment(" " * len(label) if number else label, LABEL), Segment(line)]
