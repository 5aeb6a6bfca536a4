"""The table and the calculator against the driver of a real GPU."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from regwise.hardware.architectures import PARTITION_REGISTERS, PARTITIONS, architecture
from regwise.hardware.gpus import default_arch, driver_version, require_gpu
from regwise.hardware.occupancy import largest_block, occupancy
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import assemble, make_recipe

pytestmark = pytest.mark.gpu


def checked(result):
    status, *values = result
    assert status == 0, status
    return values[0] if values else None


@pytest.fixture(scope="module")
def cuda():
    from cuda.bindings import driver

    checked(driver.cuInit(0))
    device = checked(driver.cuDeviceGet(0))
    checked(driver.cuCtxPushCurrent(checked(driver.cuDevicePrimaryCtxRetain(device))))
    yield driver
    checked(driver.cuCtxPopCurrent())
    checked(driver.cuDevicePrimaryCtxRelease(device))


def test_the_quick_answer_is_the_drivers():
    assert default_arch() == require_gpu().arch


def test_the_table_matches_the_device(cuda):
    gpu = require_gpu()
    limits = architecture(gpu.arch)
    expected = {
        "L2_CACHE_SIZE": gpu.l2_bytes,
        "MAX_THREADS_PER_MULTIPROCESSOR": limits.max_warps * 32,
        "MAX_BLOCKS_PER_MULTIPROCESSOR": limits.max_blocks,
        "MAX_REGISTERS_PER_MULTIPROCESSOR": PARTITIONS * PARTITION_REGISTERS,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": limits.shared_bytes,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": limits.max_block_shared_bytes,
        "RESERVED_SHARED_MEMORY_PER_BLOCK": limits.reserved_shared_bytes,
    }
    device = checked(cuda.cuDeviceGet(0))
    attributes = {n: getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{n}") for n in expected}
    actual = {n: checked(cuda.cuDeviceGetAttribute(a, device)) for n, a in attributes.items()}
    assert actual == expected
    major, minor = map(int, driver_version().split("."))
    assert checked(cuda.cuDriverGetVersion()) == 1000 * major + 10 * minor


@pytest.mark.parametrize("cap", [32, 41, 72, 128, 129, 168, 255])
def test_occupancy_matches_the_driver(cuda, cap):
    arch = require_gpu().arch
    ptx = compile_to_ptx(Path(__file__).with_name("hungry.cu"), [], arch).ptx
    cubin = assemble(ptx, make_recipe(arch, [f"-maxrregcount={cap}"])).cubin
    module = checked(cuda.cuModuleLoadData(cubin))
    kernel = checked(cuda.cuModuleGetFunction(module, b"hungry"))

    def attribute(name):
        return getattr(cuda.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")

    registers = checked(cuda.cuFuncGetAttribute(attribute("NUM_REGS"), kernel))
    threads = checked(cuda.cuFuncGetAttribute(attribute("MAX_THREADS_PER_BLOCK"), kernel))
    assert largest_block(arch, registers) == threads
    most = architecture(arch).max_block_shared_bytes
    checked(cuda.cuFuncSetAttribute(kernel, attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES"), most))
    blocks = (1, 32, 33, 96, 128, 200, 256, 384, 512, 1024)
    sizes = (0, 1, 6272, 6273, 20_000, 49_152, 49_153, most)
    for carve_out, block, shared in itertools.product((None, 0, 25, 50, 100), blocks, sizes):
        preference = -1 if carve_out is None else carve_out
        carve_out_attribute = attribute("PREFERRED_SHARED_MEMORY_CARVEOUT")
        checked(cuda.cuFuncSetAttribute(kernel, carve_out_attribute, preference))
        expected = checked(cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(kernel, block, shared))
        ours = occupancy(arch, registers, block, shared, barriers=0, carve_out=carve_out)
        assert ours.blocks == expected, (carve_out, block, shared)
    checked(cuda.cuModuleUnload(module))


def test_listing_the_gpus_creates_no_context():
    program = """
from cuda.bindings import driver
from regwise.hardware.gpus import local_gpus
assert local_gpus()
status, _, active = driver.cuDevicePrimaryCtxGetState(0)
print(int(status), active, int(driver.cuCtxGetCurrent()[1]))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0 0 0\n"
