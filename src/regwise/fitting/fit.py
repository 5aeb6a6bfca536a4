"""`regwise.fit`: from a file and a budget to PTX that meets it, and a plan for the launcher."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from regwise.analysis.study import Study
from regwise.build.graft import graft
from regwise.build.workers import build_workers, notes_on
from regwise.fitting.kernel import KernelFitter
from regwise.fitting.priorities import split_names
from regwise.fitting.request import check_budget, check_outputs, goal_for
from regwise.fitting.saving import save_plans, why_no_plan
from regwise.fitting.subjects import load
from regwise.fitting.wishes import gather_priorities
from regwise.inputs.objects import path_of
from regwise.model.errors import RegwiseError
from regwise.model.fit import Fit, KernelFit
from regwise.ptx.printer import print_module
from regwise.storage.atomic import write_atomically
from regwise.storage.plans import read_plans
from regwise.storage.text import printable
from regwise.toolchain.ptxas import assemble


def fit(
    path: str | os.PathLike[str] | object,
    *,
    block: int | None = None,
    blocks: int | None = None,
    registers: int | None = None,
    keep: str | Sequence[str] = (),
    park: str | Sequence[str] = (),
    output: str | os.PathLike[str] | None = None,
    plan: str | os.PathLike[str] | None = "regwise.toml",
    kernel: str | None = None,
    arch: str | None = None,
    dynamic_shared_bytes: int = 0,
    flags: Sequence[str] = (),
    compile_commands: str | os.PathLike[str] | bool = True,
    signature: object = None,
    budget: float = 20,
    dask: str | None = None,
    progress: Callable[[str, str], None] = lambda kernel, step: None,
) -> Fit:
    """Rewrite the kernels of a source or PTX file to fit `blocks` resident blocks, or `registers`.

    `block` is the threads of a block, by default the kernel's launch bounds. `keep` names the
    variables to hold in registers, the most important first, and `park` those to hold in shared
    memory. `budget` is the seconds to search for each kernel. The whole module goes to `output`.
    The plans of the kernels that met the request go to `plan`, unless that is None. A request that
    cannot be met gives the nearest result, with `met` false. Bad input raises `RegwiseError`.
    `dask` is the address of a Dask scheduler whose workers are to build the variants. `path` may
    be a framework's kernel, with `signature`, as for `explain`.
    """
    check_budget(blocks, registers)
    if not 0 < budget < float("inf"):
        raise RegwiseError(f"the budget cannot be {budget} s", help="give a positive number")
    plan_file = None if plan is None else Path(plan)
    outputs = [Path(each) for each in (output, plan) if each is not None]
    if isinstance(path, str | os.PathLike):
        check_outputs(Path(path), outputs)
    earlier = read_plans(plan_file) if plan_file and plan_file.exists() else ()
    studies = load(
        path, kernel, arch, flags, block, dynamic_shared_bytes, compile_commands, signature
    )
    first = studies[0].kernel
    if first.origin == "framework":
        check_outputs(first.source or Path(), outputs)
    goals = [goal_for(each, block, blocks, registers, dynamic_shared_bytes) for each in studies]
    file = printable(path_of(path, first))
    priorities = gather_priorities(studies, split_names(keep), split_names(park), file)
    fitters = []
    with build_workers(dask) as executor:
        for study, goal, own in zip(studies, goals, priorities, strict=True):
            fitters.append(KernelFitter(study, goal, own, executor, budget))
            fitters[-1].search(functools.partial(progress, study.outline.short_name))

    text = _whole_module(studies, fitters)
    kernels, builder = _reports(text, studies, fitters), fitters[0].builder
    if output is not None:
        write_atomically(Path(output), text.encode("ascii", errors="replace"))
    met = [fitter for fitter, result in zip(fitters, kernels, strict=True) if result.met]
    no_plan = why_no_plan(first, builder.module)
    winners, notes = save_plans(plan_file, earlier, met) if plan_file and not no_plan else ([], [])
    notes += filter(None, [no_plan])
    return Fit(
        file=file,
        met=len(met) == len(kernels),
        kernels=kernels,
        output=None if output is None else printable(output),
        ptxas=(f"-arch={builder.recipe.arch}", *builder.key.options),
        plan_file=printable(plan) if plan and winners else None,
        notes=(*notes, *notes_on(executor)),
        route=("triton" if first.language == "triton" else "nvcc") if winners else None,
    )


def _whole_module(studies: Sequence[Study], fitters: Sequence[KernelFitter]) -> str:
    """A kernel whose code line tables would change comes from the module without them."""
    module = max(filter(None, (study.module for study in studies)), key=lambda m: len(m.files))
    for fitter in fitters:
        rewritten = fitter.builder.rewritten(fitter.chosen.plan).module
        module = graft(module, rewritten, fitter.builder.name)
    return print_module(module)


def _reports(
    text: str, studies: Sequence[Study], fitters: Sequence[KernelFitter]
) -> tuple[KernelFit, ...]:
    """With the counts of the whole module, which are those that plain ptxas will give."""
    builder = fitters[0].builder
    assembly = assemble(text, replace(builder.recipe, options=builder.key.options))
    return tuple(
        fitter.report(replace(study.kernel, cubin=assembly.cubin, ptxas_log=assembly.log))
        for study, fitter in zip(studies, fitters, strict=True)
    )
