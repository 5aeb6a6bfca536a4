import re
import struct
import sys
from pathlib import Path

import pytest

from regwise.binary.cubin import Cubin
from regwise.binary.encoding import local_transfers
from regwise.model.errors import RegwiseError
from regwise.ptx.calls import extract
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.sass.disassembly import disassemble
from regwise.toolchain.ptxas import assemble, make_recipe, split_options
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import toolkit_directory

GENERATIONS = ["sm_75", "sm_86", "sm_90", "sm_100", "sm_120"]


def figure(pattern, text):
    return sum(map(int, re.findall(pattern, text)))


@pytest.mark.parametrize("arch", GENERATIONS)
def test_resources_and_marked_spills_are_what_ptxas_says(build, arch):
    assembly = build("memory.cu", arch)
    cubin = Cubin(assembly.cubin)
    parts = assembly.log.split("Compiling entry function '")[1:]
    said = {part.partition("'")[0]: part for part in parts}
    assert set(cubin.kernels) == set(said)
    for name, text in said.items():
        resources = cubin.resources(name)
        assert resources.registers == figure(r"Used (\d+) registers", text)
        assert resources.barriers == figure(r"used (\d+) barriers", text)
        assert resources.shared_bytes == figure(r"(\d+) bytes smem", text)
        if name != "recursive":
            spills = cubin.routines(name)[0].spills
            assert resources.stack_bytes == figure(r"(\d+) bytes cumulative", text)
            assert sum(s.size for s in spills if s.is_store) == figure(r"(\d+) bytes spill s", text)
            assert sum(s.size for s in spills) == figure(r"(\d+) bytes spill", text)
    assert cubin.resources("tiled").shared_bytes == 16 * 17 * 4
    assert cubin.routines("spilling")[0].spills


@pytest.mark.parametrize("arch", ["sm_75", "sm_120"])
def test_local_transfers_are_those_that_nvdisasm_lists(build, arch):
    cubin = Cubin(build("memory.cu", arch).cubin)
    routines = [cubin.routines(name)[0] for name in ("indexed", "printing", "sine", "spilling")]
    functions = disassemble(cubin.data, routines)
    listed = {
        (f.section, i.offset, i.opcode == "STL", size_of(i), "[R1" in re.sub(r"R1\d", "", str(i)))
        for f in functions
        for i in f.instructions
        if i.opcode in ("LDL", "STL")
    }
    decoded = {
        (routine.name, t.offset, t.is_store, t.size, t.base == 1)
        for routine in routines
        for t in local_transfers(routine.code)
    }
    assert decoded == listed
    assert {size for *_, size, _ in listed} >= {4, 8, 16}


