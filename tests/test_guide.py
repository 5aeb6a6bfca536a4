"""What the guide says of the compiler is so."""

import functools
import re
import subprocess
from pathlib import Path

import pytest

import regwise
from regwise.binary.cubin import Cubin
from regwise.toolchain.demangle import short_name
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import assemble
from regwise.toolchain.tools import find_tool

ROOT = Path(__file__).parents[1]
EXAMPLES = Path("examples", "guide")
GUIDE = (ROOT / "docs" / "guide.md").read_text()
TIMED = re.findall(r"^nvcc .*/(\w+)\.cu", GUIDE, re.MULTILINE)


@pytest.fixture(autouse=True)
def _from_the_root(monkeypatch):
    monkeypatch.chdir(ROOT)


@functools.cache
def compiled(example):
    compilation = compile_to_ptx(EXAMPLES / f"{example}.cu", (), "sm_90")
    cubin = Cubin(assemble(compilation.ptx, compilation.recipe).cubin)
    return {
        short_name(name): (cubin.routines(name)[0], cubin.resources(name)) for name in cubin.kernels
    }


def code(example, kernel):
    return bytes(compiled(example)[kernel][0].code)


def stated(kernel):
    """The cells after its name in the guide's table."""
    return re.search(rf"^\| `{kernel}` \| (.*) \|$", GUIDE, re.MULTILINE)[1].split(" | ")


def release():
    return ".".join(find_tool("nvcc").version.split(".")[:2])


def explained(example, arch="sm_90", **options):
    report = regwise.explain(EXAMPLES / f"{example}.cu", arch=arch, overview=True, **options)
    return {kernel.short_name: kernel for kernel in report.kernels}


def test_more_registers_in_ptx_are_fewer_in_the_end():
    kernels = explained("ptx_counts")
    long, wide = kernels["long_chain"].registers, kernels["wide_loop"].registers
    assert long.virtual > 2 * wide.virtual
    assert 4 * long.allocated < wide.allocated
    if release() == "13.0":
        for name, counts in [("long_chain", long), ("wide_loop", wide)]:
            assert stated(name) == [
                f"{n:,}" for n in (counts.virtual, counts.live, counts.allocated)
            ]


def test_the_variables_of_a_vector_add():
    add = explained("vector_add")["add"]
    variables = {variable.name: variable for variable in add.variables}
    assert {name: len(variables[name].machine) for name in "abc"} == dict.fromkeys("abc", 2)
    assert variables["i"].places == variables["sum"].places == ("register",)
    assert set(variables["n"].places) == {"uniform", "constant"}
    if release() == "13.0":
        assert variables["i"].machine == variables["sum"].machine == ("R9",)
        assert (add.registers.live, add.registers.allocated) == (8, 12)
    older = explained("vector_add", "sm_80")["add"].variables
    assert {v.name for v in older if v.places == ("constant",)} == {"a", "b", "c", "n"}


def test_reuse_and_scopes_change_nothing():
    assert code("reuse", "fresh") == code("reuse", "reused") == code("reuse", "scoped")


def test_volatile_does_nothing_or_moves_values_to_memory():
    used = {name: resources for name, (_, resources) in compiled("volatile").items()}
    is_ignored = code("volatile", "volatile_array") == code("volatile", "plain")
    assert is_ignored or used["volatile_array"].stack_bytes >= 40 * 4
    assert used["volatile_shared"].registers < used["plain"].registers
    if (column := {"13.0": 0, "13.5": 3}.get(release())) is not None:
        assert is_ignored == (release() == "13.0")
        for name, resources in used.items():
            figures = [str(resources.registers), f"{resources.stack_bytes} B"]
            assert stated(name)[column : column + 2] == figures


def test_structs_live_where_the_table_says():
    for name, (routine, resources) in compiled("structs").items():
        assert stated(name)[1] == f"{resources.stack_bytes} B"
        assert not routine.spills
    members = explained("structs", kernel="by_*")["by_member"].variables
    kept = {v.name for v in members if v.name.startswith("body") and v.places}
    assert {"body.mass"} <= kept <= {"body.mass", "body.moments[2]", "body.moments[9]"}


def test_the_timed_kernels_spill_as_their_names_say():
    for name, (routine, _) in compiled("bank_conflicts").items():
        spaces = {"shared" if spill.is_shared else "local" for spill in routine.spills}
        assert spaces == set(re.findall(r"(local|shared)_spills", name)), name


def test_a_shared_spill_slot_is_one_word_for_each_lane():
    for name in ("float_shared_spills", "double_shared_spills"):
        assert {spill.size for spill in compiled("bank_conflicts")[name][0].spills} == {4}
    listing = regwise.show(
        EXAMPLES / "bank_conflicts.cu", kernel="float_shared_spills", arch="sm_90"
    )
    rows = [row for passage in listing.kernels[0].functions[0].passages for row in passage.rows]
    spills = " ".join(each.text for row in rows for each in row.machine if each.spill)
    offsets = [int(offset, 16) for offset in re.findall(r"\+(0x\w+)\]", spills)]
    assert offsets
    assert all(offset % (32 * 4) == 0 for offset in offsets)


@pytest.mark.gpu
@pytest.mark.parametrize("example", TIMED)
def test_the_timed_programs_find_their_kernels_to_agree(example, nvcc, tmp_path):
    nvcc(EXAMPLES / f"{example}.cu", "-o", tmp_path / example)
    output = subprocess.run([tmp_path / example], capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r"(\w+) +[\d.]+ ms", output)) == set(compiled(example))
