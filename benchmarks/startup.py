"""How soon the commands answer that need no tool.

    python -m benchmarks.startup

Exits with 1 if one takes more than 0.2 s. Without `--arch`, `occupancy` asks which GPU there is.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.costs import REGWISE, meets, print_costs, side_by_side

_SECONDS = 0.2
_RUNS = 15


def main() -> int:
    occupancy = *REGWISE, "occupancy", "--registers", "96", "--block", "256"
    commands = {
        "--help": (*REGWISE, "--help"),
        "occupancy": occupancy,
        "occupancy --arch": (*occupancy, "--arch", "sm_90"),
    }
    with tempfile.TemporaryDirectory() as folder:
        costs = side_by_side(commands, Path(folder), _RUNS, warm=True)
    print("start-up")
    print_costs(costs)
    slowest = max(cost.wall for cost in costs.values())
    return int(
        not meets(f"the slowest takes {slowest:.2f} s", f"{_SECONDS} s", slowest <= _SECONDS)
    )


if __name__ == "__main__":
    sys.exit(main())
