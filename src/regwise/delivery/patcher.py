"""Edits to source, each kept only if the patched source gives code that is known to be as fast.

Attributes in source change the PTX as well as its assembly, so the patched source is compiled. If
its machine code is not the code that was timed, it is verified and timed again on the recording.
"""

import functools
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from regwise.build.variants import Variant
from regwise.delivery.attributes import Edit, edited, edits_for
from regwise.delivery.units import Definition, Unit, compile_patched
from regwise.model.errors import RegwiseError
from regwise.model.patch import KernelPatch
from regwise.model.plan import Choice, Plan, TunedKernel
from regwise.ptx.fingerprint import stable_name
from regwise.ptx.syntax import Function
from regwise.rewrite.settings import has_settings, source_can_express
from regwise.toolchain.abridging import abridge
from regwise.toolchain.demangle import bare_name, short_name

_USE_LAUNCHER = "; regwise-launch can apply its plan"
_ONLY_BY_LAUNCHER = "its plan rewrites the PTX, which reaches a build only through regwise-launch"


class _Site(NamedTuple):
    """A planned kernel in a unit whose build is the one that was tuned."""

    tuned: TunedKernel
    choice: Choice
    unit: Unit
    kernel: Function


def is_only_rewrites(tuned: TunedKernel) -> bool:
    return all(choice.settings.passes for choice in tuned.choices)


class Patcher:
    def __init__(self, plans: Sequence[TunedKernel], units: list[Unit], folder: Path) -> None:
        self._units = units
        self.original = functools.cache(Path.read_bytes)
        """A file's content when it was first read."""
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
            files = {path: edited(self.original(path), own) for path, own in by_file.items()}
            refuted = dict(self._refutations(list(edits), files))
            if not refuted:
                return files
            for place, reason in refuted.items():
                self._refuse(place, reason)
                del edits[place]

    def _locate(self, tuned: TunedKernel) -> None:
        if is_only_rewrites(tuned):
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
        source = self.original(place.file)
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
