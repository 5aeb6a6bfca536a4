"""Tune a list of programs that are already built, and sum up the gains.

    python -m benchmarks.tuning LIST [--json FILE]

Each line of LIST is a folder, then the command to run in it, quoted as in a shell. With no command,
the recording that is already in the folder is tuned.
"""

import argparse
import contextlib
import shlex
import statistics
from pathlib import Path

import msgspec

import regwise
from regwise.model.verdict import Tuning, Verdict
from regwise.render.tuning import describe_plan

HEAVY_REGISTERS = 128


def tune_in(folder: Path, command: list[str]) -> Tuning:
    with contextlib.chdir(folder):
        return regwise.tune(command or "regwise-recording", quiet=True)


def speedup(verdict: Verdict) -> float:
    return verdict.speedup.value if verdict.speedup else 1.0


def row(program: str, verdict: Verdict) -> str:
    registers = " → ".join(str(b.registers) for b in (verdict.before, verdict.after) if b)
    result = describe_plan(verdict.plan) if verdict.plan else f"{verdict.result}: {verdict.reason}"
    figures = (
        f"{verdict.share:4.0%} {registers:>9} {speedup(verdict):6.3f} {verdict.seconds:5.1f} s"
    )
    return f"{program[:14]:14} {verdict.demangled[:32]:32} {figures}  {result}"


def summary(label: str, verdicts: list[Verdict]) -> str:
    if not verdicts:
        return f"{label}: none"
    gains, seconds = list(map(speedup, verdicts)), [verdict.seconds for verdict in verdicts]
    return (
        f"{label}: {len(gains)}; geometric mean {statistics.geometric_mean(gains):.3f}, "
        f"median {statistics.median(gains):.3f}, least {min(gains):.3f}; "
        f"{statistics.mean(seconds):.1f} s a kernel, at most {max(seconds):.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path)
    parser.add_argument("--json", type=Path, help="also write every verdict here")
    arguments = parser.parse_args()
    lines = [shlex.split(line, comments=True) for line in arguments.list.read_text().splitlines()]
    programs = [(arguments.list.parent / words[0], words[1:]) for words in lines if words]
    tunings: dict[str, Tuning] = {}
    for folder, command in programs:
        try:
            tuning = tunings[folder.name] = tune_in(folder, command)
        except regwise.RegwiseError as error:
            print(f"{folder.name}: {error}", flush=True)
            continue
        print(*(row(folder.name, verdict) for verdict in tuning.kernels), sep="\n", flush=True)
        if arguments.json:
            arguments.json.write_bytes(msgspec.json.encode(tunings))
    searched = [[v for v in tuning.kernels if v.before] for tuning in tunings.values()]
    verdicts = [verdict for program in searched for verdict in program]
    heavy = [v for v in verdicts if v.before and v.before.registers >= HEAVY_REGISTERS]
    print(f"programs tuned: {sum(map(bool, searched))} of {len(programs)}")
    print(summary("kernels tuned", verdicts))
    print(summary(f"with {HEAVY_REGISTERS} registers or more", heavy))


if __name__ == "__main__":
    main()
