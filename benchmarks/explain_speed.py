"""The time that `regwise explain` takes, against nvcc's own compile of the same file.

    python -m benchmarks.explain_speed FILE... [--runs N] [-- FLAGS]

Each is a whole process, timed by the wall clock; the best of the runs counts. nvcc runs with `-c`.
A cold explain starts with an empty cache, and may take 2.5 times nvcc's time plus 2 s. A repeat may
take 0.5 s. Exits with 1 if either is missed. Use two cores or more, with nothing else running.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from regwise.toolchain.tools import find_tool

_COLD_FACTOR = 2.5
_COLD_EXTRA_SECONDS = 2.0
_REPEAT_SECONDS = 0.5
_REPEATS = 3


def seconds(command: Sequence[str | Path], cache: Path) -> float:
    environment = {**os.environ, "REGWISE_CACHE": str(cache)}
    started = time.perf_counter()
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return time.perf_counter() - started


def measure(file: Path, flags: Sequence[str]) -> tuple[float, float, float]:
    """nvcc, a cold explain and a repeat."""
    explain = [sys.executable, "-m", "regwise", "explain", file, "--", *flags]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        nvcc = [find_tool("nvcc").path, *flags, "-c", "-x", "cu", file, "-o", folder / "out.o"]
        return (
            seconds(nvcc, folder),
            seconds(explain, folder),
            min(seconds(explain, folder) for _ in range(_REPEATS)),
        )


def main() -> int:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=1)
    arguments = parser.parse_args(sys.argv[1:split])
    flags = sys.argv[split + 1 :] or ["-arch=sm_90"]
    print(f"{'nvcc':>7} {'cold':>7} {'allowed':>7} {'repeat':>7}  file (seconds)")
    missed = False
    for file in arguments.files:
        runs = [measure(file, flags) for _ in range(arguments.runs)]
        nvcc, cold, repeat = map(min, zip(*runs, strict=True))
        allowed = _COLD_FACTOR * nvcc + _COLD_EXTRA_SECONDS
        is_slow = cold > allowed or repeat >= _REPEAT_SECONDS
        missed |= is_slow
        verdict = "  too slow" if is_slow else ""
        print(f"{nvcc:7.2f} {cold:7.2f} {allowed:7.2f} {repeat:7.2f}  {file}{verdict}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
