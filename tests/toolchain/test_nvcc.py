import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from regwise.binary.cubin import Cubin
from regwise.model.errors import RegwiseError
from regwise.toolchain import nvcc
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.nvcc_flags import read_flags
from regwise.toolchain.ptxas import assemble
from regwise.toolchain.tools import find_tool

VARIED = Path(__file__).with_name("varied.cu")
TWO_TARGETS = "-gencode arch=compute_80,code=sm_86 -gencode=arch=compute_90,code=[sm_90,compute_90]"


def machine_code(cubin):
    return {name: (cubin.code_digest(name), cubin.resources(name)) for name in cubin.kernels}


@pytest.mark.parametrize(
    ("flags", "arch", "stem"),
    [
        ("-c -arch=sm_90 -O3 --use_fast_math -maxrregcount 24 -Xptxas -O1,-v -DSCALE=3", None, ""),
        ("-dc -G -arch sm_80 --fmad=false", "sm_80", ""),
        (f"-c {TWO_TARGETS} -lineinfo", "sm_86", ".compute_80"),
        ("-c -arch=sm_90a", None, ".compute_90a"),
    ],
)
@pytest.mark.long(but_first=1)
def test_gives_the_ptx_and_machine_code_of_the_real_build(tmp_path, flags, arch, stem):
    shutil.copy(VARIED, tmp_path)
    build = [find_tool("nvcc").path, *shlex.split(flags), "--keep", "varied.cu"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    ours = compile_to_ptx(Path("varied.cu"), shlex.split(flags), arch, cwd=tmp_path)
    assert ours.ptx == (tmp_path / f"varied{stem}.ptx").read_text()
    (real,) = tmp_path.glob(f"varied{stem}*.cubin")
    expected = machine_code(Cubin(real.read_bytes()))
    assert len(expected) == 2
    assert machine_code(Cubin(assemble(ours.ptx, ours.recipe).cubin)) == expected


def test_a_pasted_build_line_writes_nothing_here(tmp_path, monkeypatch):
    folder = tmp_path / "my project é"
    folder.mkdir()
    shutil.copy(VARIED, folder / "it's varied.cpp")
    (folder / "flags.rsp").write_text('"-DSCALE=1234.0f" -arch=sm_80\r\n', encoding="utf-8-sig")
    before = sorted(folder.iterdir())
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "--keep -maxrregcount=40")
    line = (
        "/usr/bin/nvcc -forward-unknown-to-host-compiler --options-file flags.rsp -Wall -MD -MT a.o"
        " -MF a.o.d -x cu -dlto -c other.cu main.o -o a.o --time times.csv -Xcompiler -fPIC -lm"
    )
    result = compile_to_ptx(Path("it's varied.cpp"), line.split(), None, cwd=folder)
    assert sorted(folder.iterdir()) == before
    assert "0f449A4000" in result.ptx
    assert result.recipe.arch == "sm_80"
    assert result.recipe.options == ("--compile-only", "--maxrregcount=40")


@pytest.mark.parametrize(
    ("flags", "arch", "target", "assembled_for"),
    [
        ("", "sm_89", "sm_89", "sm_89"),
        ("-arch=sm_80", "sm_90", "sm_90", "sm_90"),
        ("-arch=compute_80", None, "sm_80", "sm_80"),
        ("-arch=all-major", "sm_90", "sm_90", "sm_90"),
    ],
)
def test_chooses_the_target(flags, arch, target, assembled_for):
    result = compile_to_ptx(VARIED, flags.split(), arch)
    assert f".target {target}\n" in result.ptx
    assert result.recipe.arch == assembled_for


def test_the_cache_sees_edited_and_shadowed_headers(tmp_path, monkeypatch):
    for name in ("first", "second é"):
        (tmp_path / name).mkdir()
    source, header = tmp_path / "k.cu", tmp_path / "second é/value.h"
    source.write_text("#include <value.h>\n__global__ void k(int *x) { *x = VALUE; }\n")
    header.write_text("#define VALUE 1111\n")

    def build():
        return compile_to_ptx(source, ["-Ifirst", "-I", "second é"], "sm_90", cwd=tmp_path)

    first = build()
    assert first.dependencies[0] == source
    assert header in first.dependencies
    with monkeypatch.context() as patch:
        patch.delattr(nvcc, "run_tool")
        (tmp_path / "report.json").touch()
        assert build() == first
    saved = header.stat()
    header.write_text("#define VALUE 2222\n")
    os.utime(header, ns=(saved.st_atime_ns, saved.st_mtime_ns))
    assert "2222" in build().ptx
    (tmp_path / "first/value.h").write_text("#define VALUE 3333\n")
    assert "3333" in build().ptx


def test_a_compile_error_has_the_compilers_words(tmp_path):
    (tmp_path / "k.cu").write_bytes(b"__global__ void k() { nonesuch(); } // caf\xe9\n")
    with pytest.raises(RegwiseError, match=r'k\.cu\(1\): error: identifier "nonesuch"'):
        compile_to_ptx(tmp_path / "k.cu", [], "sm_90")


def test_a_compile_error_shows_the_flags_that_were_used(tmp_path):
    (tmp_path / "k.cu").write_text('#include "absent.h"\n')
    with pytest.raises(RegwiseError, match=r"flags lack: -Iinclude '-DNAME=a b'$"):
        compile_to_ptx(tmp_path / "k.cu", ["-Iinclude", "-c", "-DNAME=a b"], "sm_90")


@pytest.mark.parametrize(
    ("flags", "arch", "words"),
    [
        (["--nonesuch"], "sm_90", "Unknown option '--nonesuch'"),
        (["-I"], "sm_90", "-I needs a value"),
        (["-arch=hopper"], "sm_90", "hopper"),
        ([], "sm_999", "Unsupported gpu architecture"),
    ],
)
def test_bad_flags_are_named(flags, arch, words):
    with pytest.raises(RegwiseError, match=words):
        compile_to_ptx(VARIED, flags, arch)


def test_a_file_name_never_reaches_nvccs_shell(tmp_path):
    source = tmp_path / "$(touch made).cu"
    source.touch()
    with pytest.raises(RegwiseError, match="to a shell"):
        compile_to_ptx(source, [], "sm_90", cwd=tmp_path)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-O3 -Xptxas -arch=sm_80", []),
        ("-arch=native", []),
        ("-arch sm_80 --gpu-architecture=sm_90a", ["sm_90a"]),
        ("-arch=compute_80 -code=sm_80,sm_86", ["sm_80", "sm_86"]),
        (TWO_TARGETS, ["sm_86", "sm_90"]),
        ('--generate-code=code="sm_89,lto_86",arch=compute_80', ["sm_89", "sm_86"]),
        ("-gencode arch=compute_75,code=compute_75 -arch=sm_100f", ["sm_100f", "sm_75"]),
    ],
)
def test_flag_architectures(flags, expected):
    targets = read_flags(flags.split(), Path()).targets
    assert list(dict.fromkeys(target.real for target in targets)) == expected


def test_warnings_do_not_bury_the_error(tmp_path):
    unused = "".join(f"    int idle{n};\n" for n in range(30))
    source = tmp_path / "noisy.cu"
    source.write_text(
        f"__device__ void noisy() {{\n{unused}}}\n__global__ void k() {{ missing(); }}\n"
    )
    with pytest.raises(RegwiseError) as failure:
        compile_to_ptx(source, (), "sm_90")
    assert '"missing" is undefined' in failure.value.detail.splitlines()[0]
