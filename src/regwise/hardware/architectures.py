"""The limits of one multiprocessor, for each architecture.

The figures are those of CCCL's `cuda::arch_traits` and of `cuda_occupancy.h`. The tests hold them
against both, and against the launch bounds that ptxas accepts.
"""

import re
from functools import cache

from msgspec import Struct

from regwise.model.errors import RegwiseError

# The same on every architecture below.
WARP_THREADS = 32
MAX_BLOCK_THREADS = 1024
MAX_THREAD_REGISTERS = 255
REGISTER_GRANULARITY = 8
"""A thread's registers are rounded up to a multiple of this."""
PARTITIONS = 4
"""A warp takes all its registers from one of a multiprocessor's partitions."""
PARTITION_REGISTERS = 16 * 1024
DEFAULT_BLOCK_SHARED_BYTES = 48 * 1024
"""A block gets more than this only as dynamic shared memory, and only if the program opts in."""

_CARVE_OUT_KIB = (0, 8, 16, 32, 64, 100, 132, 164, 196, 228)


class Architecture(Struct, frozen=True, kw_only=True):
    name: str
    """As `sm_90`, with no suffix."""
    max_warps: int
    max_blocks: int
    barriers: int | None
    """Shared by the resident blocks. None where they never limit occupancy."""
    carve_outs: tuple[int, ...]
    """The sizes, in bytes and ascending, that shared memory can take from the L1 cache."""
    reserved_shared_bytes: int
    """What the driver adds to each block."""
    shared_granularity: int

    @property
    def shared_bytes(self) -> int:
        return self.carve_outs[-1]

    @property
    def max_block_shared_bytes(self) -> int:
        return self.shared_bytes - self.reserved_shared_bytes


def _row(
    number: int, warps: int, blocks: int, shared_kib: int, barriers: int | None
) -> Architecture:
    turing = number == 75
    sizes = (32, 64) if turing else _CARVE_OUT_KIB
    return Architecture(
        name=f"sm_{number}",
        max_warps=warps,
        max_blocks=blocks,
        barriers=barriers,
        carve_outs=tuple(size * 1024 for size in sizes if size <= shared_kib),
        reserved_shared_bytes=0 if turing else 1024,
        shared_granularity=256 if turing else 128,
    )


ARCHITECTURES = {
    row.name: row
    for row in (
        _row(75, warps=32, blocks=16, shared_kib=64, barriers=None),
        _row(80, warps=64, blocks=32, shared_kib=164, barriers=None),
        _row(86, warps=48, blocks=16, shared_kib=100, barriers=None),
        _row(87, warps=48, blocks=16, shared_kib=164, barriers=None),
        _row(88, warps=48, blocks=16, shared_kib=100, barriers=None),
        _row(89, warps=48, blocks=24, shared_kib=100, barriers=None),
        _row(90, warps=64, blocks=32, shared_kib=228, barriers=64),
        _row(100, warps=64, blocks=32, shared_kib=228, barriers=64),
        _row(101, warps=48, blocks=24, shared_kib=228, barriers=24),  # CUDA 12's name for sm_110
        _row(103, warps=64, blocks=32, shared_kib=228, barriers=32),
        _row(107, warps=32, blocks=16, shared_kib=228, barriers=16),
        _row(110, warps=48, blocks=24, shared_kib=228, barriers=24),
        _row(120, warps=48, blocks=24, shared_kib=100, barriers=24),
        _row(121, warps=48, blocks=24, shared_kib=100, barriers=24),
    )
}


def arch_order(name: str) -> tuple[int, str]:
    """The generation and the suffix: 90 and `a` for `sm_90a`."""
    number = name.removeprefix("sm_").rstrip("af")
    return int(number), name.removeprefix(f"sm_{number}")


def is_chosen(own: str, wanted: str | None) -> bool:
    """By `--arch`: `sm_90` takes in `sm_90a`, and None takes all."""
    return wanted in (None, own, own.rstrip("af"))


def runs_on(code: str, gpu: str, *, is_ptx: bool) -> bool:
    """Whether the driver takes a cubin or PTX made for `code` on a GPU of architecture `gpu`."""
    (own, suffix), (other, _) = arch_order(code), arch_order(gpu)
    if suffix == "a":
        return own == other
    return own <= other and (own // 10 == other // 10 or (is_ptx and not suffix))


@cache
def architecture(name: str) -> Architecture:
    """The limits of `sm_90`, `sm_90a` or `sm_100f`. A suffix adds instructions, not room."""
    base = re.sub(r"^(sm_90)a$|^(sm_\d{3})[af]$", r"\1\2", name)
    if base not in ARCHITECTURES:
        raise RegwiseError(
            f"unknown architecture `{name}`", help=f"regwise knows {', '.join(ARCHITECTURES)}"
        )
    return ARCHITECTURES[base]
