import pytest

from regwise.binary.fatbin import read_fatbin
from regwise.ptx.fingerprint import fingerprint, stable_name
from regwise.ptx.parser import parse
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool

EARLIER_KERNEL = """
__global__ void earlier(int* data) {
    int local[40];
    for (int i = 0; i < data[0]; ++i) local[i] = printf("%d", i);
    assert(local[data[1]]);
}
"""


def fingerprints(ptx):
    module = parse(ptx)
    return {stable_name(k.name): fingerprint(module, k.name) for k in module.kernels}


def changed(before, after):
    old, new = fingerprints(before), fingerprints(after)
    return {name for name in old if old[name] != new[name]}


def test_line_information_makes_no_difference(constructs):
    assert changed(constructs().ptx, constructs("-lineinfo").ptx) == set()


def test_the_ptx_in_a_fatbin_agrees_with_the_file(constructs, kernels, tmp_path):
    output = tmp_path / "out.fatbin"
    flags = ["-fatbin", "-gencode=arch=compute_90,code=compute_90", "-o", output]
    run_tool(find_tool("nvcc").path, [*flags, kernels / "constructs.cu"]).check_returncode()
    (member,) = read_fatbin(output.read_bytes())
    embedded = member.content().decode()
    assert embedded != constructs().ptx
    assert changed(constructs().ptx, embedded) == set()


@pytest.mark.parametrize("flags", [(), ("-rdc=true",)])
def test_another_folder_and_an_added_kernel_make_no_difference(
    constructs, kernels, tmp_path, flags
):
    source = (kernels / "constructs.cu").read_text()
    moved = tmp_path / "constructs.cu"
    moved.write_text(source.replace("<stdio.h>\n", f"<stdio.h>\n{EARLIER_KERNEL}"))
    before, after = constructs(*flags).ptx, compile_to_ptx(moved, flags, "sm_90").ptx
    assert {k.name for k in parse(before).kernels} - {k.name for k in parse(after).kernels}
    assert changed(before, after) == set()


def test_a_change_in_the_source_changes_just_the_kernels_it_reaches(constructs, kernels, tmp_path):
    edits = {
        "0.25f, -0.5f": "0.25f, -0.75f",
        "2 * x": "3 * x",
        "__maxnreg__(48)": "__maxnreg__(56)",
        "&table[4]": "&table[5]",
        "{ %d; }": "{ %u; }",
    }
    source = (kernels / "constructs.cu").read_text()
    for old, new in edits.items():
        source = source.replace(old, new)
    (tmp_path / "constructs.cu").write_text(source)
    edited = compile_to_ptx(tmp_path / "constructs.cu", [], "sm_90").ptx
    expected = {"inlined", "indirect", "dispatched", "textured", "initialised", "talkative"}
    assert changed(constructs().ptx, edited) == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("bra chosen", "bra last"),
        ("case<2>, last", "case1, case0, last"),
        ("@!%p1 exit", "@%p1 exit"),
        ("[%rd1+2*4]", "[%rd1+3*4]"),
        ("ld.param.u32 %r01", "ld.param.s32 %r01"),
        (".reqntid 32, 2", ".reqntid 32, 4"),
        (".align 16 out", ".align 8 out"),
        ("st.u32 [a], 1", "st.u32 [a], 2"),
        ("%rd2", "%rd0"),
        ('64\n.pragma "nounroll";', "64"),
        ("sm_90a", "sm_90"),
    ],
)
def test_any_change_to_the_ptx_counts(kernels, old, new):
    text = (kernels / "handwritten.ptx").read_text()
    assert "jumps" in changed(text, text.replace(old, new))


def test_a_line_number_counts_only_if_the_program_uses_it_too():
    def ptx(line, other_use):
        return f""".version 8.0 .target sm_90 .address_size 64
        .extern .func __assertfail(.param .b64 m, .param .b64 f, .param .b32 n);
        .entry k() {{
            .reg .b32 %r; .param .b64 m, f; .param .b32 n;
            mov.b32 %r, {line}; st.param.b32 [n], %r; {other_use}
            call __assertfail, (m, f, n);
        }}"""

    assert changed(ptx(7, ""), ptx(8, "")) == set()
    store = "st.global.b32 [0], %r;"
    assert changed(ptx(7, store), ptx(8, store)) == {"k"}


@pytest.mark.parametrize(
    ("name", "stable"),
    [
        ("_Z4fluxPd", "_Z4fluxPd"),
        ("_ZN36_GLOBAL__N__1a31256a_4_a_cu_0badcafe1kEv", "_ZN12_GLOBAL__N_11kEv"),
        ("_ZN2v136_GLOBAL__N__1a31256a_4_a_cu_0badcafe1kEv", "_ZN2v112_GLOBAL__N_11kEv"),
        ("_ZN30_INTERNAL_1a31256a_4_a_cu_main1fEv", "_ZN9_INTERNAL1fEv"),
        ("__nv_static_21__1a31256a_4_a_cu_main__Z1kv", "_Z1kv"),
        ("_ZL1kv__intern__9f8e7d6c5b4a3210", "_ZL1kv"),
    ],
)
def test_stable_names(name, stable):
    assert stable_name(name) == stable
