"""What whole commands cost, side by side.

Each run has its output in a file. Memory is the peak resident size, mapped files included, added up
over the processes that run at once, so pages that they share count more than once.
"""

import contextlib
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

_POLL_SECONDS = 0.03

Command = Sequence[str | Path]
REGWISE = sys.executable, "-m", "regwise"


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def side_by_side(
    commands: Mapping[str, Command], folder: Path, runs: int, *, warm: bool = False
) -> dict[str, Cost]:
    """The medians, as the commands take turns. Each one's output is left in `folder`, by its name.

    Unless it is `warm`, a run finds nothing in the cache but the versions of the tools.
    """
    rounds = [
        [_measure(command, folder / name, warm) for name, command in commands.items()]
        for _ in range(runs)
    ]
    return {
        name: Cost(*map(statistics.median, zip(*own, strict=True)))
        for name, own in zip(commands, zip(*rounds, strict=True), strict=True)
    }


def print_costs(costs: Mapping[str, Cost]) -> None:
    print(f"  {'':18} {'wall s':>7} {'CPU s':>7} {'MB':>7}")
    for name, (wall, cpu, megabytes) in costs.items():
        print(f"  {name:18} {wall:7.2f} {cpu:7.2f} {megabytes:7,.0f}", flush=True)


def meets(figure: str, target: str, is_met: bool) -> bool:
    print(f"  {figure} (target: {target}){'' if is_met else '   MISSED'}", flush=True)
    return is_met


def _measure(command: Command, output: Path, warm: bool) -> Cost:
    cache = output.with_name("cache")
    if not warm:
        for kind in cache.glob("*/"):
            if kind.name != "probe":
                shutil.rmtree(kind)
    peaks, has_ended = [0], threading.Event()

    def watch(pid: int) -> None:
        while not has_ended.wait(_POLL_SECONDS):
            peaks.append(sum(_peak_bytes(Path(f"/proc/{pid}"))))

    with output.open("wb") as file:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=file, env=os.environ | {"REGWISE_CACHE": cache})
    watcher = threading.Thread(target=watch, args=[process.pid])
    watcher.start()
    _, status, used = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    has_ended.set()
    watcher.join()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    # This catches a peak after the last look, but it starts from this process's own.
    if used.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        peaks.append(used.ru_maxrss * 1024)
    return Cost(wall, used.ru_utime + used.ru_stime, max(peaks) / 1e6)


def _peak_bytes(process: Path, parents_use: str = "") -> Iterator[int]:
    """Its own, then its descendants'. One that has yet to start its program has its parent's."""
    with contextlib.suppress(OSError):
        use = (process / "statm").read_text()
        peak = re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())
        if peak and use != parents_use:
            yield int(peak[1]) * 1024
        for thread in (process / "task").iterdir():
            for child in (thread / "children").read_text().split():
                yield from _peak_bytes(Path("/proc", child), use)
