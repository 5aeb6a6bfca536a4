"""Tune a list of programs that are already built, and sum up the gains.

    python -m benchmarks.tuning LIST [--json FILE] [--budget SECONDS]

Each line of LIST is a folder, then the command to run in it, quoted as in a shell. With no command,
the recording that is already in the folder is tuned. `-k PATTERN` after the folder chooses kernels.
A line `[NAME]` starts a set of programs that is summed up apart.

Every column is a speed-up over nvcc's default, from the final timing, in which all are interleaved.
`smem` is NVIDIA's shared spilling at its best step, gain or not. The others are what a user would
have: a gain that `tune` would not believe counts as 1.
"""

import argparse
import contextlib
import shlex
import statistics
from collections.abc import Iterator
from pathlib import Path

import msgspec

import regwise
from regwise.model.verdict import Rivals, Tuning, Verdict
from regwise.render.words.tuning import describe_plan

HEAVY_REGISTERS = 128
COLUMNS = ("smem", "stock", "exact", "assumed")


def read_list(path: Path) -> Iterator[tuple[str, Path, str | None, list[str]]]:
    group = "all"
    for line in path.read_text().splitlines():
        match shlex.split(line, comments=True):
            case [name] if name.startswith("["):
                group = name.strip("[]")
            case [folder, "-k", pattern, *command]:
                yield group, path.parent / folder, pattern, command
            case [folder, *command]:
                yield group, path.parent / folder, None, command


def speedups(verdict: Verdict) -> dict[str, float]:
    rivals = verdict.rivals or Rivals()
    exact = verdict.speedup.value if verdict.speedup else 1.0
    return {
        "smem": rivals.shared_spilling or 1.0,
        # The stock column gets the benefit of every doubt, but where no plan was believed.
        "stock": max(rivals.stock or 1.0, 1.0) if verdict.speedup else 1.0,
        "exact": exact,
        "assumed": max([exact, *(promise.speedup for promise in verdict.assumptions)]),
    }


def row(program: str, verdict: Verdict) -> str:
    before = verdict.before
    registers = "→".join(str(b.registers) for b in (before, verdict.after) if b)
    result = describe_plan(verdict.plan) if verdict.plan else f"{verdict.result}: {verdict.reason}"
    default = f"{before.microseconds:8.1f} µs {before.spill_bytes or 0:5} B" if before else ""
    columns = " ".join(f"{value:5.3f}" for value in speedups(verdict).values())
    figures = (
        f"{registers:>7} {default:19} {columns} {len(verdict.trials):3} {verdict.seconds:4.1f} s"
    )
    return f"{program[:10]:10} {verdict.demangled[:26]:26} {figures} {result}"


def summary(label: str, verdicts: list[Verdict]) -> str:
    if not verdicts:
        return f"{label}: none"
    table = [speedups(verdict) for verdict in verdicts]
    columns = {name: [each[name] for each in table] for name in COLUMNS}
    columns["exact/stock"] = [each["exact"] / each["stock"] for each in table]
    figures = (
        f"{name} {statistics.geometric_mean(values):.3f} ({statistics.median(values):.3f})"
        for name, values in columns.items()
    )
    slowest = max(verdict.seconds for verdict in verdicts)
    return f"{label}, {len(verdicts)}: {', '.join(figures)}; at most {slowest:.1f} s"


def print_summaries(group: str, verdicts: list[Verdict]) -> None:
    tuned = [verdict for verdict in verdicts if verdict.before]
    print(f"[{group}] geometric mean (median); {len(verdicts) - len(tuned)} not tuned")
    print(summary("  all", tuned))
    heavy = [verdict for verdict in tuned if verdict.before.registers >= HEAVY_REGISTERS]
    print(summary(f"  {HEAVY_REGISTERS} registers or more", heavy))
    print(summary("  spill by default", [v for v in tuned if v.before.spill_bytes]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path)
    parser.add_argument("--json", type=Path, help="also write every verdict here")
    parser.add_argument("--budget", type=float, help="seconds a kernel, if not the default")
    arguments = parser.parse_args()
    options = {"budget": arguments.budget} if arguments.budget else {}
    tunings: dict[str, dict[str, list[Tuning]]] = {}
    groups: dict[str, list[Verdict]] = {}
    print(f"{'':37} registers, default, spills; {', '.join(COLUMNS)}; variants")
    for group, folder, pattern, command in read_list(arguments.list):
        try:
            with contextlib.chdir(folder):
                target = command or "regwise-recording"
                tuning = regwise.tune(target, kernel=pattern, quiet=True, **options)
        except regwise.RegwiseError as error:
            print(f"{folder.name}: {error}", flush=True)
            continue
        print(*(row(folder.name, verdict) for verdict in tuning.kernels), sep="\n", flush=True)
        groups.setdefault(group, []).extend(tuning.kernels)
        tunings.setdefault(group, {}).setdefault(folder.name, []).append(tuning)
        if arguments.json:
            arguments.json.write_bytes(msgspec.json.encode(tunings))
    for group, verdicts in groups.items():
        print_summaries(group, verdicts)


if __name__ == "__main__":
    main()
