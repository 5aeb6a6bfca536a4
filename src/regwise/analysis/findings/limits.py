"""A limit on registers, as a plan to compile and as the user would write it."""

from typing import NamedTuple

from regwise.analysis.findings.context import Context
from regwise.hardware.occupancy import largest_block
from regwise.model.occupancy import Step
from regwise.model.plan import Plan
from regwise.toolchain.opencl_options import REGISTER_CAP

LEAST_CAP = 24
"""ptxas raises a lower one to this."""
JIT_CAP = "CU_JIT_MAX_REGISTERS"
LIMIT_IN_A_HEADING = r"\b(?:__launch_bounds__|__maxnreg__|reqd_work_group_size)\s*\([^{]*?\)"
_PYTHON_CAPS = {"triton": "maxnreg", "numba": "max_registers"}


class Limit(NamedTuple):
    plan: Plan
    words: str
    """Also what launches it would rule out."""


def limit_for(context: Context, step: Step) -> Limit:
    """nvcc refuses `__maxnreg__` beside launch bounds, so a kernel that has those gets new ones."""
    block, bound = context.launch.block, context.resources.max_threads
    if context.kernel.is_linked and context.study.routines[1:]:
        # Each callee was compiled alone, and no attribute of the kernel reaches it.
        words = f"`-maxrregcount={step.registers}` for its file and its callees'"
        return Limit(Plan(max_registers=step.registers), words)
    if context.kernel.language == "warp":  # which has no cap
        bound = bound or context.occupancy.largest_block
    if bound:
        words = bounds(context, block, step.blocks)
        narrowed = f", which rules out blocks over {block} threads" if block < bound else ""
        return Limit(Plan(max_threads=block, min_blocks=step.blocks), words + narrowed)
    registers = step.registers
    words = f"`.maxnreg {registers}`" if writes_ptx(context) else f"`__maxnreg__({registers})`"
    if context.kernel.is_python:
        words = f"`{_PYTHON_CAPS[context.kernel.language]}={registers}`"
    elif context.kernel.language == "opencl":
        words = _opencl_cap(context, registers)
    largest = largest_block(context.kernel.arch, registers)
    if largest < context.occupancy.largest_block and not context.resources.required_threads:
        words += f", which may rule out blocks over {largest} threads"
    return Limit(Plan(max_registers=registers), words)


def _opencl_cap(context: Context, registers: int) -> str:
    """ptxas ignores the build option for a kernel with a required size."""
    if context.resources.required_threads:
        return f"the binary of `regwise fit --registers {registers}`"
    return f"`{REGISTER_CAP}={registers}`"


def bounds(context: Context, threads: int, blocks: int) -> str:
    if context.kernel.language == "opencl":
        if blocks == 1 and not context.resources.required_threads:
            return f"`__attribute__((reqd_work_group_size({threads}, 1, 1)))`"
        return f"the binary of `regwise fit --block {threads} --blocks {blocks}`"
    if context.kernel.language in ("numba", "warp"):
        words = f"`launch_bounds=({threads}, {blocks})`"
    elif not writes_ptx(context):
        words = f"`__launch_bounds__({threads}, {blocks})`"
    elif context.resources.required_threads:
        words = f"`.minnctapersm {blocks}`"
    else:
        words = f"`.maxntid {threads}` and `.minnctapersm {blocks}`"
    return f"{words} in place of {cap_origin(context)}" if context.has_own_cap else words


def cap_origin(context: Context) -> str:
    """What holds the kernel to its cap, to follow "from"."""
    is_given = "--maxrregcount" in context.options
    has_cap = is_given or context.has_own_cap
    if context.kernel.language in _PYTHON_CAPS and has_cap and not context.resources.max_threads:
        return f"`{_PYTHON_CAPS[context.kernel.language]}`"
    if context.has_own_cap:
        return "`.maxnreg`" if writes_ptx(context) else "`__maxnreg__`"
    if context.options.get("--maxrregcount") == str(context.resources.register_cap):
        return f"`{cap_option(context)}`"
    if context.thread_bound:
        return "its launch bounds"
    return f"`{cap_option(context)}`" if is_given else "a build or JIT option"


def cap_option(context: Context) -> str:
    """How the user spelled what ptxas knows as `--maxrregcount`."""
    by_jit = any(option.startswith(JIT_CAP) for option in context.kernel.jit_options)
    return JIT_CAP if by_jit else "-maxrregcount"


def block_in_words(context: Context) -> str:
    assumed = "an assumed " if context.launch.block_from == "assumption" else ""
    return f"{assumed}{context.launch.block} threads a block"


def writes_ptx(context: Context) -> bool:
    return context.kernel.origin == "ptx"


def free_step(context: Context) -> Step | None:
    """More registers than the kernel has or is allowed, that would cost it no block."""
    fit = context.occupancy
    held = max(fit.registers, context.resources.register_cap or 0)
    if fit.register_ceiling is None or fit.register_ceiling <= held or context.trades_registers:
        return None
    return Step(fit.register_ceiling, fit.blocks)
