"""Plans for PTX that a program loads as it runs: the module, tuned, as PTX and as a cubin.

A kernel's directives outrank the JIT options, so the program keeps those. But the driver has its
own compiler, so the PTX is advised only once that has been seen to give what was timed.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from regwise.build.variants import Builder, Variant, ptxas_options
from regwise.delivery.assembly import TunedModule, module_with_plans
from regwise.hardware.architectures import MAX_BLOCK_THREADS
from regwise.hardware.occupancy import largest_block
from regwise.inputs.recorded_code import recorded_kernel, route_to
from regwise.inputs.recording import open_recording
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Recipe
from regwise.model.passes import is_assumption
from regwise.model.patch import KernelPatch
from regwise.model.plan import Choice, TunedKernel
from regwise.model.recording import MANIFEST, Code
from regwise.ptx.fingerprint import stable_name
from regwise.ptx.parser import parse
from regwise.toolchain.demangle import bare_name, short_name


class LoadedCode(NamedTuple):
    files: dict[Path, bytes]
    changes: dict[TunedKernel, KernelPatch]
    """Only of the plans that are for such PTX."""


class _Origin(NamedTuple):
    """A module as a recording holds it."""

    code: Code
    ptx: str
    recipe: Recipe


def tune_loaded_code(plans: Sequence[TunedKernel], folder: Path) -> LoadedCode:
    """`folder` is the plan file's. Nothing is written."""
    modules: dict[_Origin, list[TunedKernel]] = defaultdict(list)
    for origin, tuned in _origins(plans, folder):
        modules[origin].append(tuned)
    result = LoadedCode({}, {})
    for origin, own in modules.items():
        # The plan may be anyone's, so no part of it may pass for a path.
        stem = ".".join(re.sub(r"\W", "_", part) for part in (bare_name(own[0].name), own[0].arch))
        if folder / f"{stem}.tuned.cubin" in result.files:
            stem += f".{origin.code.image[:8]}"
        _deliver(origin, own, folder, f"{stem}.tuned", result)
    return result


def _origins(plans: Sequence[TunedKernel], folder: Path) -> Iterator[tuple[_Origin, TunedKernel]]:
    for name in dict.fromkeys(filter(None, (tuned.recording for tuned in plans))):
        if not (folder / name / MANIFEST).is_file():
            continue
        for recorded in open_recording(folder / name).kernels:
            code, arch, wanted = recorded.code, recorded.arch, stable_name(recorded.name)
            named = [t for t in plans if (t.name, t.recording) == (wanted, name)]
            if not (named and code and arch and route_to(folder / name, code, arch) == "ptx"):
                continue
            kernel = recorded_kernel(folder / name, recorded.name, code, arch)
            if kernel.ptx and kernel.recipe:
                key = Builder(parse(kernel.ptx), kernel.name, kernel.recipe).key
                # Modules that are generated at run time often give their kernels one name.
                for tuned in [t for t in named if t.ptx == key.ptx] or named:
                    yield _Origin(code, kernel.ptx, kernel.recipe), tuned


def _deliver(
    origin: _Origin, plans: list[TunedKernel], folder: Path, stem: str, result: LoadedCode
) -> None:
    warnings: list[str] = []
    module = module_with_plans(parse(origin.ptx), origin.recipe, plans, warnings.append)
    ptx, cubin = folder / f"{stem}.ptx", folder / f"{stem}.cubin"
    built = {stable_name(name): name for name in module.choices} if module else {}
    timings: dict[TunedKernel, float | str] = {}
    for tuned in plans:
        if module and tuned.name in built:
            timings[tuned] = _through_driver(folder, tuned, module, built[tuned.name])
        elif tuned not in result.changes:
            own = (w for w in warnings if w.startswith(f"warning: {short_name(tuned.name)} "))
            reason = next(own, "its PTX already has these settings").removeprefix("warning: ")
            result.changes[tuned] = _change(tuned, reason)
    if module is None:
        return
    if link := next(filter(Path.is_symlink, (ptx, cubin)), None):
        raise RegwiseError(f"{link} is a link, and apply writes only beside the plan", "remove it")
    result.files.update({ptx: module.ptx.encode("ascii", "replace"), cubin: module.cubin.data})
    # One file serves all the module's kernels, so one doubt decides for all.
    doubt = next((timing for timing in timings.values() if isinstance(timing, str)), None)
    for tuned, timing in timings.items():
        choice = module.choices[built[tuned.name]]
        if doubt or isinstance(timing, str):
            file, speedup = cubin, choice.speedup
            reason = (
                f"load {cubin.name} in place of its PTX; the driver's compiler may differ from "
                f"ptxas {tuned.ptxas}, and {ptx.name} is not confirmed with it: {doubt}"
            )
        else:
            file, speedup = ptx, timing
            reason = (
                f"load {ptx.name} in place of its PTX, with the same JIT options: compiled by "
                f"this driver, it was verified and timed again; for other drivers, "
                f"{cubin.name} is the surer"
            )
        reason += _for_the_host(choice, tuned.arch)
        result.changes[tuned] = _change(tuned, reason, file, speedup)


def _through_driver(
    folder: Path, tuned: TunedKernel, module: TunedModule, name: str
) -> float | str:
    from regwise.tuning.retime import retime_as_ptx

    plan = module.choices[name].settings
    if ptxas_options(plan):
        return "the driver has no option for a register usage level"
    assert tuned.recording is not None
    variant = Variant.of(module.cubin, name, plan)
    return retime_as_ptx(folder / tuned.recording, tuned, variant, module.ptx)


def _for_the_host(choice: Choice, arch: str) -> str:
    """What the program has to do, or to know, besides loading the module."""
    plan, parts = choice.settings, []
    if plan.carve_out is not None:
        parts.append(f"set CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT to {plan.carve_out}")
    threads = plan.max_threads or largest_block(arch, choice.registers)
    if threads < MAX_BLOCK_THREADS:
        parts.append(f"a block may have at most {threads} threads")
    if any(map(is_assumption, plan.passes)):
        parts.append("it rests on assumptions that held in the recording, and are not proved")
    return "".join(f"; {part}" for part in parts)


def _change(
    tuned: TunedKernel, reason: str, file: Path | None = None, speedup: float | None = None
) -> KernelPatch:
    return KernelPatch(
        name=tuned.name,
        demangled=short_name(tuned.name),
        patched=file is not None,
        file=os.path.relpath(file) if file else None,
        speedup=speedup,
        reason=reason,
    )
