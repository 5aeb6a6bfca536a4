"""A kernel loaded in the worker, and the recorded launch made again with it."""

import ctypes
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from regwise.device.driver import check, cu
from regwise.device.protocol import Program
from regwise.model.recording import Region, Sample, Shape


class LoadedKernel:
    def __init__(self, program: Program) -> None:
        keys = [cu.CUjit_option(key) for key, _ in program.jit_options]
        values = [_jit_value(*option) for option in program.jit_options]
        image = program.image + b"\0"  # PTX is a C string
        self._module = check(cu.cuModuleLoadDataEx(image, len(keys), keys, values))
        names = filter(None, (program.name, program.second))
        self._functions = [check(cu.cuModuleGetFunction(self._module, n.encode())) for n in names]
        self._carve_out = program.carve_out
        self._scratch_bytes = program.scratch_bytes

    def unload(self) -> None:
        check(cu.cuModuleUnload(self._module))

    def address_of(self, variable: Region) -> int | None:
        """None if this module lacks the variable, as it may when the kernel never names it."""
        status, address, size = cu.cuModuleGetGlobal(self._module, str(variable.name).encode())
        found = status == cu.CUresult.CUDA_SUCCESS and size == variable.size
        return int(address) if found else None

    def scratch_bytes(self, shape: Shape) -> int:
        return -(-shape.blocks * shape.threads // 32) * 32 * self._scratch_bytes

    def launcher(
        self, sample: Sample, moved: Mapping[Region, int], scratch: int
    ) -> Callable[[], None]:
        """Prepare everything, so that calling the result only launches."""
        for function in self._functions:
            self._set_attributes(function, sample)
        config = _configuration(sample.shape)
        arguments = [
            ctypes.create_string_buffer(relocated(bytes.fromhex(argument), moved.items()))
            for argument in sample.snapshot.arguments
        ]
        if len(self._functions) > 1:
            arguments.append(ctypes.create_string_buffer(scratch.to_bytes(8, "little")))
        pointers = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))

        def launch() -> None:
            address = ctypes.addressof(pointers) if arguments else 0
            for function in self._functions:
                check(cu.cuLaunchKernelEx(config, function, address, 0))

        return launch

    def _set_attributes(self, function: Any, sample: Sample) -> None:
        def set_attribute(name: str, value: int) -> None:
            attribute = getattr(cu.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
            check(cu.cuFuncSetAttribute(function, attribute, value))

        snapshot, shape = sample.snapshot, sample.shape
        if shape.shared_bytes:
            set_attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES", shape.shared_bytes)
        if shape.cluster:
            set_attribute("NON_PORTABLE_CLUSTER_SIZE_ALLOWED", 1)
        preference = cu.CUfunc_cache(snapshot.cache_preference)
        check(cu.cuFuncSetCacheConfig(function, preference))
        carve_out = snapshot.carve_out if self._carve_out is None else self._carve_out
        if carve_out is not None:
            set_attribute("PREFERRED_SHARED_MEMORY_CARVEOUT", carve_out)


def relocated(argument: bytes, moved: Iterable[tuple[Region, int]]) -> bytes:
    """A module's variables cannot keep their addresses, so pointers into them are rewritten."""
    whole = len(argument) // 8
    words = np.frombuffer(argument, dtype=np.uint64, count=whole)
    result = words.copy()
    for variable, address in moved:
        inside = (words >= variable.address) & (words < variable.address + variable.size)
        result[inside] = words[inside] - np.uint64(variable.address) + np.uint64(address)
    return result.tobytes() + argument[8 * whole :]


def _jit_value(key: int, value: int) -> Any:
    return cu.CUjit_cacheMode(value) if key == cu.CUjit_option.CU_JIT_CACHE_MODE else value


def _configuration(shape: Shape) -> Any:
    attributes = []
    if shape.cooperative:
        attributes.append(cu.CUlaunchAttribute())
        attributes[-1].id = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
        attributes[-1].value.cooperative = 1
    if shape.cluster:
        attributes.append(cu.CUlaunchAttribute())
        attributes[-1].id = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        cluster = attributes[-1].value.clusterDim
        cluster.x, cluster.y, cluster.z = shape.cluster
    config = cu.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = shape.grid
    config.blockDimX, config.blockDimY, config.blockDimZ = shape.block
    config.sharedMemBytes = shape.shared_bytes
    config.attrs = attributes
    config.numAttrs = len(attributes)
    return config
