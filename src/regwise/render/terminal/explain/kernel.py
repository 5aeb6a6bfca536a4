"""One kernel in detail: its registers, spills, stack and occupancy, and then the reasons."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from rich.text import Text

from regwise.hardware.terms import in_terms
from regwise.model.report import KernelReport, Traffic
from regwise.render.console import stdout
from regwise.render.terminal.explain.findings import print_findings
from regwise.render.terminal.explain.holders import describe_peak, print_holders, print_spilled
from regwise.render.terminal.explain.variables import print_variables
from regwise.render.terminal.page import (
    INDENT,
    labelled,
    print_indented,
    print_row,
    print_rows,
    with_excerpt,
)
from regwise.render.terminal.tables import columns
from regwise.render.words.memory import describe_shared, describe_spills, describe_stack
from regwise.render.words.occupancy import describe_occupancy, describe_steps
from regwise.render.words.places import describe_place
from regwise.render.words.units import counted, stored_and_loaded
from regwise.toolchain.abridging import LONGEST_NAME, abridge

_TRAFFIC_ROWS = 6
_TRAFFIC_MARGIN = INDENT + len("loop depth  0,000 B  0,000 B  ")
_BLOCK_FROM = {
    "option": "",
    "recording": " (as recorded)",
    "bounds": " (its launch bounds)",
    "assumption": " (assumed; set it with --block)",
}
_REMARKS = {"shared-spill": ", to shared", "save": ", for its caller"}
_IMPACTS = {
    "likely": "Likely to cost time",
    "possible": "May cost a little time",
    "unlikely": "Unlikely to matter",
}
_ABOUT_THE_STACK = frozenset(
    {"indexed-array", "escaped-address", "copied-parameter", "volatile-local", "library-frame"}
)


def print_kernel(kernel: KernelReport, notes: Sequence[str], *, in_full: bool) -> None:
    fits = len(kernel.demangled) <= LONGEST_NAME
    name = kernel.demangled if fits else abridge(kernel.short_name, 3 * LONGEST_NAME)
    say = partial(in_terms, kernel.language)
    setting = kernel.arch
    if launch := kernel.launch:
        setting += say(f", {counted(launch.block, 'thread')}{_BLOCK_FROM[launch.block_from]}")
    stdout.print(Text.assemble((name, "bold"), "   ", setting))
    _print_registers(kernel)
    if kernel.occupancy:
        _print_memory(kernel, in_full)
        print_row("occupancy", say(describe_occupancy(kernel.occupancy)))
        for label, words in describe_steps(kernel.occupancy):
            print_row(label, say(words))
    for note in notes:
        print_row("note", note)
    if kernel.findings is not None:
        print_findings(kernel.findings, kernel.language)
    print_holders(kernel, in_full=in_full)
    if in_full:
        print_variables(kernel)


def _print_registers(kernel: KernelReport) -> None:
    registers = kernel.registers
    counts = [
        (registers.virtual, "in PTX"),
        (registers.live, "live at the peak"),
        (registers.allocated, "allocated" if kernel.final else "allocated (not final)"),
    ]
    parts = [
        Text.assemble((f"{count:,}", "bold"), f" {words}")
        for count, words in counts
        if count is not None
    ]
    stdout.print(labelled("registers".ljust(INDENT), Text("   ").join(parts)))
    for sentence in (registers.why or "").splitlines():
        print_row("", sentence)
    if registers.peak and registers.peak.line and not kernel.holders:
        stdout.print(labelled("peak".ljust(INDENT), describe_peak(kernel, INDENT)))


def _print_memory(kernel: KernelReport, in_full: bool) -> None:
    """Lines stand in for names where there are none, and for a finding that would give them."""
    say = partial(in_terms, kernel.language)
    print_rows("spills", map(say, describe_spills(kernel)))
    if kernel.spills.impact:
        print_row("", f"{_IMPACTS[kernel.spills.impact]} (an estimate): {kernel.spills.why}")
    traffic = kernel.traffic or ()
    has_names = any(row.names for row in kernel.spilled or ())
    if has_names:
        print_spilled(kernel, in_full=in_full)
    if in_full or not has_names:
        _print_traffic(kernel, [entry for entry in traffic if entry.kind != "other"])
    print_row("stack", say(describe_stack(kernel)))
    if in_full or not any(finding.code in _ABOUT_THE_STACK for finding in kernel.findings or ()):
        _print_traffic(kernel, [entry for entry in traffic if entry.kind == "other"])
    print_row(say("shared"), say(describe_shared(kernel)))


def _print_traffic(kernel: KernelReport, traffic: Sequence[Traffic]) -> None:
    if not traffic:
        return
    shown = traffic if len(traffic) <= _TRAFFIC_ROWS + 1 else traffic[:_TRAFFIC_ROWS]
    places = [describe_place(kernel, entry.place) + _REMARKS.get(entry.kind, "") for entry in shown]
    width = max(map(len, places))
    rows = [
        [*_sums([entry]), with_excerpt(place.ljust(width), entry.place.text, _TRAFFIC_MARGIN)]
        for entry, place in zip(shown, places, strict=True)
    ]
    for _, entries in groupby(traffic[len(shown) :], key=lambda entry: entry.place.loop_depth):
        group = list(entries)
        rows.append([*_sums(group), f"{len(group)} more {'lines' if group[1:] else 'line'}"])
    print_indented(columns(["loop depth", "stored", "loaded", ""], rows, right_aligned=3), INDENT)


def _sums(traffic: Sequence[Traffic]) -> list[str]:
    stored = sum(entry.store_bytes for entry in traffic)
    loaded = sum(entry.load_bytes for entry in traffic)
    return [str(traffic[0].place.loop_depth), *stored_and_loaded(stored, loaded)]
