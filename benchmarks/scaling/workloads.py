"""What is measured: each command as a user runs it, and the rewrites as a search builds them."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.scaling.shapes import KERNEL_PREFIX, SHAPES, kernels
from regwise import scan
from regwise.__main__ import main
from regwise.analysis.explain import study
from regwise.build.variants import Builder
from regwise.checker.claim import UnprovenError
from regwise.fitting.placement import read_spills
from regwise.model import passes
from regwise.model.errors import PlanError
from regwise.model.plan import Plan
from regwise.render.scan_data import print_scan_json
from regwise.search.estimate import estimate
from regwise.search.proposals.pressure import plans_for
from regwise.storage.cache import cache_directory
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import assemble

_ARCH = "sm_90"
_FLAGS = ("-lineinfo",)
_THREADS = 1024
_PARKING = passes.Park(pressure=20, shared_bytes=32 * 1024, overflow=True)
_OTHER_PASSES = (
    passes.Recompute(pressure=4),
    passes.Reload(pressure=4),
    passes.Share(),
    passes.Divide(),
    passes.Coalesce(),
    passes.Widen(),
    passes.Prefetch(),
    passes.Outline(parts=2),
    passes.Pin(registers=16),
    passes.Tabulate(),
)

Workload = Callable[[Path], None]
"""It gets a folder that its family has filled."""


class Family(NamedTuple):
    """Inputs that grow in one way, and what is run on them."""

    fill: Callable[[int, Path], None]
    parts: int
    """Of the smaller input."""
    workloads: dict[str, Workload]


def _compile(source: Callable[[int], str], parts: int, folder: Path) -> None:
    (folder / "k.cu").write_text(source(parts))
    compiled = compile_to_ptx(folder / "k.cu", _FLAGS, _ARCH)
    (folder / "k.ptx").write_text(compiled.ptx)
    (folder / "k.cubin").write_bytes(assemble(compiled.ptx, compiled.recipe).cubin)


def _two_builds(files: int, kernels_each: int, folder: Path) -> None:
    """Copies of one cubin under other names. A third of the new build's kernels are renamed."""
    _compile(kernels, kernels_each, folder)
    cubin = (folder / "k.cubin").read_bytes()
    for build in ("old", "new"):
        (folder / build).mkdir()
        for number in range(files):
            is_renamed = build == "new" and number % 3 == 1
            prefix = f"{KERNEL_PREFIX[:-6]}{is_renamed:d}{number:05}"
            copy = cubin.replace(KERNEL_PREFIX.encode(), prefix.encode())
            (folder / build / f"{number}.cubin").write_bytes(copy)


def _forget(kind: str) -> None:
    """The cache may spare us NVIDIA's tools, but none of our own work."""
    shutil.rmtree(cache_directory() / kind, ignore_errors=True)


def _regwise(*words: str | Path) -> None:
    _forget("report")
    sys.argv = ["regwise", *map(str, words)]
    try:
        main()
    except SystemExit as ended:
        if ended.code:
            raise RuntimeError(f"{sys.argv} ended with status {ended.code}") from None


def _on_source(command: str, folder: Path, *options: str | Path) -> None:
    _regwise(command, folder / "k.cu", "--arch", _ARCH, "-p", "none", *options, "--", *_FLAGS)


def _explain_source(folder: Path) -> None:
    """The other commands find the names in the cache, and so show more of their own growth."""
    _forget("names")
    _on_source("explain", folder, "--json")


def _builder(folder: Path) -> Builder:
    first = study(folder / "k.ptx", flags=_FLAGS)[0]
    assert first.module
    assert first.kernel.recipe
    return Builder(first.module, first.kernel.name, first.kernel.recipe)


def _fit(folder: Path) -> None:
    """The steps of `fit` for one plan, since how many it builds depends on the clock."""
    _forget("fusions")
    builder = _builder(folder)
    plans_for(builder, registers=24, threads=_THREADS, blocks=1, dynamic_shared_bytes=0)
    variant = builder.build(Plan(max_threads=_THREADS, passes=_those_that_apply(builder, _PARKING)))
    estimate(variant)
    read_spills(builder, variant)


def _those_that_apply(builder: Builder, *offered: passes.Pass) -> tuple[passes.Pass, ...]:
    """Each is run alone, and proved."""
    found = []
    for settings in offered:
        try:
            builder.rewritten(Plan(max_threads=_THREADS, passes=(settings,)))
        except UnprovenError:
            raise
        except PlanError:
            continue
        found.append(settings)
    return tuple(found)


def _other_passes(folder: Path) -> None:
    _those_that_apply(_builder(folder), *_OTHER_PASSES)


def _check(folder: Path) -> None:
    baseline = "--baseline", folder / "baseline.json"
    baseline[1].unlink(missing_ok=True)
    _regwise("check", folder / "old", *baseline, "--update-baseline")
    _regwise("check", folder / "new", *baseline)


_ON_A_MODULE: dict[str, Workload] = {
    "explain source": _explain_source,
    "explain PTX": lambda folder: _regwise("explain", folder / "k.ptx", "--json", "--", *_FLAGS),
    "explain cubin": lambda folder: _regwise("explain", folder / "k.cubin", "--json"),
    "show": lambda folder: _on_source("show", folder, "-k", "*"),
}
_ON_A_KERNEL: dict[str, Workload] = {
    **_ON_A_MODULE,
    "--html": lambda folder: _on_source(
        "explain", folder, "--variables", "--html", folder / "k.html"
    ),
    "fit": _fit,
    "other passes": _other_passes,
}
_ON_BUILDS: dict[str, Workload] = {
    # On threads, since the command would do its work in other processes.
    "scan": lambda folder: print_scan_json(scan(folder / "old"), None),
    "diff": lambda folder: _regwise("diff", folder / "old", folder / "new"),
    "check": _check,
}

FAMILIES = {
    **{
        name: Family(partial(_compile, shape.source), shape.parts, _ON_A_KERNEL)
        for name, shape in SHAPES.items()
    },
    "kernels": Family(partial(_compile, kernels), 15, _ON_A_MODULE),
    "kernels a file": Family(lambda parts, folder: _two_builds(100, parts, folder), 15, _ON_BUILDS),
    "files": Family(lambda parts, folder: _two_builds(parts, 10, folder), 150, _ON_BUILDS),
}