def size_of(instruction):
    return next((int(m) // 8 for m in instruction.modifiers if m.isdecimal()), 4)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_90a", "sm_100f", "sm_100a", "sm_121"])
def test_the_architecture_keeps_its_suffix(build, arch):
    assert Cubin(build("bounds.cu", arch).cubin).arch == arch


def test_bounds_and_caps(ptx_of):
    ptx = ptx_of("bounds.cu").replace(".maxnreg 40", ".maxnreg 40 .reqntid 8, 4, 2")
    cubin = Cubin(assemble(ptx, make_recipe("sm_90")).cubin)
    capped, bounded = cubin.resources("capped"), cubin.resources("bounded")
    assert (capped.register_cap, capped.required_threads, capped.max_threads) == (40, 64, None)
    assert (bounded.max_threads, bounded.required_threads) == (96, None)


def test_the_tool_note_gives_back_the_recipe(build):
    recipe = make_recipe("sm_90", ["-O2", "-maxrregcount=64"])
    cubin = Cubin(build("bounds.cu", "sm_90", *recipe.options).cubin)
    assert cubin.ptxas_version == recipe.ptxas_version
    assert split_options(cubin.ptxas_options).options == recipe.options


def test_the_header_of_elf_abi_7(build):
    """As ptxas 12.4 writes it for sm_90a."""
    data = bytearray(build("memory.cu", "sm_90").cubin)
    data[7:9] = 0x33, 7
    struct.pack_into("<I", data, 20, 124)
    struct.pack_into("<I", data, 48, 0x500D5A)
    cubin = Cubin(bytes(data))
    assert (cubin.arch, cubin.ptxas_version) == ("sm_90a", "12.4")
    assert cubin.routines("spilling")[0].spills is None


def test_counts_may_stand_in_the_header_of_the_code_section(build):
    """As in cuBLASLt's hand-written kernels, which have no record of their registers."""
    data = build("bounds.cu", "sm_80").cubin
    without = Cubin(data.replace(b"\x04\x2f\x08\0", b"\x04\x23\x08\0"))
    assert without.data != data
    assert without.resources("capped") == Cubin(data).resources("capped")


def test_embedded_ptx_keeps_its_line_numbers(ptx_of, build):
    [embedded] = Cubin(build("bounds.cu", "sm_90", "-lineinfo").cubin).embedded_ptx
    kernels = [parse(text).kernels for text in (embedded, ptx_of("bounds.cu"))]
    assert [k.instructions for k in kernels[0]] == [k.instructions for k in kernels[1]]
    assert Cubin(build("bounds.cu", "sm_90").cubin).embedded_ptx == ()


@pytest.mark.parametrize("name", ["memory.cu", "calls.cu"])
def test_relocatable_code_foretells_the_stack_that_nvlink_finds(build, name, tmp_path):
    unlinked = Cubin(build(name, "sm_90", "-c").cubin)
    (tmp_path / "in.cubin").write_bytes(unlinked.data)
    arguments = ["-arch=sm_90", "in.cubin", "-o", "out.cubin"]
    run_tool(toolkit_directory() / "bin/nvlink", arguments, cwd=tmp_path).check_returncode()
    linked = Cubin((tmp_path / "out.cubin").read_bytes())
    assert (unlinked.relocatable, linked.relocatable) == (True, False)
    for kernel in unlinked.kernels:
        before, after = unlinked.resources(kernel), linked.resources(kernel)
        assert (before.stack_bytes, before.shared_bytes) == (after.stack_bytes, after.shared_bytes)
        assert before.stack_is_unbounded == after.stack_is_unbounded == (kernel == "recursive")


def test_the_call_graph_follows_pointers_and_needs_no_link_for_printf(build):
    calls = Cubin(build("calls.cu", "sm_90", "-c").cubin)
    assert [r.name for r in calls.routines("indirect")] == ["indirect", "_Z6seriesf", "_Z6squaref"]
    assert Cubin(build("memory.cu", "sm_90").cubin).unlinked_callees("printing") == []


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_100"])
def test_the_digest_ignores_other_kernels(ptx_of, build, arch):
    whole = Cubin(build("memory.cu", arch).cubin)
    for name in ("sine", "printing"):  # both read the module's table of addresses
        alone = print_module(extract(parse(ptx_of("memory.cu")), name))
        digest = Cubin(assemble(alone, make_recipe(arch)).cubin).code_digest(name)
        assert digest == whole.code_digest(name)
    assert len({whole.code_digest(name) for name in whole.kernels}) == len(whole.kernels)


@pytest.mark.parametrize("options", [(), ("-c",)])
def test_the_digest_sees_a_change_in_a_callee(ptx_of, options):
    ptx = ptx_of("calls.cu")
    edited = re.sub(r"mul\.f32(\s+%\w+, (%\w+), \2;)", r"add.f32\1", ptx, count=1)
    before, after = (Cubin(assemble(p, make_recipe("sm_90", options)).cubin) for p in (ptx, edited))
    assert before.code_digest("indirect") != after.code_digest("indirect")
    assert before.code_digest("selecting") == after.code_digest("selecting")


def read_everything(data):
    cubin = Cubin(data)
    facts = [cubin.arch, cubin.ptxas_version, cubin.ptxas_options, cubin.embedded_ptx]
    return facts + [(cubin.routines(name), cubin.code_digest(name)) for name in cubin.kernels]


def test_every_truncation_is_refused(build):
    data = build("bounds.cu", "sm_90").cubin
    for length in range(len(data)):
        with pytest.raises(RegwiseError):
            read_everything(data[:length])


def test_a_host_program_is_no_cubin():
    with pytest.raises(RegwiseError, match="for the host, not a cubin"):
        Cubin(Path(sys.executable).read_bytes())
