"""What the frameworks that launch through the CUDA driver have in common."""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from regwise.device.capture import Launch
from regwise.device.driver import DriverError, check, cu
from regwise.device.reach import reachable_buffers
from regwise.hardware.gpus import Gpu, local_gpus, require_gpu
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.model.recording import Shape
from regwise.ptx.parser import parse
from regwise.ptx.types import type_bits
from regwise.toolchain.demangle import short_name
from regwise.tuning.launch import Options, Outcome, Winner, passed_over, tune_launch

_CARVE_OUT = "PREFERRED_SHARED_MEMORY_CARVEOUT"
_DYNAMIC_SHARED = "MAX_DYNAMIC_SHARED_SIZE_BYTES"


def current_gpu() -> Gpu:
    require_gpu()
    status, device = cu.cuCtxGetDevice()
    if status != cu.CUresult.CUDA_SUCCESS:
        raise RegwiseError(
            "this thread has no current CUDA context",
            help="tune in the thread that launches the kernel, after choosing a device",
        )
    return local_gpus()[int(device)]


def tune_function(
    kernel: Kernel,
    function: int,
    shape: Shape,
    values: Sequence[object],
    launch: Callable[[], object],
    options: Options,
    *,
    shares_variables: bool = False,
) -> Outcome:
    """`function` is the CUfunction that `launch` starts, and `values` has one for each `.param`."""
    if kernel.ptx is None or kernel.recipe is None:
        return passed_over(kernel.name, kernel.notes[0])
    arguments = pack(kernel, values)

    def run() -> None:
        launch()
        check(cu.cuCtxSynchronize())

    try:
        carve_out = check(cu.cuFuncGetAttribute(_attribute(_CARVE_OUT), cu.CUfunction(function)))
        described = Launch(
            kernel=kernel,
            gpu=current_gpu(),
            shape=shape,
            arguments=arguments,
            buffers=partial(reachable_buffers, arguments),
            run=run,
            carve_out=carve_out if carve_out >= 0 else None,
            stack_limit_bytes=int(check(cu.cuCtxGetLimit(cu.CUlimit.CU_LIMIT_STACK_SIZE))),
            shares_variables=shares_variables,
        )
        return tune_launch(described, options)
    except DriverError as error:
        raise RegwiseError(
            f"the launch of {short_name(kernel.name)} failed: {error}",
            help="check that the same launch works without regwise",
        ) from None


def set_attributes(original: int, tuned: int, winner: Winner) -> None:
    """Give the tuned CUfunction what the user set on the original, and the plan's carve-out."""

    def of_original(name: str) -> int:
        return int(check(cu.cuFuncGetAttribute(_attribute(name), cu.CUfunction(original))))

    dynamic, most = of_original(_DYNAMIC_SHARED), winner.most_dynamic_shared_bytes
    carve_out = winner.variant.plan.carve_out
    wanted = {
        _DYNAMIC_SHARED: dynamic if most is None else min(dynamic, most),
        _CARVE_OUT: of_original(_CARVE_OUT) if carve_out is None else carve_out,
    }
    for name, value in wanted.items():
        check(cu.cuFuncSetAttribute(cu.CUfunction(tuned), _attribute(name), value))


def function_of(handle: Any) -> int:
    """The current context's CUfunction for a CUkernel; a CUfunction stays as it is."""
    if isinstance(handle, cu.CUkernel):
        handle = check(cu.cuKernelGetFunction(handle))
    return int(handle)


def threads_in(block: Any) -> int:
    return int(math.prod(block) if isinstance(block, tuple | list) else block)


def pack(kernel: Kernel, values: Sequence[object]) -> list[bytes]:
    """As the driver takes them: each parameter gets the first bytes of its value."""
    name, parameters = short_name(kernel.name), parse(kernel.ptx or "").function(kernel.name).params
    if len(values) != len(parameters):
        raise RegwiseError(
            f"{name} has {len(parameters)} parameters, and is given {len(values)}",
            help="give `args` as for a launch",
        )
    packed = []
    for number, (parameter, value) in enumerate(zip(parameters, values, strict=True), start=1):
        count = math.prod(extent or 1 for extent in parameter.dimensions)
        size, content = count * max((type_bits(parameter.type) or 8) // 8, 1), _bytes_of(value)
        if content is None or len(content) < size:
            raise RegwiseError(
                f"argument {number} of {name} takes {size} bytes, "
                f"which a {type(value).__name__} does not give",
                help="give an array on the GPU, or a NumPy scalar of the parameter's type",
            )
        packed.append(content[:size])
    return packed


def _bytes_of(value: object) -> bytes | None:
    match value:
        case np.generic() | np.ndarray():
            return value.tobytes() if value.size == 1 else None
        case int():
            return (value % 2**64).to_bytes(8, "little")
        case float() | complex():
            return np.array(value).tobytes()
        case ctypes._SimpleCData() | ctypes.Structure():
            return bytes(value)
    return None


def _attribute(name: str) -> Any:
    return getattr(cu.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
