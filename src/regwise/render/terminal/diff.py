"""A comparison of two builds, for the terminal."""

from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from regwise.model.diff import Diff, KernelDiff, Side, Status
from regwise.render.console import stdout
from regwise.render.terminal.causes import print_account, print_heading
from regwise.render.terminal.page import print_notes
from regwise.toolchain.abridging import abridge_each

_STYLES: dict[Status, str] = {
    "worse": "bold red",
    "better": "bold green",
    "changed": "bold yellow",
    "added": "cyan",
    "removed": "cyan",
}
_MOST_LINES = 20
"""For each status, of kernels that get a line and no more."""


def print_diff(diff: Diff) -> None:
    stdout.print(Text(f"{_side(diff.old)} to {_side(diff.new)}", "dim"))
    for status, style in _STYLES.items():
        kernels = [kernel for kernel in diff.kernels if kernel.status == status]
        # The order is kept, so all before the last that has more to say are in full.
        full = max((n + 1 for n, kernel in enumerate(kernels) if kernel.causes), default=0)
        for kernel in kernels[:full]:
            _print_in_full(kernel, style)
        _print_in_brief(kernels[full:], status, style)
    stdout.print()
    print_notes(diff.notes)
    counts = Counter(kernel.status for kernel in diff.kernels)
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    verdict = "" if diff.regressions else "no regression: "
    stdout.print(Text(f"{verdict}{tally}", "bold red" if diff.regressions else "bold green"))


def _side(side: Side) -> str:
    return f"{side.file} (ptxas {side.ptxas_version})" if side.ptxas_version else side.file


def _print_in_full(kernel: KernelDiff, style: str) -> None:
    stdout.print()
    print_heading(kernel.status, style, kernel.short_name, _setting(kernel))
    print_account(
        kernel.summary, [change.message for change in kernel.changes], kernel.causes or ()
    )
    print_notes(kernel.notes, indent=2)


def _print_in_brief(kernels: Sequence[KernelDiff], status: Status, style: str) -> None:
    if kernels:
        stdout.print()
    names = abridge_each(kernel.short_name for kernel in kernels[:_MOST_LINES])
    for kernel in kernels[:_MOST_LINES]:
        name = names[kernel.short_name]
        stdout.print(
            Text.assemble((f"{status}: ", style), name, f"   {kernel.arch}   {kernel.summary}")
        )
    if len(kernels) > _MOST_LINES:
        stdout.print(Text(f"and {len(kernels) - _MOST_LINES:,} more; --json has them all", "dim"))


def _setting(kernel: KernelDiff) -> str:
    launches = [side.launch for side in (kernel.new, kernel.old) if side and side.launch]
    known = [launch.block for launch in launches if launch.block_from != "assumption"]
    threads = f"{known[0]} threads" if known else "block size not known (--block)"
    return f"{kernel.arch}, {threads}"
