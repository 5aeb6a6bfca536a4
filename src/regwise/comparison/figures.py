"""A kernel's figures, what moved between two sets of them, and whether that is a regression."""

from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from msgspec.structs import replace

from regwise.hardware.architectures import WARP_THREADS
from regwise.hardware.occupancy import occupancy
from regwise.model.check import Figures
from regwise.model.diff import Change, Measure, Status
from regwise.model.report import KernelReport
from regwise.ptx.fingerprint import stable_name

ASSUMED_THREADS = 256
_FINEST_THREADS = 128
"""The register file is in four parts, so blocks of four warps feel every step that there is."""


def figures_of(report: KernelReport, *, is_read: bool) -> Figures:
    """`is_read`: its machine code was, so a stack without a size has no bound."""
    spills, launch = report.spills, report.launch
    assert launch
    assert report.occupancy
    sizes = [spills.store_bytes, spills.load_bytes]
    shared_sizes = [spills.shared_store_bytes, spills.shared_load_bytes]
    shared, dynamic = report.shared_bytes or 0, launch.dynamic_shared_bytes or 0
    if report.language == "triton":  # there it is the compiler's choice, and not the launch's
        shared, dynamic = shared + dynamic, 0
    return Figures(
        name=stable_name(report.name),
        arch=report.arch,
        registers=report.occupancy.registers,
        spills=None if None in sizes else sum(filter(None, sizes + shared_sizes)),
        stack=report.stack_bytes,
        shared=shared,
        blocks=report.occupancy.blocks,
        threads=None if launch.block_from == "assumption" else launch.block,
        is_bounded=launch.block_from == "bounds",
        dynamic_shared=dynamic,
        recurses=is_read and report.stack_bytes is None,
    )


def launched(figures: Figures, threads: int | None, dynamic_shared: int | None = None) -> Figures:
    """The same kernel in another launch. None keeps that part of the launch as it is."""
    threads = threads or figures.threads
    if threads and figures.threads and figures.is_bounded:
        threads = min(threads, figures.threads)
    dynamic = figures.dynamic_shared if dynamic_shared is None else dynamic_shared
    if (threads, dynamic) == (figures.threads, figures.dynamic_shared):
        return figures
    block, shared = threads or ASSUMED_THREADS, figures.shared + dynamic
    blocks = occupancy(figures.arch, figures.registers, block, shared).blocks
    return replace(figures, threads=threads, dynamic_shared=dynamic, blocks=blocks)


def launched_alike(old: Figures, new: Figures) -> tuple[Figures, Figures]:
    """What only one side knows of the launch holds for both: it is the same program's."""
    given = [side.threads for side in (new, old) if side.threads and not side.is_bounded]
    threads = given[0] if given else None
    dynamic = new.dynamic_shared or old.dynamic_shared
    return (
        launched(old, threads or old.threads or new.threads, dynamic),
        launched(new, threads or new.threads or old.threads, dynamic),
    )


def find_changes(
    old: Figures, new: Figures, loop_loads: tuple[int | None, int | None] = (None, None)
) -> tuple[Change, ...]:
    old, new = launched_alike(old, new)
    return (
        *_occupancy(old, new),
        *_bytes("loop_loads", *loop_loads, "spill loads in loops"),
        *_bytes("spills", old.spills, new.spills, "spills"),
        *_stack(old, new),
        *_registers(old.registers, new.registers),
        *_bytes("shared", old.shared, new.shared, "shared memory"),
    )


def status_of(changes: Sequence[Change]) -> Status:
    effects = {change.effect for change in changes}
    if "worse" in effects:
        return "worse"
    return "better" if "better" in effects else "changed" if effects else "same"


def consequence(changes: Sequence[Change]) -> tuple[float, ...]:
    """Sorts the greatest first. Losing one block of two is more than losing one of eight."""
    effect = "worse" if status_of(changes) == "worse" else "better"
    sizes = {c.measure: _size(c) for c in changes if c.effect in (effect, "neutral")}
    return tuple(-sizes.get(measure, 0) for measure in get_args(Measure))


def warps(figures: Figures) -> int:
    return figures.blocks * -(-(figures.threads or ASSUMED_THREADS) // WARP_THREADS)


def say_blocks(count: int) -> str:
    return f"{count} block{'s' * (count != 1)}"


def _size(change: Change) -> float:
    if change.old is None or change.new is None:
        return float("inf")
    size = abs(change.new - change.old)
    return size / max(change.old, change.new, 1) if change.measure == "blocks" else size


def _effect(*, is_worse: bool) -> Literal["worse", "better"]:
    return "worse" if is_worse else "better"


def _occupancy(old: Figures, new: Figures) -> Iterator[Change]:
    remark = ""
    if old.threads is None and old.blocks == new.blocks and old.registers != new.registers:
        # At 256 threads, 130 registers and 250 both fit one block. The real size may be less.
        old, new = launched(old, _FINEST_THREADS), launched(new, _FINEST_THREADS)
        remark = f" if they have {_FINEST_THREADS} threads"
    if warps(old) == warps(new):
        return
    if old.threads != new.threads:
        message = f"{say_blocks(old.blocks)} of {old.threads} to {new.blocks} of {new.threads}"
        message += f" ({warps(old)} warps to {warps(new)})"
    elif new.blocks:
        message = f"{say_blocks(old.blocks)} to {new.blocks}{remark}"
    else:
        message = f"a block of {new.threads or ASSUMED_THREADS} threads can no longer launch"
    effect = _effect(is_worse=warps(new) < warps(old))
    yield Change(measure="blocks", old=old.blocks, new=new.blocks, effect=effect, message=message)


def _stack(old: Figures, new: Figures) -> Iterator[Change]:
    # Recursion needs saves, so it can hide only in a kernel whose spills are not known.
    if new.recurses and None not in (old.stack, old.spills):
        message = "it now recurses, so its stack has no bound"
    elif old.recurses and None not in (new.stack, new.spills):
        message = "it no longer recurses"
    else:
        yield from _bytes("stack", old.stack, new.stack, "stack")
        return
    effect = _effect(is_worse=new.recurses)
    yield Change(measure="stack", old=old.stack, new=new.stack, effect=effect, message=message)


def _registers(old: int, new: int) -> Iterator[Change]:
    if old != new:
        message = f"{new - old:+} register{'s' * (abs(new - old) != 1)} ({old} to {new})"
        yield Change(measure="registers", old=old, new=new, effect="neutral", message=message)


def _bytes(measure: Measure, old: int | None, new: int | None, noun: str) -> Iterator[Change]:
    if old is not None and new is not None and old != new:
        yield Change(
            measure=measure,
            old=old,
            new=new,
            effect="neutral" if measure == "shared" else _effect(is_worse=new > old),
            message=f"{noun} {old:,} to {new:,} B",
        )
