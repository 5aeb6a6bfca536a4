import re
import subprocess
from pathlib import Path

import pytest

from regwise.hardware.architectures import (
    ARCHITECTURES,
    PARTITION_REGISTERS,
    PARTITIONS,
    architecture,
)
from regwise.hardware.occupancy import register_steps
from regwise.model.errors import RegwiseError
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import AssemblyError, assemble, make_recipe
from regwise.toolchain.tools import find_tool

HERE = Path(__file__).parent


def kernel(bounds="", shared_bytes=4):
    return f"""
        .version 9.0
        .target sm_75
        .address_size 64
        .visible .entry probe() {bounds} {{
            .shared .align 4 .b8 tile[{shared_bytes}];
            st.volatile.shared.u32 [tile], 1;
            ret;
        }}
    """


def ptxas_accepts(arch, threads, blocks):
    bounded = kernel(f".maxntid {threads} .minnctapersm {blocks}")
    return "out of range" not in assemble(bounded, make_recipe(arch)).log


def test_every_architecture_of_the_toolkit_is_known(toolkit_architectures):
    assert "sm_90" in toolkit_architectures
    assert {name for name in toolkit_architectures if int(name[3:]) >= 75} <= set(ARCHITECTURES)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_limits_are_those_of_ptxas(arch, toolkit_architectures):
    if arch not in toolkit_architectures:
        pytest.skip(f"this toolkit does not know {arch}")
    limits = architecture(arch)
    assert ptxas_accepts(arch, 32, limits.max_blocks)
    assert not ptxas_accepts(arch, 32, limits.max_blocks + 1)
    assert ptxas_accepts(arch, 128, limits.max_warps // 4)
    assert not ptxas_accepts(arch, 128, limits.max_warps // 4 + 1)
    # Only with the suffix does ptxas allow more than 48 KB, and so name the real limit.
    if int(arch[3:]) >= 90:
        with pytest.raises(AssemblyError, match=f"{limits.max_block_shared_bytes:#x} max"):
            assemble(kernel(shared_bytes=400_000), make_recipe(f"{arch}a"))


@pytest.mark.parametrize(("arch", "block"), [("sm_75", 192), ("sm_90", 256), ("sm_120", 320)])
def test_ptxas_caps_registers_at_our_steps(arch, block):
    ptx = compile_to_ptx(HERE / "hungry.cu", [], "sm_75").ptx
    for step in register_steps(arch, block):
        recipe = make_recipe(arch, [f"-maxntid={block}", f"-minnctapersm={step.blocks}"])
        assert re.search(r"Used (\d+) reg", assemble(ptx, recipe).log)[1] == str(step.registers)


def test_limits_are_those_of_cccl(tmp_path, toolkit_architectures):
    if find_tool("nvcc").release < (13, 5):
        pytest.skip("the oracle is written for the arch_traits of CUDA 13.5")
    program = tmp_path / "traits"
    subprocess.run([find_tool("nvcc").path, HERE / "traits_oracle.cpp", "-o", program], check=True)
    numbers = [name.removeprefix("sm_") for name in toolkit_architectures]
    lines = subprocess.check_output([program, *numbers], text=True).splitlines()
    for name, line in zip(toolkit_architectures, lines, strict=True):
        limits = architecture(name)
        assert [int(word) for word in line.split()] == [
            limits.max_warps,
            limits.max_blocks,
            limits.shared_bytes,
            limits.reserved_shared_bytes,
            PARTITIONS * PARTITION_REGISTERS,
        ], name


def test_a_suffix_changes_no_limit():
    assert architecture("sm_90a") is architecture("sm_90")
    assert architecture("sm_100f") is architecture("sm_100")


@pytest.mark.parametrize("name", ["sm_70", "sm_999", "sm_80a", "sm_90f", "hopper", ""])
def test_an_unknown_name_lists_the_known_ones(name):
    with pytest.raises(RegwiseError, match=r"sm_75, sm_80, .*sm_121"):
        architecture(name)
