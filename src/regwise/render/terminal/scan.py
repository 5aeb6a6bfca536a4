"""The result of `scan`, for the terminal."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from regwise.hardware.architectures import ARCHITECTURES, arch_order
from regwise.model.scan import Scan, ScannedKernel
from regwise.render.console import stderr, stdout
from regwise.render.terminal.kernels import (
    COUNT_HEADINGS,
    TABLE_ROWS,
    count_cells,
    is_block_assumed,
    selector,
)
from regwise.render.terminal.page import labelled
from regwise.render.terminal.tables import columns
from regwise.toolchain.abridging import abridge_each, without_middle

_PROBLEMS_SHOWN = 20
_LONGEST_PLACE = 48


def print_scan(scan: Scan, top: int | None = TABLE_ROWS) -> None:
    shown = scan.kernels[:top]
    where = scan.paths[0] if len(scan.paths) == 1 else f"{len(scan.paths):,} paths"
    stdout.print(Text(f"{where}   {_summary(scan)}", "bold"))
    if not shown:
        return
    headings = [*COUNT_HEADINGS, "arch", "kernel"]
    names = abridge_each(kernel.short_name for kernel in shown)
    rows = [[*count_cells(k, zero="-"), k.arch, names[k.short_name]] for k in shown]
    places = [_place(kernel, scan) for kernel in shown]
    if any(places):
        headings.append("in")
        rows = [[*row, place] for row, place in zip(rows, places, strict=True)]
    stdout.print(columns(headings, rows, right_aligned=len(COUNT_HEADINGS)))
    if len(scan.kernels) > len(shown):
        stdout.print(f"and {len(scan.kernels) - len(shown):,} more; --top 0 lists all")
    stdout.print(Text("  ".join(_legend(shown)), "dim"), end="\n\n")
    if first := next((each for each in shown if each.arch.rstrip("af") in ARCHITECTURES), None):
        name = selector(first, scan.kernels)
        command = ["regwise", "explain", first.file, "-k", name, "--arch", first.arch]
        stdout.print(labelled("next: ", shlex.join(command)))


def print_problems(scan: Scan) -> None:
    for problem in scan.problems[:_PROBLEMS_SHOWN]:
        stderr.print(Text.assemble(("warning: ", "bold yellow"), str(problem)))
    if len(scan.problems) > _PROBLEMS_SHOWN:
        stderr.print(f"and {len(scan.problems) - _PROBLEMS_SHOWN:,} more; --json lists all")


def _summary(scan: Scan) -> str:
    kernels = scan.kernels
    total = f"{scan.found:,} kernel{'' if scan.found == 1 else 's'}"
    if not kernels:
        return f"none of its {total} passes the filters"
    if len(kernels) < scan.found:
        total = f"{len(kernels):,} of {total}"
    archs = Counter(kernel.arch for kernel in kernels)
    spilling = sum(bool(k.spills.store_bytes or k.spills.shared_store_bytes) for k in kernels)
    unknown = sum(kernel.spills.store_bytes is None for kernel in kernels)
    spills = f"{spilling:,} with spills" + (f", {unknown:,} unknown" if unknown else "")
    return f"{total} for {', '.join(sorted(archs, key=arch_order))}; {spills}"


def _place(kernel: ScannedKernel, scan: Scan) -> str:
    """Without what the heading has said."""
    file = kernel.file
    if len(scan.paths) == 1:
        file = "" if file == scan.paths[0] else file.removeprefix(f"{scan.paths[0].rstrip('/')}/")
    place = f"{file}({kernel.member})" if file and kernel.member else file or kernel.member or ""
    return without_middle(place, _LONGEST_PLACE)


def _legend(kernels: Sequence[ScannedKernel]) -> Iterator[str]:
    yield "Sizes are in bytes; shared is static only."
    if any(map(is_block_assumed, kernels)):
        yield "* assumed; set it with --block."
    if any(None in (k.spills.store_bytes, k.stack_bytes, k.occupancy) for k in kernels):
        yield "? the cubin does not say; explain may."
    if any(not kernel.final and kernel.registers.allocated for kernel in kernels):
        yield "+ linking may raise it."
    if any(kernel.registers.allocated is None for kernel in kernels):
        yield "PTX: no machine code."
