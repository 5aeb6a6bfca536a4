"""Measuring a family of inputs, each workload in a process of its own."""

import gc
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from benchmarks.scaling.workloads import FAMILIES, Family

Result = TypeVar("Result")

_GROWTH, _ALLOWED = 10, 12
_SLACK_MEGABYTES = 1
_ATTEMPTS = 4
_CONTROL = "control"
_PRELOADED = [
    "benchmarks.scaling.workloads",
    "regwise.analysis.survey",
    "regwise.cli.main",
    "regwise.naming.twin.comparison",
    "regwise.render.console",
]
ALL_FAMILIES = {
    **FAMILIES,
    _CONTROL: Family(
        lambda parts, folder: (folder / "parts").write_bytes(bytes(parts)),
        200,
        {"all pairs": lambda folder: list(combinations((folder / "parts").read_bytes(), 2))},
    ),
}


class Costs(NamedTuple):
    """Of 1, of 1 + n and of 1 + 10 n parts."""

    least: float
    small: float
    large: float

    def growth(self, slack: float = 0) -> float:
        return (self.large - self.least) / max(self.small - self.least + slack, 1e-3)


class Row(NamedTuple):
    seconds: Costs
    megabytes: Costs

    @property
    def growths(self) -> tuple[float, float]:
        return self.seconds.growth(), self.megabytes.growth(_SLACK_MEGABYTES)

    def __str__(self) -> str:
        return "  ".join(
            f"{costs.small - costs.least:7.2f} {costs.large - costs.least:7.2f} {growth:6.1f}"
            for costs, growth in zip(self, self.growths, strict=True)
        )


def _mean(rows: list[Row]) -> Row:
    """The least would favour the small input, which is likelier to run undisturbed."""
    seconds, megabytes = np.mean(rows, axis=0).tolist()
    return Row(Costs(*seconds), Costs(*megabytes))


def _fill(family: str, parts: int, folder: Path) -> None:
    folder.mkdir()
    _use_cache_of(folder)
    ALL_FAMILIES[family].fill(parts, folder)


def _measure(family: str, workload: str, folders: list[Path]) -> Row:
    work = ALL_FAMILIES[family].workloads[workload]
    gc.set_threshold(200_000)  # as the commands and their workers do
    _use_cache_of(folders[0])
    work(folders[0])
    gc.freeze()
    seconds, megabytes = [], []
    for folder in folders:
        _use_cache_of(folder)
        gc.collect()
        started = time.process_time()
        work(folder)
        seconds.append(time.process_time() - started)
        megabytes.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    return Row(Costs(*seconds), Costs(*megabytes))


def _use_cache_of(folder: Path) -> None:
    """Each input has its own, so that a workload which forgets entries forgets only its input's."""
    os.environ["REGWISE_CACHE"] = str(folder / "cache")


def _settle_in(home: Path) -> None:
    os.chdir(home)
    output = os.open(home / "output", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())


def _in_fresh_process(home: Path, work: Callable[..., Result], *arguments: object) -> Result:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    with ProcessPoolExecutor(1, context, _settle_in, (home,)) as process:
        try:
            return process.submit(work, *arguments).result()
        except Exception as error:
            error.add_note(f"Its output ended with:\n{(home / 'output').read_text()[-2000:]}")
            raise


def judge(family: str, workloads: list[str], scale: float) -> bool:
    """Prints a row for each workload."""
    step = max(round(scale * ALL_FAMILIES[family].parts), 1)
    sizes, passed = (1, 1 + step, 1 + _GROWTH * step), True
    with tempfile.TemporaryDirectory(prefix="regwise-") as name:
        home = Path(name)
        folders = [home / str(parts) for parts in sizes]
        for parts, folder in zip(sizes, folders, strict=True):
            _in_fresh_process(home, _fill, family, parts, folder)
        for workload in workloads:
            rows: list[Row] = []
            for _ in range(_ATTEMPTS):
                rows.append(_in_fresh_process(home, _measure, family, workload, folders))
                row = _mean(rows)
                if max(row.growths) <= _ALLOWED:
                    break
            is_over = [growth > _ALLOWED for growth in row.growths]
            is_right = all(is_over) if family == _CONTROL else not any(is_over)
            verdict = "" if is_right else "  WRONG"
            print(f"{family:15} {step:4} {workload:15} {row}{verdict}", flush=True)
            passed &= is_right
    return passed
