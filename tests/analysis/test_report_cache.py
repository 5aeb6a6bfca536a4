import os
import subprocess
import sys

import pytest

from regwise import explain
from regwise.analysis import report_cache, survey
from regwise.toolchain.nvcc import compile_to_ptx

KERNEL = """#include "size.h"
__global__ void f(int *a) { __shared__ int t[SIZE * SCALE]; t[a[1]] = 1; a[0] = t[a[2]]; }
"""


@pytest.fixture
def surveys(monkeypatch, tmp_path):
    """One entry for each report that is made rather than recalled. The package is a stand-in."""
    (tmp_path / "package").mkdir()
    monkeypatch.setattr(report_cache, "_PACKAGE", tmp_path / "package")
    made, real = [], survey.Survey
    monkeypatch.setattr(survey, "Survey", lambda *a, **k: made.append(1) or real(*a, **k))
    return made


def test_a_repeat_is_recalled_until_a_header_or_a_flag_changes(tmp_path, surveys, monkeypatch):
    monkeypatch.setattr(survey, "start_twin", lambda *_: None)  # names play no part here
    source, header = tmp_path / "f.cu", tmp_path / "include/size.h"
    header.parent.mkdir()
    source.write_text(KERNEL)
    header.write_text("#define SIZE 50\n")

    def report(scale=1):
        flags = ["-lineinfo", f"-I{header.parent}", f"-DSCALE={scale}"]
        return explain(source, arch="sm_90", flags=flags)

    first = report()
    assert (report(), first.kernels[0].shared_bytes, len(surveys)) == (first, 200, 1)
    before = header.stat()
    header.write_text("#define SIZE 60\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert report().kernels[0].shared_bytes == 240
    assert report(scale=2).kernels[0].shared_bytes == 480
    (tmp_path / "size.h").write_text("#define SIZE 70\n")
    assert report().kernels[0].shared_bytes == 280


@pytest.fixture
def ptx(tmp_path):
    (tmp_path / "k.cu").write_text("out[0] = 1;\n")
    (tmp_path / "k.ptx").write_text(
        f'.version 8.0\n.target sm_90\n.address_size 64\n.file 1 "{tmp_path}/k.cu"\n'
        ".visible .entry k() {\n.loc 1 1 1\nret;\n}\n"
    )
    return tmp_path / "k.ptx"


def test_options_quoted_sources_tools_and_regwise_itself_count(ptx, surveys, monkeypatch, tmp_path):
    changes = [
        lambda: None,
        lambda: ptx.write_text(ptx.read_text() + "\n"),
        lambda: (tmp_path / "k.cu").write_text("out[0] = 2;\n"),
        lambda: (tmp_path / "package/new.py").write_text(""),
        lambda: monkeypatch.setattr(report_cache, "_tools", lambda _: ["another ptxas"]),
    ]
    for count, change in enumerate(changes, 1):
        change()
        assert explain(ptx) == explain(ptx)
        assert len(surveys) == count
    assert explain(ptx, block=64).kernels[0].launch.block == 64


def test_a_repeat_imports_none_of_the_analyses(ptx):
    explain(ptx)
    script = "import regwise, sys; regwise.explain(sys.argv[1]); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script, ptx], text=True)
    assert "regwise.analysis.explain" in output.split()
    assert not {"numpy", "regwise.analysis.study", "regwise.naming"}.intersection(output.split())


def test_an_edit_is_seen_in_a_source_whose_name_the_ptx_escapes(tmp_path, surveys):
    source, ptx = tmp_path / "größe.cu", tmp_path / "k.ptx"
    source.write_text("__global__ void f(int *a) { a[0] = a[1]; }\n")
    ptx.write_text(compile_to_ptx(source, ["-lineinfo"], "sm_90").ptx)
    assert "größe" not in ptx.read_text()
    assert (explain(ptx) == explain(ptx), len(surveys)) == (True, 1)
    source.write_text("__global__ void f(int *b) { b[0] = b[1]; }\n")
    explain(ptx)
    assert len(surveys) == 2
