"""`apply`: plans as a patch to the user's source, offered only once it is known to be as fast.

Attributes in source change the PTX as well as its assembly, so the patched source is compiled. If
its machine code is not the code that was timed, it is verified and timed again on the recording.
"""

import functools
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from regwise.build.variants import Variant
from regwise.delivery.attributes import Edit, edited, edits_for
from regwise.delivery.diffs import unified_diff
from regwise.delivery.loaded_code import tune_loaded_code
from regwise.delivery.units import Definition, Unit, compile_patched, compile_unit
from regwise.inputs.build_flags import ways_to_compile
from regwise.inputs.selection import select
from regwise.inputs.source_tree import find_sources
from regwise.model.errors import RegwiseError
from regwise.model.patch import KernelPatch, Patch
from regwise.model.plan import Choice, Plan, TunedKernel
from regwise.ptx.fingerprint import stable_name
from regwise.ptx.syntax import Function
from regwise.rewrite.settings import has_settings, source_can_express
from regwise.storage.atomic import write_together
from regwise.storage.plans import read_plans
from regwise.toolchain.abridging import abridge
from regwise.toolchain.compile_commands import DatabaseChoice
from regwise.toolchain.demangle import bare_name, short_name

_USE_LAUNCHER = "; regwise-launch can apply its plan"
_ONLY_BY_LAUNCHER = "its plan rewrites the PTX, which reaches a build only through regwise-launch"


class _Site(NamedTuple):
    """A planned kernel in a unit whose build is the one that was tuned."""

    tuned: TunedKernel
    choice: Choice
    unit: Unit
    kernel: Function


def apply(
    sources: Sequence[str | os.PathLike[str]] = (),
    *,
    flags: Sequence[str] = (),
    compile_commands: str | os.PathLike[str] | bool = True,
    plan: str | os.PathLike[str] = "regwise.toml",
    kernel: str | None = None,
    write: bool = False,
) -> Patch:
    """The patch for the plans that source can express. It is made to the files only with `write`.

    `sources` are the files that the build compiles, with `flags` and `compile_commands` as for
    `explain`. Without any, they are looked for under the plan's folder. For kernels that the
    program loads as PTX, the tuned module is written beside the plan instead.
    """
    plan_file = Path(plan)
    plans = read_plans(plan_file)
    names = select(kernel, [tuned.name for tuned in plans], str(plan_file))
    plans = tuple(tuned for tuned in plans if tuned.name in names)
    if not plans:
        raise RegwiseError(
            f"{plan_file} holds no plan", help="`regwise tune` and `regwise fit` add them"
        )
    folder = plan_file.parent
    loaded = tune_loaded_code(plans, folder)
    compiled = [tuned for tuned in plans if tuned not in loaded.changes]
    given = [Path(source) for source in sources]
    # A framework's kernel is in a header that every file of the build includes.
    sought = [tuned for tuned in compiled if not _is_only_rewrites(tuned)]
    units = _compile_all(given, flags, compile_commands, sought, folder) if sought else []
    patcher = _Patcher(compiled, units, folder)
    files = patcher.proven_files()
    diff = b"".join(
        unified_diff(os.path.relpath(path), path.read_bytes(), content)
        for path, content in sorted(files.items())
    )
    if write:
        write_together(files | loaded.files)
    return Patch(
        diff=diff.decode(errors="surrogateescape"),
        written=write and bool(files or loaded.files),
        kernels=tuple(map((patcher.changes | loaded.changes).__getitem__, plans)),
        modules=tuple(map(os.path.relpath, loaded.files)),
    )


def _is_only_rewrites(tuned: TunedKernel) -> bool:
    return all(choice.settings.passes for choice in tuned.choices)


def _compile_all(
    given: list[Path],
    flags: Sequence[str],
    choice: DatabaseChoice,
    plans: Sequence[TunedKernel],
    folder: Path,
) -> list[Unit]:
    """A file that was only found may not be a unit at all, but a part that others include."""
    sources = given or find_sources(folder, {bare_name(tuned.name) for tuned in plans})
    ways = ways_to_compile(sources, flags, choice, were_named=bool(given))
    if not ways:
        raise RegwiseError(
            f"no .cu file under {folder.resolve()} holds the planned kernels",
            help="name the files that your build compiles: `regwise apply FILE... -- FLAGS`",
        )
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as executor:
        arches = dict.fromkeys(tuned.arch for tuned in plans)
        jobs = [executor.submit(compile_unit, *way, arch) for way in ways for arch in arches]
    units = [job.result() for job in jobs if not job.exception()]
    failure = next(filter(None, (job.exception() for job in jobs)), None)
    found = {stable_name(kernel.name) for unit in units for kernel in unit.module.kernels}
    if failure and (given or any(tuned.name not in found for tuned in plans)):
        raise failure
    return units


