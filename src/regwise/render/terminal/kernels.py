"""What the ranked tables of `explain` and `scan` share."""

from collections.abc import Sequence

from regwise.model.report import KernelReport
from regwise.render.words.lengths import LONGEST_NAME
from regwise.render.words.occupancy import describe_share
from regwise.render.words.units import figure

TABLE_ROWS = 40
COUNT_HEADINGS = ("registers", "spill st/ld", "stack", "shared", "block", "occupancy")


def count_cells(kernel: KernelReport, *, zero: str) -> list[str]:
    """One for each of `COUNT_HEADINGS`. `zero` stands for a size of none."""

    def size(count: int | None) -> str:
        return zero if count == 0 else figure(count)

    allocated, spills, launch = kernel.registers.allocated, kernel.spills, kernel.launch
    spilled = size(spills.store_bytes)
    if spills.store_bytes or spills.load_bytes:
        spilled += f"/{size(spills.load_bytes)}"
    return [
        "PTX" if allocated is None else f"{allocated}{'' if kernel.final else '+'}",
        spilled,
        size(kernel.stack_bytes),
        size(kernel.shared_bytes),
        f"{launch.block}{'*' if is_block_assumed(kernel) else ' '}" if launch else "? ",
        describe_share(kernel.occupancy) if kernel.occupancy else "?",
    ]


def is_block_assumed(kernel: KernelReport) -> bool:
    return kernel.launch is not None and kernel.launch.block_from == "assumption"


def selector(kernel: KernelReport, kernels: Sequence[KernelReport]) -> str:
    """What to give `-k`: the mangled name, if the short one is long or belongs to others too."""
    is_shared = any(k.short_name == kernel.short_name and k.name != kernel.name for k in kernels)
    return kernel.name if is_shared or len(kernel.short_name) > LONGEST_NAME else kernel.short_name
