"""What `regwise-launch` adds to a compile that no plan touches.

    python -m benchmarks.launcher [--runs N]

The compile is as short as one can be, so that its own variation hides little.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from regwise.toolchain.tools import find_tool

PLANS = Path(__file__).parents[1] / "tests/samples/plans-1.toml"
ARCHITECTURES = (75, 80, 86, 89, 90)


def seconds(command: list[str | Path], folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    runs = parser.parse_args().runs
    launcher = shutil.which("regwise-launch") or Path(sys.executable).with_name("regwise-launch")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(PLANS, folder / "regwise.toml")
        header = ".version 7.0\n.target sm_75\n.address_size 64\n"
        (folder / "other.ptx").write_text(header + ".visible .entry other() { ret; }\n")
        for targets in (ARCHITECTURES[-1:], ARCHITECTURES):
            codes = ",".join(f"sm_{number}" for number in targets)
            nvcc = [
                find_tool("nvcc").path,
                "-arch=compute_75",
                f"-code={codes}",
                "-fatbin",
                "other.ptx",
            ]
            added = [
                seconds([launcher, *nvcc], folder) - seconds(nvcc, folder) for _ in range(runs)
            ]
            print(
                f"{codes}: adds {1000 * statistics.median(added):.0f} ms (median of {runs} pairs)"
            )


if __name__ == "__main__":
    main()
