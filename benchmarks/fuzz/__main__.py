"""Feed mutants of our own inputs to every parser, and some that parse to the commands behind it.

    python -m benchmarks.fuzz [TARGET ...] [--inputs N] [--first SEED]

An input is accepted, or refused with a RegwiseError. Any other exception is a fault, and so is
passing the limit on time or memory. Each kind of fault is printed once, with the command that
replays it. Exits with 1 if there was any.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.fuzz.targets import TARGETS
from benchmarks.fuzz.trials import run_trials

_COLUMNS = ("inputs", "accepted", "refused", "followed", "faults")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--inputs", type=int, default=1_000_000, help="of all targets together")
    parser.add_argument("--first", type=int, default=0, help="each target's first seed")
    parser.add_argument("--thorough", type=int, default=1, help="follow so many times as often")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(unknown)}")
    chosen = {name: TARGETS[name] for name in arguments.targets or TARGETS}
    shares, totals = sum(kind.share for kind in chosen.values()), Counter()
    print(f"{'target':10}", *(f"{column:>9}" for column in _COLUMNS), "  CPU s")
    with tempfile.TemporaryDirectory(prefix="regwise-fuzz-") as scratch:
        os.environ["REGWISE_CACHE"] = f"{scratch}/cache"  # nothing built here is wanted again
        for name, kind in chosen.items():
            started, kinds_seen = time.process_time(), set()
            count = -(-arguments.inputs * kind.share // shares)
            seeds = range(arguments.first, arguments.first + count)
            counts = Counter(inputs=count)
            for trial in run_trials(kind(Path(scratch, name)), seeds, arguments.thorough):
                counts.update(trial.counted_as)
                if trial.fault and trial.fault.kind not in kinds_seen:
                    kinds_seen.add(trial.fault.kind)
                    replay = (
                        f"{name} --first {trial.seed} --inputs 1 --thorough {arguments.thorough}"
                    )
                    print(f"\n{trial.fault.traceback}replay: python -m benchmarks.fuzz {replay}\n")
                    if count == 1:
                        print(trial.fault.mutant)
            _print_row(name, counts, time.process_time() - started)
            totals += counts
    _print_row("all", totals, time.process_time())
    own, tools = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(
        f"peak memory {own.ru_maxrss >> 10} MB; tools {tools.ru_utime + tools.ru_stime:.0f} CPU s"
    )
    return 1 if totals["faults"] else 0


def _print_row(name: str, counts: Counter[str], seconds: float) -> None:
    figures = (f"{counts[column]:9,}" for column in _COLUMNS)
    print(f"{name:10}", *figures, f"{seconds:7.0f}", flush=True)


if __name__ == "__main__":
    sys.exit(main())
