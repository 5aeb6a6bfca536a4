"""What ten times the memory or the launches costs `record`, and the replay in `tune`."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.recording.runs import Runner

MOST_GROWTH = 12
CASES = (
    ("large", 192, "first_row", "MiB in 64 MiB pieces"),
    ("small", 128, "first_row", "MiB in 256 KiB pieces"),
    ("empty", 40_000, "advance*", "launches"),
    ("shapes", 4_000, "first_row", "shapes"),
)
FIGURES = ("record, s", "its peak, MB", "replay, s", "its peak, MB")


def of_recordings(runner: Runner, program: Path) -> Iterator[str]:
    """Prints a table, and yields what misses the aim."""
    print(f"{'':34}", *(f"{name:>22}" for name in FIGURES))
    for name, size, kernel, unit in CASES:
        few, many = (_costs(runner, [program, f"{name}={n}"], kernel) for n in (size, 10 * size))
        title, pairs = f"{size:,} and {10 * size:,} {unit}", list(zip(few, many, strict=True))
        print(f"{title:34}", *(f"{a:6.1f} {b:6.1f} ({b / a:4.1f}×) " for a, b in pairs), flush=True)
        for figure, (before, after) in zip(FIGURES, pairs, strict=True):
            if after > MOST_GROWTH * before:
                yield f"from {title}, {figure} grows {after / before:.1f} times"
    print()


def _costs(runner: Runner, command: list[str | Path], kernel: str) -> list[float]:
    """The time of `record` is what the whole command takes more than the program alone."""
    python, folder = [sys.executable, "-m"], runner.scratch / command[1]
    alone = runner.plain(command)
    record = runner.plain(
        [*python, "regwise", "record", "--json", "-k", kernel, "-o", folder, "--", *command]
    )
    replay = runner.plain([*python, "benchmarks.recording.replay", folder])
    shutil.rmtree(folder)
    seconds = record.seconds - alone.seconds
    return [seconds, record.peak_bytes / 1e6, replay.seconds, replay.peak_bytes / 1e6]
