"""What the ranked tables of `explain` and `scan` share."""

import re
from collections.abc import Iterator, Sequence

from regwise.model.report import KernelReport
from regwise.render.words.occupancy import describe_share
from regwise.render.words.units import figure
from regwise.toolchain.abridging import LONGEST_NAME

_MOST_WORDS = 6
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
    elif spills.store_bytes == 0 and spills.shared_store_bytes:
        spilled = f"{size(spills.shared_store_bytes)}/{size(spills.shared_load_bytes)} shared"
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
    """What to give `-k`: its short name, or a part that no other has, or else the mangled name."""
    others = {other.name: other for other in kernels if other.name != kernel.name}.values()
    if any(other.short_name == kernel.short_name for other in others):
        return kernel.name
    if len(kernel.short_name) <= LONGEST_NAME:
        return kernel.short_name
    taken = "\n".join(f"{other.name}\n{other.demangled}" for other in others).replace(" ", "")
    own = (part for part in _parts(kernel.short_name) if part.replace(" ", "") not in taken)
    return next((f"*{part}*" for part in own if "[" not in part), kernel.name)


def _parts(name: str) -> Iterator[str]:
    """Each word, then each two in a row with what stands between them, and so on."""
    words = list(re.finditer(r"\w+", name))
    for count in range(_MOST_WORDS):
        runs = zip(words, words[count:], strict=False)
        yield from dict.fromkeys(name[first.start() : last.end()] for first, last in runs)
