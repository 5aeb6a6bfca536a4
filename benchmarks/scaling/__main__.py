"""Ten times the input may cost twelve times regwise's own time and memory.

    python -m benchmarks.scaling [--only WORD]... [--scale FACTOR]

Each row is a fresh process. It runs a command on a generated input of 1 part, twice, and then on
1 + n and 1 + 10 n parts. The cost of 1 part is start-up, and is taken off the other two. Time is
the CPU time of that process, which leaves out NVIDIA's tools. Memory is the growth of its peak
resident size; the smaller figure counts as 1 MB more, for what the allocator had in hand. A row
that misses is run up to three times more, and the mean counts.

The last row compares all pairs of its input, and must miss. Exits with 1 if it does not, or if any
other does. `--only` picks the rows that have all the words, and `--scale` multiplies n.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.scaling.growth import ALL_FAMILIES, judge


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", action="append", default=[], metavar="WORD")
    parser.add_argument("--scale", type=float, default=1, metavar="FACTOR")
    arguments = parser.parse_args()
    chosen = {
        name: own
        for name, family in ALL_FAMILIES.items()
        if (own := [w for w in family.workloads if all(o in f"{name} {w}" for o in arguments.only)])
    }
    if not chosen:
        parser.error("no row has all those words")
    headings = "  ".join(f"{f'n, {unit}':>7} {'10 n':>7} {'growth':>6}" for unit in ("s", "MB"))
    print(f"{'more':15} {'n':>4} {'':15} {headings}", flush=True)
    started = time.perf_counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        verdicts = list(
            threads.map(lambda name: judge(name, chosen[name], arguments.scale), chosen)
        )
    print(f"{time.perf_counter() - started:.0f} s in all")
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
