"""The plans that `fit` chose, as entries of the launcher's plan file."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import asdict

from regwise.fitting.kernel import KernelFitter
from regwise.model.kernel import Kernel
from regwise.model.plan import Choice, Plan, TunedKernel
from regwise.ptx.opencl import is_by_opencl_driver
from regwise.ptx.syntax import Module
from regwise.storage.plans import update_plans
from regwise.toolchain.abridging import abridge
from regwise.toolchain.demangle import short_name

_OPENCL = "no plan is saved for OpenCL: the PTX that -o writes is for clCreateProgramWithBinary"
_IN_PROCESS = "no plan is saved: the launcher cannot reach this compiler; `output` gets the PTX"
_BY_CLANG = "; clang's ignores a global offset, so make the one to ship where the driver is"


def why_no_plan(kernel: Kernel, module: Module) -> str | None:
    if kernel.language == "opencl":
        return _OPENCL if is_by_opencl_driver(module) else _OPENCL + _BY_CLANG
    return _IN_PROCESS if kernel.origin == "framework" and kernel.language != "triton" else None


def save_plans(
    path: Path, earlier: Sequence[TunedKernel], met: Sequence[KernelFitter]
) -> tuple[list[TunedKernel], list[str]]:
    """Gives the entries that were written, and notes on those that were lost.

    A kernel that fits as it is must lose its earlier plan, which the launcher would apply.
    """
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
