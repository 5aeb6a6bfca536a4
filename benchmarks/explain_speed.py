"""`regwise explain` beside nvcc's compile of a source, and beside `cuxray report` on its cubin.

    python -m benchmarks.explain_speed [--runs N] [FILE... [-- FLAGS]]

Without files it takes examples/flux.cu and four kernels of the corpus. From source, a first run may
take 2.5 times as long as `nvcc -c` plus 2 s, and a repeat 0.5 s. On the cubin, built with
`-lineinfo`, a first run must be 3 times as fast as cuxray. Exits with 1 otherwise.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.corpus.packages import run
from benchmarks.corpus.sources import load
from benchmarks.costs import REGWISE, meets, print_costs, side_by_side
from benchmarks.peer import cuxray
from regwise.toolchain.tools import find_tool

_FLUX = Path(__file__).parents[1] / "examples/flux.cu"
_CORPUS = "lbmpy", "cub", "cutlass", "gri"
_COLD_FACTOR, _COLD_EXTRA_SECONDS = 2.5, 2.0
_REPEAT_SECONDS = 0.5
_PEER_FACTOR = 3
_LONG_SECONDS = 30
"""A source that takes nvcc this long gets fewer runs."""


def judge(source: Path, flags: Sequence[str], runs: int, folder: Path) -> bool:
    nvcc, cubin = find_tool("nvcc").path, folder / "kernel.cubin"
    started = time.perf_counter()
    run(nvcc, *flags, "-lineinfo", "-cubin", "-x", "cu", source, "-o", cubin)
    is_long = time.perf_counter() - started > _LONG_SECONDS
    compiles, runs = (1, min(runs, 3)) if is_long else (min(runs, 3), runs)
    explain = *REGWISE, "explain", source, "--", *flags
    compiling = nvcc, *flags, "-c", "-x", "cu", source, "-o", folder / "kernel.o"
    costs = side_by_side({"nvcc -c": compiling, "explain": explain}, folder, compiles)
    costs |= side_by_side({"explain again": explain}, folder, runs, warm=True)
    on_cubin = {
        "cuxray report": cuxray("report", cubin),
        "explain cubin": (*REGWISE, "explain", cubin),
    }
    costs |= side_by_side(on_cubin, folder, runs)
    print(f"{source.name}, a cubin of {cubin.stat().st_size / 1e3:,.0f} kB")
    print_costs(costs)
    compiled, cold, again, theirs, ours = (cost.wall for cost in costs.values())
    allowed, factor = _COLD_FACTOR * compiled + _COLD_EXTRA_SECONDS, theirs / ours
    verdicts = [
        meets(f"from source in {cold:.1f} s", f"{allowed:.1f} s", cold <= allowed),
        meets(f"again in {again:.2f} s", f"{_REPEAT_SECONDS} s", again <= _REPEAT_SECONDS),
        meets(f"{factor:.2f} times as fast as cuxray", f"{_PEER_FACTOR}", factor >= _PEER_FACTOR),
    ]
    return all(verdicts)


def main() -> int:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args(sys.argv[1:split])
    flags = sys.argv[split + 1 :] or ["-arch=sm_90"]
    inputs = [(file, flags) for file in arguments.files or [_FLUX]]
    if not arguments.files:
        inputs += [(entry.source, entry.flags) for entry in map(load, _CORPUS)]
    passed = True
    for source, own_flags in inputs:
        with tempfile.TemporaryDirectory() as folder:
            passed &= judge(source, own_flags, arguments.runs, Path(folder))
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