class _Patcher:
    def __init__(self, plans: Sequence[TunedKernel], units: list[Unit], folder: Path) -> None:
        self._units = units
        self._retime = functools.cache(functools.partial(_retime, folder))
        self.changes: dict[TunedKernel, KernelPatch] = {}
        self._sites: dict[Definition, list[_Site]] = defaultdict(list)
        for tuned in plans:
            self._locate(tuned)

    def proven_files(self) -> dict[Path, bytes]:
        """The new contents. When an edit is withdrawn, those that remain are proved again."""
        edits = {place: found for place in self._sites if (found := self._edits(place))}
        while True:
            by_file: dict[Path, list[Edit]] = defaultdict(list)
            for place, own in edits.items():
                by_file[place.file] += own
            files = {path: edited(path.read_bytes(), own) for path, own in by_file.items()}
            refuted = dict(self._refutations(list(edits), files))
            if not refuted:
                return files
            for place, reason in refuted.items():
                self._refuse(place, reason)
                del edits[place]

    def _locate(self, tuned: TunedKernel) -> None:
        if _is_only_rewrites(tuned):
            self._report(tuned, _ONLY_BY_LAUNCHER)
            return
        reason = "none of the compiled files has it; name the one that does"
        for unit in (unit for unit in self._units if unit.recipe.arch == tuned.arch):
            for kernel in (k for k in unit.module.kernels if stable_name(k.name) == tuned.name):
                usable = [c for c in tuned.choices if source_can_express(kernel, c.settings)]
                if any(has_settings(kernel, choice.settings) for choice in tuned.choices):
                    reason = "its source already has these settings"
                elif difference := unit.builder(kernel).key.difference(tuned):
                    reason = f"{difference}; give your build's flags after `--`, or tune again"
                elif usable and (place := unit.definition(kernel)):
                    self._sites[place].append(_Site(tuned, usable[0], unit, kernel))
                elif usable:
                    reason = f"its definition is in no file that was compiled{_USE_LAUNCHER}"
                elif tuned.best.settings.passes:
                    reason = _ONLY_BY_LAUNCHER
                else:
                    reason = f"source cannot express its settings{_USE_LAUNCHER}"
        self._report(tuned, reason)

    def _edits(self, place: Definition) -> list[Edit]:
        sites = self._sites[place]
        tuned, choice, _, kernel = sites[0]
        covered = {site.kernel for site in sites if site.choice.settings == choice.settings}
        uncovered = [
            abridge(short_name(other.name))
            for unit in self._units
            for other in unit.module.kernels
            if bare_name(other.name) == bare_name(kernel.name)
            and unit.definition(other) == place
            and other not in covered
        ]
        if uncovered:
            self._refuse(
                place, f"a patch would also change {uncovered[0]}, which has not this plan"
            )
            return []
        threads = math.prod(kernel.directive("maxntid") or (0,))
        source = place.file.read_bytes()
        edits = edits_for(source, place.line, bare_name(tuned.name), choice.settings, threads)
        if not edits:
            self._refuse(place, f"a macro hides its definition at {place.file.name}:{place.line}")
        return edits

    def _refutations(
        self, places: list[Definition], files: dict[Path, bytes]
    ) -> Iterator[tuple[Definition, str]]:
        for unit in self._units:
            sites = [(p, site) for p in places for site in self._sites[p] if site.unit is unit]
            if not sites:
                continue
            try:
                patched = compile_patched(unit, files)
                after = {stable_name(k.name): patched.builder(k) for k in patched.module.kernels}
                variants = [after[site.tuned.name].build(Plan()) for _, site in sites]
                planned = {site.kernel.name for _, site in sites}
                for other in (k for k in unit.module.kernels if k.name not in planned):
                    old, new = unit.builder(other), after[stable_name(other.name)]
                    if old.key != new.key and old.build(Plan()).code != new.build(Plan()).code:
                        raise RegwiseError(
                            f"it would also change {abridge(short_name(other.name))}"
                        )
            except RegwiseError as error:
                words = " ".join(filter(None, (error.message, error.detail)))
                yield from ((place, f"the patch is of no use: {words}") for place, _ in sites)
                continue
            for (place, site), variant in zip(sites, variants, strict=True):
                if reason := self._vouch(place, site, variant):
                    yield place, reason

    def _vouch(self, place: Definition, site: _Site, variant: Variant) -> str | None:
        if variant.code == site.choice.code:
            speedup = site.choice.speedup
            reason = f"it compiles to the machine code that was {'timed' if speedup else 'chosen'}"
        elif site.choice.speedup is None:
            return "patched, it compiles to other machine code than `regwise fit` chose"
        elif isinstance(timed := self._retime(site.tuned, variant), str):
            return f"patched, it compiles to other machine code, with no proof of gain: {timed}"
        else:
            speedup, reason = timed, "it compiles to other machine code, verified and timed again"
        if (best := site.tuned.best).settings.passes:
            gain = f", at {best.speedup:.2f}×," if best.speedup else ""
            reason += f"; its best plan{gain} is a rewrite, which only regwise-launch can apply "
            reason += "and only to the source as it was"
        self._report(site.tuned, reason, os.path.relpath(place.file), speedup)
        return None

    def _refuse(self, place: Definition, reason: str) -> None:
        for site in self._sites[place]:
            self._report(site.tuned, reason + _USE_LAUNCHER)

    def _report(
        self, tuned: TunedKernel, reason: str, file: str | None = None, speedup: float | None = None
    ) -> None:
        self.changes[tuned] = KernelPatch(
            name=tuned.name,
            demangled=short_name(tuned.name),
            patched=file is not None,
            file=file,
            speedup=speedup,
            reason=reason,
        )


def _retime(folder: Path, tuned: TunedKernel, variant: Variant) -> float | str:
    from regwise.tuning.retime import retime

    if tuned.recording is None:
        return "its plan names no recording"
    return retime(folder / tuned.recording, tuned, variant)
