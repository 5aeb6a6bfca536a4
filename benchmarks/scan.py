"""`regwise scan` beside `cuobjdump -res-usage` and `cuxray ls`, on NVIDIA's libraries and libxc.

    python -m benchmarks.scan [--runs N] [--only LIBRARY]

The libraries are installed from PyPI into regwise's cache, 1 GB in all. On each, `scan` must agree
with cuobjdump on every kernel and be 5 times as fast as cuxray, and `regwise explain` must explain
the first in rank for sm_90. On cuBLASLt `scan` must be 3 times as fast as cuobjdump, in a sixth of
the memory. Exits with 1 otherwise.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from operator import truediv
from pathlib import Path
from typing import Any

from benchmarks.corpus.packages import install, installed_file
from benchmarks.costs import REGWISE, meets, print_costs, side_by_side
from benchmarks.peer import cuxray
from regwise.hardware.architectures import arch_order
from regwise.toolchain.tools import find_tool

_PACKAGES = "nvidia-curand", "nvidia-curand-cu12", "nvidia-cublas", "gpu4pyscf-libxc-cuda13x"
_LIBRARIES = {
    "cuRAND": "nvidia/cu13/lib/libcurand.so.*",
    "cuRAND-12": "nvidia/curand/lib/libcurand.so.*",
    "cuBLASLt": "nvidia/*/lib/libcublasLt.so.*",
    "libxc": "gpu4pyscf/lib/deps/lib/libxc.so",
}
_LARGE = "cuBLASLt"
_SPEED_FACTOR, _MEMORY_FACTOR, _PEER_FACTOR = 3, 6, 5
_RESERVED_SHARED_BYTES = 1024
_USAGE = re.compile(
    r"^arch = (sm_\w+)|^ Function (\S+):\n  REG:(\d+) STACK:(\w+) SHARED:(\d+)(.*)", re.MULTILINE
)

Usage = tuple[str, str, int, int | None, int]
"""A kernel's architecture, name, registers, stack and shared memory."""


def usage_by_cuobjdump(listing: str, arch: str = "", *, is_linked: bool = True) -> Counter[Usage]:
    """Of kernels, which unlike other functions have parameters in constant bank 0.

    From sm_90 a linked kernel's shared memory includes what the system reserves, taken off here.
    """
    usage: Counter[Usage] = Counter()
    for heading, name, registers, stack, shared, rest in _USAGE.findall(listing):
        arch = heading or arch
        if "CONSTANT[0]" in rest:
            reserved = _RESERVED_SHARED_BYTES if is_linked and arch_order(arch)[0] >= 90 else 0
            stack_bytes = int(stack) if stack.isdecimal() else None
            usage[arch, name, int(registers), stack_bytes, max(int(shared) - reserved, 0)] += 1
    return usage


def usage_by_scan(kernels: Iterable[Mapping[str, Any]]) -> Counter[Usage]:
    """cuobjdump lists nothing for PTX."""
    return Counter(
        (k["arch"], k["name"], k["registers"]["allocated"], k["stack_bytes"], k["shared_bytes"])
        for k in kernels
        if k["registers"]["allocated"] is not None
    )


def compare(listing: Path, scanned: Path) -> tuple[int, list[str], dict[str, Any]]:
    """The number of kernels, the differences, and the first kernel in rank for sm_90."""
    scan = json.loads(scanned.read_bytes())
    theirs, ours = usage_by_cuobjdump(listing.read_text()), usage_by_scan(scan["kernels"])
    differences = [f"only cuobjdump: {each}" for each in theirs - ours]
    differences += [f"only scan: {each}" for each in ours - theirs]
    differences += [f"not read: {each}" for each in scan["problems"]]
    first = next(kernel for kernel in scan["kernels"] if kernel["arch"].startswith("sm_90"))
    return theirs.total(), differences, first


def judge(name: str, library: Path, runs: int, folder: Path) -> bool:
    commands = {
        "cuobjdump": (find_tool("cuobjdump").path, "-res-usage", library),
        "scan": (*REGWISE, "scan", library),
        "scan --json": (*REGWISE, "scan", library, "--json"),
    }
    with library.open("rb") as file:  # so that no tool waits for the disk
        while file.read(1 << 20):
            pass
    costs = side_by_side(commands, folder, runs)
    costs |= side_by_side(
        {"cuxray ls": cuxray("ls", library)}, folder, 1 if name == _LARGE else runs
    )
    count, differences, first = compare(folder / "cuobjdump", folder / "scan --json")
    explain = *REGWISE, "explain", library, "-k", first["name"], "--arch", first["arch"], "--json"
    costs |= side_by_side({"explain -k": explain}, folder, 1)
    explained = json.loads((folder / "explain -k").read_bytes())["kernels"][0]
    if not explained["registers"]["live"] or usage_by_scan([explained]) != usage_by_scan([first]):
        differences.append(f"explain differs from scan on {first['name']}")

    print(f"{name}: {library.stat().st_size / 1e6:,.0f} MB", *differences[:10], sep="\n  ")
    print_costs(costs)
    peer = costs["cuxray ls"].wall / costs["scan"].wall
    verdicts = [
        meets(
            f"{len(differences)} of {count:,} kernels differ", "0", count > 0 and not differences
        ),
        meets(f"{peer:.1f} times as fast as cuxray", f"{_PEER_FACTOR}", peer >= _PEER_FACTOR),
    ]
    if name == _LARGE:
        speed, _, memory = map(truediv, costs["cuobjdump"], costs["scan"])
        verdicts += [
            meets(
                f"{speed:.2f} times as fast as cuobjdump",
                f"{_SPEED_FACTOR}",
                speed >= _SPEED_FACTOR,
            ),
            meets(
                f"in 1/{memory:.1f} of its memory", f"1/{_MEMORY_FACTOR}", memory >= _MEMORY_FACTOR
            ),
        ]
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=_LIBRARIES)
    arguments = parser.parse_args()
    python = install("libraries", "--no-deps", *_PACKAGES)
    passed = True
    for name, pattern in _LIBRARIES.items():
        if arguments.only in (None, name):
            with tempfile.TemporaryDirectory() as folder:
                passed &= judge(name, installed_file(python, pattern), arguments.runs, Path(folder))
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
