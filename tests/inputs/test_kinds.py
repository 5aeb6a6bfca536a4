import sys
from pathlib import Path

import pytest

from regwise.binary.cubin import Cubin
from regwise.inputs.assembly import build, build_kernels
from regwise.inputs.kinds import SIZE_LIMIT_BYTES, make_request, read_kernels
from regwise.inputs.request import Request
from regwise.model.errors import RegwiseError
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import make_recipe
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool

KERNELS = Path(__file__).parents[1] / "kernels"


def load_kernels(path, *, pattern=None, arch=None, flags=()):
    return read_kernels(make_request(path, pattern, arch, flags))


@pytest.fixture(scope="module")
def ptx():
    return compile_to_ptx(KERNELS / "bounds.cu", (), "sm_75").ptx


@pytest.fixture(scope="module")
def cubin(ptx):
    return build(ptx, make_recipe("sm_86")).cubin.data


@pytest.fixture
def load(tmp_path):
    def run(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_kernels(path, **options)

    return run


def test_source_gives_the_machine_code_of_the_users_build(tmp_path):
    flags = ["-arch=sm_86", "-maxrregcount=40", "--use_fast_math"]
    arguments = ["-cubin", *flags, KERNELS / "memory.cu", "-o", tmp_path / "real.cubin"]
    run_tool(find_tool("nvcc").path, arguments).check_returncode()
    real = Cubin((tmp_path / "real.cubin").read_bytes())
    kernels = load_kernels(KERNELS / "memory.cu", flags=flags)
    assert {kernel.name for kernel in kernels} == set(real.kernels)
    for kernel in kernels:
        assert kernel.arch == "sm_86"
        assert Cubin(kernel.cubin).code_digest(kernel.name) == real.code_digest(kernel.name)


def test_a_build_with_lines_stands_in_only_where_its_code_is_the_same(ptx):
    recipe = make_recipe("sm_90")
    real, other = build(ptx, recipe), build(ptx.replace("bar.sync \t0", "bar.sync 1"), recipe)
    request = Request(path=Path("a.ptx"), content=b"", pattern=None, arch=None, flags=())
    kernels = {k.name: k for k in build_kernels(request, "ptx", lambda: real, lambda: other)}
    assert (kernels["capped"].cubin, kernels["capped"].notes) == (other.cubin.data, ())
    assert kernels["bounded"].cubin == real.cubin.data
    assert "-lineinfo changes" in kernels["bounded"].notes[0]


def test_content_outweighs_the_name(load, ptx, cubin):
    assert {(k.origin, k.arch) for k in load("wrong.cu", ptx)} == {("ptx", "sm_75")}
    assert {(k.origin, k.arch) for k in load("wrong.ptx", cubin)} == {("cubin", "sm_86")}
    assert [k.name for k in load("pasted.txt", "add.s32 %r1, %r2, 1;")] == ["fragment"]
    assert [k.demangled for k in load("pasted", "__global__ void f() {}")] == ["f()"]


def test_ptx_as_editors_save_it(load, ptx):
    saved = b"\xef\xbb\xbf// caf\xe9\r\n" + ptx.replace("\n", "\r\n").encode()
    digests = [
        [Cubin(kernel.cubin).code_digest(kernel.name) for kernel in load(name, content)]
        for name, content in [("clean.ptx", ptx), ("as saved.ptx", saved)]
    ]
    assert digests[0] == digests[1]


def test_the_architecture_of_ptx(load, ptx):
    assert load("a.ptx", ptx, arch="sm_120")[0].arch == "sm_120"
    assert load("a.ptx", ptx, flags=["-arch=sm_80"])[0].arch == "sm_80"
    maxwell = load("a.ptx", ptx.replace("sm_75", "sm_52"))[0]
    assert Cubin(maxwell.cubin).arch == maxwell.arch
    assert f"is for sm_52, and was assembled for {maxwell.arch}" in maxwell.notes[0]


def test_ptx_too_new_for_ptxas_is_kept_with_the_reason(load, ptx):
    kernel = load("a.ptx", ptx.replace(".version ", ".version 9"))[0]
    assert kernel.cubin is None
    assert "too new for ptxas" in kernel.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.cu", "", "a.cu is empty"),
        ("a.ptx", " \n", "a.ptx is empty"),
        ("a.cubin", "text", "no ELF header"),
        ("a.cubin", b"\x7fELF\x02", "a.cubin: the binary is truncated"),
        ("a.cu", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not CUDA source, PTX or a cubin"),
        ("notes.txt", "Buy milk.", "not CUDA source, PTX or a cubin"),
        ("a.cu", "__global__ void f() {}".encode("utf-16"), "UTF-16"),
        ("a.hip", "__global__ void f() {}", "HIP"),
        ("a.fatbin", b"\x50\xed\x55\xba\x01\0", "header is cut short"),
        ("a.cu", "__global__ void f() { missing(); }", 'identifier "missing" is undefined'),
        ("a.cu", "template <int N> __global__ void f() {}", "has no kernel"),
        ("a.ptx", ".version 8.0\n.target sm_90\n.address_size 64\n", "has no kernel"),
    ],
)
def test_bad_files(load, name, content, message):
    with pytest.raises(RegwiseError, match=message):
        load(name, content)


def test_bad_ptx_is_refused_in_ptxas_words_under_its_own_name(load, ptx):
    with pytest.raises(RegwiseError, match=r"broken\.ptx, line \d+; error"):
        load("broken.ptx", ptx.replace("bar.sync", "bar.sink"))
    with pytest.raises(RegwiseError, match=r"cut\.ptx"):
        load("cut.ptx", ptx[:-60])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arch": "sm_90"}, "compiled for sm_86, not sm_90"),
        ({"arch": "sm_99"}, "unknown architecture"),
        ({"flags": ["-O3"]}, "compiled already"),
        ({"pattern": "other"}, "its kernels are"),
    ],
)
def test_options_that_do_not_fit_a_cubin(load, cubin, options, message):
    with pytest.raises(RegwiseError, match=message):
        load("a.cubin", cubin, **options)


def test_paths_that_lead_to_no_input(tmp_path):
    huge = tmp_path / "huge.ptx"
    with huge.open("wb") as file:
        file.truncate(SIZE_LIMIT_BYTES + 1)
    cases = {
        tmp_path / "missing.cu": "No such file",
        tmp_path: "Is a directory",
        huge: "larger than the limit",
        Path(sys.executable): "no compiled CUDA kernel",
    }
    for path, message in cases.items():
        with pytest.raises(RegwiseError, match=message):
            load_kernels(path)
