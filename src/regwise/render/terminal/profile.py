"""The summary of a recording. It goes to standard error: standard output is the program's."""

import shlex
from collections.abc import Iterator

from regwise.model.profile import KernelProfile, Payoff, Profile
from regwise.render.console import stderr
from regwise.render.terminal.tables import columns
from regwise.render.words.units import duration, size
from regwise.toolchain.abridging import abridge_each

_SHARE_LISTED = 0.02
_ROWS = 12


def print_profile(profile: Profile) -> None:
    for note in profile.notes:
        stderr.print(f"note: {note}")
    if not profile.kernels:
        stderr.print("regwise: the program launched no kernel")
        return
    shown = [
        kernel
        for rank, kernel in enumerate(profile.kernels)
        if rank < _ROWS or kernel.snapshots or kernel.outcome or kernel.share >= _SHARE_LISTED
    ]
    stderr.print(
        f"\nrecorded {duration(profile.gpu_seconds)} of GPU time into {profile.recording} "
        f"({size(profile.size_bytes)}; it holds the program's data, so only you can read it)\n"
    )
    headings = ("share", "launches", "mean", "registers", "block", "snapshots", "kernel")
    names = abridge_each(kernel.demangled for kernel in shown)
    rows = [(*_row(kernel), names[kernel.demangled]) for kernel in shown]
    stderr.print(columns(headings, rows, right_aligned=6))
    if hidden := len(profile.kernels) - len(shown):
        stderr.print(f"and {hidden} more, which --json lists")
    remarks = [
        f"{names[kernel.demangled]}: cannot be tuned: {kernel.reason}"
        for kernel in shown
        if kernel.reason and kernel.share >= _SHARE_LISTED
    ] + [
        f"{names[kernel.demangled]}: {_outcome(kernel.outcome)}"
        for kernel in shown
        if kernel.outcome
    ]
    remarks += _jit_remarks(shown, names, profile.recording)
    if remarks:
        stderr.print("", *remarks, sep="\n")
    if any(kernel.snapshots for kernel in shown) and not any(kernel.outcome for kernel in shown):
        stderr.print(f"\nnext: regwise tune {shlex.quote(profile.recording)}")


def _jit_remarks(
    kernels: list[KernelProfile], names: dict[str, str], recording: str
) -> Iterator[str]:
    for kernel in (kernel for kernel in kernels if kernel.jit_options):
        words = f"the driver compiled it with {', '.join(kernel.jit_options)}"
        if f"CU_JIT_MAX_REGISTERS={kernel.registers}" in kernel.jit_options:
            words += f"; `regwise explain {shlex.quote(recording)}` shows what that cap costs"
        yield f"{names[kernel.demangled]}: {words}"


def _row(kernel: KernelProfile) -> tuple[str, ...]:
    return (
        f"{kernel.share:.1%}",
        f"{kernel.launches:,}",
        duration(kernel.seconds / kernel.launches) if kernel.launches else "",
        str(kernel.registers or ""),
        _describe_blocks(kernel),
        str(kernel.snapshots or ""),
    )


def _describe_blocks(kernel: KernelProfile) -> str:
    """A program that was killed may have named a kernel, and not yet its first launch."""
    blocks = list(dict.fromkeys(use.shape.block for use in kernel.shapes))
    if not blocks:
        return ""
    first = "×".join(map(str, blocks[0])).removesuffix("×1").removesuffix("×1")
    return f"{first} and {len(blocks) - 1} more" if blocks[1:] else first


def _outcome(outcome: Payoff) -> str:
    planned = f"its plan promised {outcome.planned_speedup:.2f}×"
    if outcome.speedup is None:
        return f"{planned}, but the tuned run had other launches, so the two do not compare"
    return f"{outcome.speedup:.2f}× as fast as in the run that was tuned; {planned}"
