"""A report for the terminal: a ranked table if there are several kernels, then each in detail."""

import shlex
from collections.abc import Iterator, Sequence
from functools import partial

from rich.text import Text

from regwise.hardware.terms import in_terms
from regwise.model.report import KernelReport, Report
from regwise.render.console import stdout
from regwise.render.terminal.explain.kernel import print_kernel
from regwise.render.terminal.kernels import (
    COUNT_HEADINGS,
    TABLE_ROWS,
    count_cells,
    is_block_assumed,
    selector,
)
from regwise.render.terminal.page import labelled, print_notes
from regwise.render.terminal.tables import columns
from regwise.toolchain.abridging import abridge_each

_TUNE_OPENCL = 'regwise.tune(kernel, global_size, local_size, args, kwargs={"queue": queue})'


def print_report(report: Report, *, in_full: bool = False, options: Sequence[str] = ()) -> None:
    """`in_full` lists every variable and cuts no table short.

    `options` are those that another command needs to study the same build.
    """
    kernels = report.kernels
    detailed = [kernel for kernel in kernels if kernel.detailed]
    common = [note for note in kernels[0].notes if all(note in other.notes for other in kernels)]
    if len(kernels) > 1 and kernels[0].occupancy:
        _print_table(report)
    for kernel in detailed:
        print_kernel(kernel, [note for note in kernel.notes if note not in common], in_full=in_full)
        stdout.print()
    print_notes(common)
    for number, step in enumerate(_next_steps(report, options)):
        stdout.print(labelled("      " if number else "next: ", step))


def _next_steps(report: Report, options: Sequence[str]) -> Iterator[str]:
    kernels = report.kernels
    rows = (row for kernel in kernels[:1] for row in kernel.spilled or ())
    if row := next((row for row in rows if row.kind == "variable"), None):
        whole = row.names[0].partition("[")[0] if row.count > 1 else row.names[0]
        chosen = ["-k", selector(kernels[0], kernels)] if kernels[1:] else []
        words = ["regwise", "show", report.file, *chosen, "--variable", whole, *options]
        call = f"regwise.show(kernel, variable={whole!r})"
        yield call if report.framework else shlex.join(words)
    if brief := next((kernel for kernel in kernels if not kernel.detailed), None):
        arch = [] if brief.arch == kernels[0].arch else ["--arch", brief.arch]
        option = shlex.join(["-k", selector(brief, kernels), *arch])
        yield f"add {option} for that kernel in detail, or --json for all"
    elif any(kernel.occupancy and kernel.occupancy.limit == "registers" for kernel in kernels):
        yield _how_to_tune(report)


def _how_to_tune(report: Report) -> str:
    first = report.kernels[0]
    if first.language == "opencl":
        return _TUNE_OPENCL
    if first.launch and first.launch.block_from == "recording":
        return shlex.join(["regwise", "tune", report.file])
    is_object = report.framework not in (None, "warp")
    return "regwise.tune(kernel, grid, ...)" if is_object else "regwise tune -- YOUR_PROGRAM"


def _print_table(report: Report) -> None:
    kernels = report.kernels
    arches = list(dict.fromkeys(kernel.arch for kernel in kernels))
    with_arch = len(arches) > 1
    count = len({kernel.name for kernel in kernels} if with_arch else kernels)
    title = f"{report.file}   {', '.join(arches)}, {count:,} kernel{'s' if count > 1 else ''}"
    stdout.print(Text(title, "bold"))
    shown = (_side_by_side(kernels) if with_arch else kernels)[:TABLE_ROWS]
    say = partial(in_terms, kernels[0].language)
    headings = [*COUNT_HEADINGS, "limit", *(["arch"] if with_arch else []), "kernel"]
    names = abridge_each(kernel.short_name for kernel in shown)
    rows = [[*_table_row(k, with_arch=with_arch), names[k.short_name]] for k in shown]
    stdout.print(columns([*map(say, headings)], rows, right_aligned=len(COUNT_HEADINGS)))
    if len(kernels) > len(shown):
        stdout.print(f"and {len(kernels) - len(shown):,} more, none ranked higher")
    stdout.print(Text(say("  ".join(_legend(shown))), "dim"), end="\n\n")


def _table_row(kernel: KernelReport, *, with_arch: bool) -> list[str]:
    occupancy, limit = kernel.occupancy, "-"
    if occupancy and occupancy.warps < occupancy.max_warps:
        limit = in_terms(kernel.language, occupancy.limit)
    arch = [kernel.arch] if with_arch else []
    return [*count_cells(kernel, zero="0"), limit, *arch]


def _legend(kernels: Sequence[KernelReport]) -> Iterator[str]:
    yield "Sizes are in bytes; shared is static only."
    if any(map(is_block_assumed, kernels)):
        yield "* assumed; set it with --block."
    if any(None in (kernel.spills.store_bytes, kernel.stack_bytes) for kernel in kernels):
        yield "? see the kernel in detail."
    if not all(kernel.final for kernel in kernels):
        yield "+ linking may raise it."


def _side_by_side(kernels: Sequence[KernelReport]) -> list[KernelReport]:
    """Each kernel's architectures together."""
    by_name: dict[str, list[KernelReport]] = {}
    for kernel in kernels:
        by_name.setdefault(kernel.short_name, []).append(kernel)
    return [kernel for own in by_name.values() for kernel in own]
