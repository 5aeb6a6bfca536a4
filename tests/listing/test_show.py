import functools
import os
import re
import shutil
from collections import Counter

import pytest

import regwise
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool


def passages(listing):
    return [p for kernel in listing.kernels for f in kernel.functions for p in f.passages]


def rows(listing):
    return [row for passage in passages(listing) for row in passage.rows]


def machine(listing):
    return [code for row in rows(listing) for code in row.machine]


@functools.cache
def show(path, **options):
    return regwise.show(path, arch="sm_90", **options)


@pytest.fixture(scope="module")
def built(source, nvcc, tmp_path_factory):
    """The source and what nvcc makes of it, by file name."""
    folder = tmp_path_factory.mktemp("built")
    shutil.copytree(source.parent, folder, dirs_exist_ok=True)
    for name, *flags in [
        ("plain.cubin", "-cubin"),
        ("lined.cubin", "-cubin", "-lineinfo"),
        ("plain.ptx", "-ptx"),
        ("lined.ptx", "-ptx", "-lineinfo"),
    ]:
        nvcc("-arch=sm_90", *flags, source.name, "-o", name, cwd=folder, arch=False)
    return folder


@pytest.fixture(scope="module")
def disassembly(built):
    """By offset in `crowded`: what nvdisasm prints, and the source line that it prints above."""
    text = run_tool(find_tool("nvdisasm").path, ["-c", "-g", built / "lined.cubin"]).stdout
    section = next(part for part in text.split("\n.text.") if part.startswith("crowded:"))
    found, line = {}, None
    for row in section.split("\n"):
        if place := re.search(r'//## File ".*", line (\d+)', row):
            line = int(place[1])
        elif code := re.search(r"/\*([0-9a-f]+)\*/\s+(.*?)\s*(\(\*.*)?;", row):
            found[int(code[1], 16)] = " ".join(code[2].split()).replace(" ,", ","), line
    return found


@pytest.mark.parametrize("name", ["crowded.cu", "plain.ptx", "lined.cubin", "plain.cubin"])
@pytest.mark.long(but_first=2)
def test_every_instruction_is_listed_once_as_nvdisasm_has_it(built, disassembly, name):
    listed = machine(show(built / name, kernel="crowded"))
    assert max(Counter(code.offset for code in listed).values()) == 1
    for code in listed:
        assert code.text.startswith(disassembly[code.offset][0].partition("`")[0].rstrip())
    missing = disassembly.keys() - {code.offset for code in listed}
    assert {disassembly[offset][0].split()[0] for offset in missing} <= {"NOP", "BRA"}


def test_instructions_stand_under_their_source_lines(source, disassembly):
    text = source.read_text("utf-8").split("\n")
    (kernel,) = show(source, kernel="crowded").kernels
    assert [function.name for function in kernel.functions][:2] == ["crowded", "finish"]
    own = kernel.functions[0].passages
    assert [p.source[-1].line for p in own] == sorted(p.source[-1].line for p in own)
    for passage in own:
        (place,) = passage.source
        assert place.text == " ".join(text[place.line - 1].split())
        offsets = [code.offset for row in passage.rows for code in row.machine]
        assert offsets == sorted(offsets)
        assert all(disassembly[offset][1] == place.line for offset in offsets)


def test_machine_code_stands_beside_its_ptx(source):
    pairs = Counter(
        (row.ptx.text.split()[0], code.text.split()[0])
        for row in rows(show(source, kernel="crowded"))
        for code in row.machine
        if row.ptx
    )
    assert pairs["fma.rn.f32", "FFMA"] == 40
    assert pairs["ld.global.f32", "LDG.E"] == 41


def test_every_ptx_instruction_is_listed(built):
    text = (built / "plain.ptx").read_text().split("\n")
    listed = {row.ptx.line for row in rows(show(built / "plain.ptx")) if row.ptx}
    expected = {
        n
        for n, line in enumerate(text, 1)
        if re.match(r"\t(@|[a-z][\w.:]*[ ;]\s*[^\s]|call|ret;)", line)
    }
    assert len(expected) > 200
    assert listed == expected


def test_live_counts_peak_where_explain_says(source):
    listing = show(source, kernel="crowded")
    registers = regwise.explain(source, kernel="crowded", arch="sm_90").kernels[0].registers
    assert max(code.live for code in machine(listing)) == registers.live
    at_peak = [p.source[-1].line for p in passages(listing) if p.live == registers.live]
    assert registers.peak.line in at_peak


