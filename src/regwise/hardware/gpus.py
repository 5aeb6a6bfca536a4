"""The GPUs in this machine, asked of the driver without creating a context.

This uses ctypes, because importing cuda-bindings takes longer than a cached `explain` does.
"""

import ctypes
import functools
import os

from msgspec import Struct

from regwise.model.errors import RegwiseError

_DRIVER_LIBRARY = "libcuda.so.1"
_MANAGEMENT_LIBRARY = "libnvidia-ml.so.1"
# Values of CUdevice_attribute.
_L2_CACHE_SIZE = 38
_COMPUTE_CAPABILITY_MAJOR = 75
_COMPUTE_CAPABILITY_MINOR = 76


class Gpu(Struct, frozen=True, kw_only=True):
    name: str
    arch: str
    """As `sm_90`."""
    ordinal: int
    l2_bytes: int


def local_gpus() -> list[Gpu]:
    """The GPUs that CUDA programs would see, in their order. Empty without a working driver."""
    try:
        return _ask_for_gpus()
    except RegwiseError:
        return []


def require_gpu() -> Gpu:
    """The first GPU, or an error with the driver's reason why there is none."""
    return _ask_for_gpus()[0]


def default_arch() -> str:
    """The architecture to assume when nothing names one: the first GPU's, else sm_90."""
    # Where the GPUs are all alike, their order does not matter, and the driver need not start.
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not is_hidden and len(installed := _installed_architectures()) == 1:
        return installed.pop()
    return next((gpu.arch for gpu in local_gpus()), "sm_90")


def driver_version() -> str | None:
    """The newest CUDA release that the driver supports, as `13.0`."""
    version = ctypes.c_int()
    try:
        _call("cuDriverGetVersion", ctypes.byref(version))
    except RegwiseError:
        return None
    return f"{version.value // 1000}.{version.value % 1000 // 10}"


def gpu_uuid(gpu: Gpu) -> str:
    """The same in every process, whatever CUDA_VISIBLE_DEVICES makes of the ordinals."""
    device, identity = ctypes.c_int(), ctypes.create_string_buffer(16)
    _call("cuDeviceGet", ctypes.byref(device), gpu.ordinal)
    _call("cuDeviceGetUuid_v2", identity, device)
    return identity.raw.hex()


def _installed_architectures() -> set[str]:
    """From NVML, which answers in a tenth of the time that `cuInit` takes. Empty if it cannot."""
    try:
        nvml = ctypes.CDLL(_MANAGEMENT_LIBRARY)
    except OSError:
        return set()
    count, major, minor, device = ctypes.c_uint(), ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p()
    if nvml.nvmlInit_v2():
        return set()
    found = set()
    try:
        nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
        for index in range(count.value):
            if nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device)):
                return set()
            if nvml.nvmlDeviceGetCudaComputeCapability(device, *map(ctypes.byref, (major, minor))):
                return set()
            found.add(f"sm_{major.value}{minor.value}")
    finally:
        nvml.nvmlShutdown()
    return found


def _ask_for_gpus() -> list[Gpu]:
    count = ctypes.c_int()
    _call("cuInit", 0)
    _call("cuDeviceGetCount", ctypes.byref(count))
    if count.value == 0:
        raise _no_gpu("the driver lists no device")
    return [_describe(ordinal) for ordinal in range(count.value)]


def _describe(ordinal: int) -> Gpu:
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    _call("cuDeviceGet", ctypes.byref(device), ordinal)
    _call("cuDeviceGetName", name, len(name), device)

    def attribute(number: int) -> int:
        value = ctypes.c_int()
        _call("cuDeviceGetAttribute", ctypes.byref(value), number, device)
        return value.value

    return Gpu(
        name=name.value.decode(errors="replace"),
        arch=f"sm_{attribute(_COMPUTE_CAPABILITY_MAJOR)}{attribute(_COMPUTE_CAPABILITY_MINOR)}",
        ordinal=ordinal,
        l2_bytes=attribute(_L2_CACHE_SIZE),
    )


def _call(function: str, *arguments: object) -> None:
    if status := _driver()[function](*arguments):
        reason = ctypes.c_char_p()
        _driver().cuGetErrorString(status, ctypes.byref(reason))
        words = (reason.value or b"unknown error").decode(errors="replace")
        raise _no_gpu(f"{function}: {words} ({status})")


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(_DRIVER_LIBRARY)
    except OSError as error:
        raise _no_gpu(str(error)) from None


def _no_gpu(reason: str) -> RegwiseError:
    return RegwiseError(
        "no NVIDIA GPU was found",
        detail=reason,
        help="run `regwise doctor`; `regwise explain` needs no GPU",
    )
