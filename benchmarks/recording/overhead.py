"""A program's own time with and without the recorder."""

import contextlib
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.recording.runs import Command, Run, Runner
from benchmarks.tuning import read_list

MOST_ADDED = 0.10
WORKLOADS = {
    "long": (100, "long kernels"),
    "medium": (2_000, "medium kernels"),
    "short": (15_000, "short kernels"),
    "empty": (60_000, "kernels that do next to nothing"),
    "kernels": (4_000, "200 different kernels"),
    "shapes": (15_000, "a new grid at every launch"),
    "graph": (15_000, "short kernels in a graph"),
    "malloc": (5_000, "cudaMalloc and cudaFree around each"),
    "pool": (8_000, "cudaMallocAsync around each"),
}


def of_workloads(runner: Runner, program: Path, rounds: int) -> Iterator[str]:
    """Prints a table, and yields what misses the aim."""
    command = [program, *(f"{name}={launches}" for name, (launches, _) in WORKLOADS.items())]
    runs = _interleaved(runner, command, rounds)
    print(f"{'µs a launch':38} {'alone':>8} {'CUPTI adds':>18} {'recording adds':>18} snapshots")
    for name, (launches, title) in WORKLOADS.items():
        alone, floor, recorded, whole = _medians(runs, lambda run, name=name: _parts(run)[name])
        scale = 1e6 / launches
        added = " ".join(_added(seconds, alone, scale) for seconds in (floor, recorded))
        print(f"{title:38} {alone * scale:8.2f} {added} {whole - recorded:+7.2f} s", flush=True)
        yield from _missed(title, alone, floor, recorded)
    alone, floor, recorded, _ = _medians(runs, lambda run: run.seconds - sum(_parts(run).values()))
    print(
        f"starting and ending take {alone:.2f} s; "
        f"CUPTI adds {floor - alone:.2f} s and recording {recorded - alone:.2f} s\n"
    )


def of_programs(runner: Runner, listing: Path, rounds: int) -> Iterator[str]:
    """Whole processes, starting and ending included."""
    print(f"{'seconds':38} {'alone':>8} {'CUPTI adds':>18} {'recording adds':>18} snapshots")
    for _, folder, _, command in read_list(listing.resolve()):
        with contextlib.chdir(folder):
            runs = _interleaved(runner, command, rounds)
        alone, floor, recorded, whole = _medians(runs, lambda run: run.seconds)
        added = " ".join(_added(seconds, alone, 1) for seconds in (floor, recorded))
        print(f"{folder.name:38} {alone:8.2f} {added} {whole - recorded:+7.2f} s", flush=True)
        yield from _missed(folder.name, alone, floor, recorded)
    print()


def _interleaved(runner: Runner, command: Command, rounds: int) -> list[list[Run]]:
    """The runs alone, under CUPTI alone, recorded, and (once) recorded with snapshots."""
    ways = (runner.plain, runner.under_cupti, runner.recorded)
    runs: list[list[Run]] = [[] for _ in ways]
    for turn in range(rounds):
        for index in range(turn, turn + len(ways)):
            runs[index % len(ways)].append(ways[index % len(ways)](command))
    return [*runs, [runner.with_snapshots(command)]]


def _missed(title: str, alone: float, floor: float, recorded: float) -> Iterator[str]:
    if recorded > alone * (1 + MOST_ADDED):
        yield (
            f"{title}: recording adds {recorded / alone - 1:.0%}, "
            f"and CUPTI alone {floor / alone - 1:.0%}"
        )


def _parts(run: Run) -> dict[str, float]:
    return {name: float(seconds) for name, seconds in map(str.split, run.output.splitlines())}


def _medians(runs: list[list[Run]], figure: Callable[[Run], float]) -> list[float]:
    return [statistics.median(map(figure, alike)) for alike in runs]


def _added(seconds: float, alone: float, scale: float) -> str:
    return f"{(seconds - alone) * scale:+9.2f} ({seconds / alone - 1:+6.1%})"