def test_spills_add_up_to_what_ptxas_reports_and_have_names(source, nvcc, tmp_path):
    log = nvcc("-arch=sm_90", "-cubin", "-Xptxas=-v", source, "-o", tmp_path / "k", arch=False)
    sizes = re.search(r"for crowded\n.* (\d+) bytes spill stores, (\d+) bytes", log.stderr)
    spills = [code for code in machine(show(source, kernel="crowded")) if code.spill]
    stores = [code for code in spills if code.spill.is_store]
    assert sum(code.spill.size_bytes for code in stores) == int(sizes[1]) > 0
    assert sum(code.spill.size_bytes for code in spills) == int(sizes[1]) + int(sizes[2])
    named = [code for code in stores if any(h.name.startswith("state[") for h in code.reads)]
    assert len(named) >= 0.8 * len(stores)


def test_a_local_array_is_not_marked_as_spilled(source):
    local = [code for code in machine(show(source, variable="bins")) if "STL" in code.text]
    assert local
    assert not any(code.spill for code in local)


def test_a_line_brings_what_it_inlines(source, line_of):
    listing = show(source, line=line_of("the call"))
    assert [kernel.name for kernel in listing.kernels] == ["roomy"]
    call, *inlined = passages(listing)
    assert [place.line for place in call.source] == [line_of("the call")]
    assert {p.source[-1].file.rpartition("/")[2] for p in inlined} == {"blend.cuh"}
    assert call.live == max(code.live for code in machine(listing))
    assert {"FADD", "FFMA"} <= {code.text.split()[0] for code in machine(listing)}


def test_neighbouring_calls_of_one_function_keep_their_own_code(source, line_of):
    for line in (line_of("the second call") - 1, line_of("the second call")):
        assert sum("STG" in code.text for code in machine(show(source, line=line))) == 1


def test_a_line_of_a_header(source, line_of):
    number = line_of("the inlined line", "blend.cuh")
    for name in ("blend.cuh", "kernels/blend.cuh", source.with_name("blend.cuh")):
        listing = show(source, line=f"{name}:{number}")
        assert [code.text.split()[0] for code in machine(listing)] == ["FADD"]


def test_a_bare_number_needs_one_file_to_refer_to(tmp_path):
    (tmp_path / "parts").mkdir()
    for name in ("one", "two"):
        kernel = f"__global__ void {name}(int *out) {{\n*out += 1;\n}}\n"
        (tmp_path / f"{name}.cuh").write_text(kernel)
    path = tmp_path / "parts" / "all.cu"
    path.write_text('#include "../one.cuh"\n#include "../two.cuh"\n')
    with pytest.raises(regwise.RegwiseError, match=r"several files: one\.cuh, two\.cuh"):
        show(path, line=2, flags=("-lineinfo",))
    (passage,) = passages(show(path, line=2, kernel="two", flags=("-lineinfo",)))
    assert passage.source[0].text == "*out += 1;"


def test_a_range_is_the_sum_of_its_lines(source, line_of):
    first, last = line_of("the call"), line_of("the last line")
    singly = [first, line_of("tile[threadIdx.x] ="), line_of("__syncthreads"), last]
    expected = [code for line in singly for code in machine(show(source, line=line))]
    assert machine(show(source, line=f"{first}-{last}")) == expected


@pytest.mark.parametrize("name", ["lined.ptx", "lined.cubin"])
def test_lines_are_the_sources_whatever_the_input(built, line_of, name):
    expected = machine(show(built / "crowded.cu", line=line_of("the call")))
    listing = show(built / name, line=line_of("the call"))
    assert [code.text for code in machine(listing)] == [code.text for code in expected]
    assert "the call" in passages(listing)[0].source[0].text


@pytest.mark.parametrize(("name", "prefix"), [("plain.ptx", ""), ("lined.ptx", "lined.ptx:")])
def test_a_line_of_ptx(built, name, prefix):
    text = (built / name).read_text().split("\n")
    number = next(n for n, line in enumerate(text, 1) if "bar.sync" in line)
    (code,) = machine(show(built / name, line=f"{prefix}{number}"))
    assert code.text.startswith("BAR.SYNC")


