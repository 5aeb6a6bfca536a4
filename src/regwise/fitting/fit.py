"""`regwise.fit`: from a file and a budget to PTX that meets it, and a plan for the launcher."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import asdict, replace

from regwise.analysis.study import Study
from regwise.build.graft import graft
from regwise.build.workers import build_workers, notes_on
from regwise.fitting.goal import Goal
from regwise.fitting.kernel import KernelFitter
from regwise.fitting.priorities import split_names
from regwise.fitting.subjects import load
from regwise.fitting.wishes import gather_priorities
from regwise.hardware.architectures import MAX_THREAD_REGISTERS
from regwise.hardware.terms import in_terms
from regwise.inputs.objects import path_of
from regwise.model.errors import RegwiseError
from regwise.model.fit import Fit
from regwise.model.kernel import Kernel
from regwise.model.plan import Choice, Plan, TunedKernel
from regwise.ptx.opencl import is_by_opencl_driver
from regwise.ptx.printer import print_module
from regwise.ptx.syntax import Module
from regwise.storage.atomic import write_atomically
from regwise.storage.plans import read_plans, update_plans
from regwise.storage.text import printable
from regwise.toolchain.abridging import abridge
from regwise.toolchain.demangle import short_name
from regwise.toolchain.ptxas import assemble

_OPENCL = "no plan is saved for OpenCL: the PTX that -o writes is for clCreateProgramWithBinary"
_IN_PROCESS = "no plan is saved: the launcher cannot reach this compiler; `output` gets the PTX"
_BY_CLANG = "; clang's ignores a global offset, so make the one to ship where the driver is"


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
    goals = [
        Goal(
            arch=study.outline.arch,
            threads=block or threads_by_bounds(study),
            blocks=blocks,
            registers=registers,
            dynamic_shared_bytes=dynamic_shared_bytes or study.kernel.dynamic_shared_bytes,
        )
        for study in studies
    ]
    file = printable(path_of(path, first))
    priorities = gather_priorities(studies, split_names(keep), split_names(park), file)
    fitters = []
    with build_workers(dask) as executor:
        for study, goal, own in zip(studies, goals, priorities, strict=True):
            fitters.append(KernelFitter(study, goal, own, executor, budget))
            fitters[-1].search(functools.partial(progress, study.outline.short_name))

    text = _whole_module(studies, fitters)
    builder = fitters[0].builder
    assembly = assemble(text, replace(builder.recipe, options=builder.key.options))
    kernels = tuple(
        fitter.report(replace(study.kernel, cubin=assembly.cubin, ptxas_log=assembly.log))
        for study, fitter in zip(studies, fitters, strict=True)
    )
    if output is not None:
        write_atomically(Path(output), text.encode("ascii", errors="replace"))
    met = [fitter for fitter, result in zip(fitters, kernels, strict=True) if result.met]
    no_plan = _why_no_plan(first, builder.module)
    winners, notes = _save(plan_file, earlier, met) if plan_file and not no_plan else ([], [])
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


def _why_no_plan(kernel: Kernel, module: Module) -> str | None:
    if kernel.language == "opencl":
        return _OPENCL if is_by_opencl_driver(module) else _OPENCL + _BY_CLANG
    return _IN_PROCESS if kernel.origin == "framework" and kernel.language != "triton" else None


def check_outputs(source: Path, outputs: Sequence[Path]) -> None:
    """All that could waste the search, or lose a file, is refused before it."""
    taken = {source.resolve(): "the input"}
    for path in outputs:
        target = path.resolve()
        if target in taken:
            raise RegwiseError(
                f"{path} would overwrite {taken[target]}", help="choose another name"
            )
        taken[target] = "another output"
        is_special = target.exists() and not target.is_file()
        if is_special or not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
            raise RegwiseError(
                f"{path} cannot be written", help="name a file in a folder that you may write to"
            )


def check_budget(blocks: int | None, registers: int | None) -> None:
    if (blocks is None) == (registers is None):
        raise RegwiseError(
            "fit needs one budget: resident blocks, or registers",
            help="give --blocks N or --registers R; `regwise explain` shows the next step up",
        )
    if blocks is not None and blocks < 1:
        raise RegwiseError(f"{blocks} blocks is no budget", help="give 1 or more")
    if registers is not None and not 1 <= registers <= MAX_THREAD_REGISTERS:
        raise RegwiseError(
            f"a thread cannot have {registers} registers", help=f"give 1 to {MAX_THREAD_REGISTERS}"
        )


def threads_by_bounds(study: Study) -> int:
    if bound := study.resources.required_threads or study.resources.max_threads:
        return bound
    say = functools.partial(in_terms, study.kernel.language)
    raise RegwiseError(
        abridge(study.outline.short_name)
        + say(" has no launch bounds, so the size of its blocks is not known"),
        help=say("give the most threads that you launch it with, as --block 256"),
    )


def _whole_module(studies: Sequence[Study], fitters: Sequence[KernelFitter]) -> str:
    """A kernel whose code line tables would change comes from the module without them."""
    module = max(filter(None, (study.module for study in studies)), key=lambda m: len(m.files))
    for fitter in fitters:
        rewritten = fitter.builder.rewritten(fitter.chosen.plan).module
        module = graft(module, rewritten, fitter.builder.name)
    return print_module(module)


def _save(
    path: Path, earlier: Sequence[TunedKernel], met: Sequence[KernelFitter]
) -> tuple[list[TunedKernel], list[str]]:
    """A kernel that fits as it is must lose its earlier plan, which the launcher would apply."""
    winners = [_entry(fitter) for fitter in met if fitter.chosen.plan != Plan()]
    keys = {(fitter.builder.key.name, fitter.builder.key.arch) for fitter in met}
    replaced = [tuned for tuned in earlier if (tuned.name, tuned.arch) in keys]
    if winners or replaced:
        update_plans(path, winners, replaced)
    renewed = {winner.name for winner in winners}
    notes = [
        f"{path} no longer has the earlier plan for {abridge(short_name(tuned.name))}"
        + (f", which was timed at {tuned.best.speedup:.2f}×" if tuned.best.speedup else "")
        for tuned in replaced
        if tuned.best.speedup or tuned.name not in renewed
    ]
    return winners, notes


def _entry(fitter: KernelFitter) -> TunedKernel:
    variant = fitter.chosen
    choice = Choice(
        settings=variant.plan,
        registers=variant.resources.registers,
        stack_bytes=variant.resources.stack_bytes,
        code=variant.code,
    )
    return TunedKernel(**asdict(fitter.builder.key), best=choice)