def test_a_line_without_code_names_the_nearest(source, line_of):
    with pytest.raises(regwise.RegwiseError, match=r"no code comes from crowded\.cu:") as caught:
        show(source, line=line_of("a line without code"))
    nearest = line_of("Point origin"), line_of("* scale")
    assert caught.value.help == "the nearest lines with code are {} and {}".format(*nearest)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("crowded.cu", {"line": "other.cuh:2"}, r"no code comes from other.cuh\n.*blend.cuh"),
        ("crowded.cu", {"line": 9999}, "the nearest line with code is"),
        ("crowded.cu", {"variable": "mixde"}, "no variable `mixde`\n.*nearest names: mixed"),
        ("crowded.cu", {"variable": "y"}, "nearest names: origin.y"),
        ("crowded.cu", {"variable": "mixed", "kernel": "crowded"}, "crowded has no variable"),
        ("crowded.cu", {"variable": " "}, "name is empty"),
        ("plain.cubin", {"line": 3}, "-lineinfo"),
        ("plain.cubin", {"variable": "mixed"}, "need the CUDA source"),
        ("plain.cubin", {"ptx": True}, "has no PTX"),
    ],
)
def test_what_cannot_be_shown_is_refused_with_a_next_step(built, name, options, words):
    with pytest.raises(regwise.RegwiseError, match=words):
        show(built / name, **options)


@pytest.mark.parametrize("line", [0, -3, "", "9-3", "3-", "a.cu:", "three", "1" * 5000])
def test_a_misspelled_line_is_refused_before_the_file_is_read(line):
    with pytest.raises(regwise.RegwiseError, match="is not a line"):
        show("missing.cu", line=line)


def test_a_variable_is_followed_from_its_making_to_its_uses(source):
    listing = show(source, variable="gap")
    (kernel,) = listing.kernels
    assert [(v.name, v.places) for v in kernel.variables] == [("gap", ("register",))]
    made, used = machine(listing)
    assert (made.text[:4], [held.name for held in made.writes]) == ("FADD", ["gap"])
    assert used.text.startswith("FFMA")
    assert made.writes[0] in used.reads


def test_a_spilled_element_comes_with_its_stores_and_refills(source):
    whole = machine(show(source, kernel="crowded"))
    name = next(h.name for code in whole if code.spill for h in code.writes if "[" in h.name)
    expected = [c for c in whole if c.spill and name in {h.name for h in c.reads + c.writes}]
    listed = [code for code in machine(show(source, variable=name)) if code.spill]
    assert listed == sorted(expected, key=lambda code: code.offset)
    assert {code.spill.is_store for code in listed} == {True, False}


def test_a_variable_in_memory_and_one_that_is_gone(source):
    opcodes = {code.text.split()[0] for code in machine(show(source, variable="tile"))}
    assert {"STS", "LDS"} <= opcodes
    listing = show(source, variable="unused")
    assert listing.kernels[0].variables[0].places == ()
    assert not machine(listing)


def test_a_pointer_is_not_what_it_points_to(source):
    opcodes = {
        code.text.split()[0] for code in machine(show(source, kernel="roomy", variable="data"))
    }
    assert opcodes
    assert not opcodes & {"LDG.E", "STG.E"}


def test_a_ptx_register_stands_for_a_variable(built):
    register = re.search(r"ld\.shared\.\w+\s+(%\w+)", (built / "plain.ptx").read_text())[1]
    listing = show(built / "plain.ptx", kernel="roomy", variable=register)
    assert any(code.text.startswith("LDS") for code in machine(listing))
    assert all(register in row.ptx.text for row in rows(listing) if row.ptx and not row.machine)


def test_source_that_changed_after_the_build_is_not_quoted(built, tmp_path):
    old = shutil.copy(built / "lined.cubin", tmp_path)
    os.utime(old, (0, 0))
    listing = show(old, kernel="crowded")
    assert {place.text for passage in passages(listing) for place in passage.source} == {None}
    assert any("newer than lined.cubin" in note for note in listing.kernels[0].notes)


def test_ptx_that_cannot_be_assembled_is_listed_alone(tmp_path):
    path = tmp_path / "pasted.ptx"
    path.write_text("ld.global.f32 %f1, [%rd1];\nadd.f32 %f2, %f1, %f1;\n")
    listing = regwise.show(path)
    assert [row.ptx.line for row in rows(listing)] == [1, 2]
    assert not machine(listing)
    assert passages(listing)[0].live is None
