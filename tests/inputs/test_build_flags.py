"""Source that compiles only with its build's flags. nvcc's own output is the oracle."""

import json
import re
import subprocess

import pytest

import regwise
from regwise.analysis import survey
from regwise.binary.cubin import Cubin
from regwise.inputs.kinds import read_kernels
from regwise.inputs.objects import request_for
from regwise.toolchain.tools import find_tool

SOURCES = {
    "src/step.cu": """#include "tile.cuh"
__device__ float total(const float* x);
extern "C" __global__ void step(float* x) { float own = x[1] * 3; x[0] = total(x) + own; }
template __global__ void fill<float>(float*);
""",
    "src/total.cu": """__device__ float hungry(const float* x);
__device__ float total(const float* x) { return hungry(x) + 1; }
""",
    "src/hungry.cu": """__device__ float hungry(const float* x) {
  float v[64];
  for (int i = 0; i < 64; ++i) v[i] = x[i];
#pragma unroll 1
  for (int round = 0; round < x[0]; ++round)
    for (int i = 0; i < 64; ++i) v[i] += v[(i + 7) % 64];
  return v[0] + v[1];
}
""",
    "src/unrelated.cu": "#error the link does not need this\n",
    "include/tile.cuh": """template <class T> __global__ void fill(T* x) {
  __shared__ T tile[WIDTH];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = tile[WIDTH - 1 - threadIdx.x];
}
""",
}
BUILD = "nvcc -I../include -DWIDTH=32 -arch=sm_90 -rdc=true -lineinfo"


def write_database(root, *commands):
    entries = [{"directory": ".", "file": f"../src/{f}", "command": c} for f, c in commands]
    (root / "build/compile_commands.json").write_text(json.dumps(entries))


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    root = tmp_path_factory.mktemp("a checkout")
    for folder in ("src", "include", "build"):
        (root / folder).mkdir()
    for name, text in SOURCES.items():
        (root / name).write_text(text)
    return root


@pytest.fixture
def root(sources, monkeypatch):
    monkeypatch.chdir(sources)
    names = ("step.cu", "unrelated.cu", "total.cu", "hungry.cu")
    write_database(sources, *((name, BUILD) for name in names))
    return sources


@pytest.fixture(scope="module")
def cubins(sources, nvcc):
    names, build = ("step", "total", "hungry"), sources / "build"
    nvcc(*BUILD.split()[1:], "-cubin", *(f"../src/{n}.cu" for n in names), cwd=build, arch=False)
    return [f"build/{name}.cubin" for name in names]


def kernels(path, *flags, pattern=None):
    return read_kernels(request_for(path, pattern, None, flags))


def test_relocatable_code_has_the_counts_of_the_linked_program(root, cubins):
    nvlink = [find_tool("ptxas").path.with_name("nvlink"), "-arch=sm_90", "-v", "-o", "linked"]
    log = subprocess.check_output([*nvlink, *cubins], text=True, stderr=subprocess.STDOUT)
    counts = re.search(r"'step':\n.*used (\d+) registers.* (\d+) stack", log).groups()
    (step,) = regwise.explain("src/step.cu", kernel="step").kernels
    assert (step.registers.allocated, step.stack_bytes) == tuple(map(int, counts))
    assert step.final
    assert step.registers.allocated > 64
    assert "linked with total.cu, hungry.cu;" in step.notes[0]
    assert step.notes[1] == "the flags are from build/compile_commands.json"
    # The callees have lines of other PTX, by which none of their values may be named.
    assert sum(holder.registers for holder in step.holders if holder.kind != "unnamed") <= 3


def test_what_the_link_lacks_is_named_and_can_be_given(root, cubins):
    write_database(root, ("step.cu", BUILD), ("total.cu", BUILD))
    (step,) = kernels("src/step.cu", pattern="step")
    assert Cubin(step.cubin).relocatable
    assert "nothing known defines `hungry`" in step.notes[0]
    for given, is_logged in [("src/hungry.cu", True), (cubins[-1], False)]:
        (step,) = kernels("src/step.cu", given, pattern="step")
        assert Cubin(step.cubin).resources("step").registers > 64
        assert (step.ptxas_log is not None) == is_logged


def test_a_header_gives_its_own_kernels_as_a_source_instantiates_them(root):
    (fill,) = kernels("include/tile.cuh")
    assert fill.demangled == "void fill<float>(float*)"
    assert "for src/step.cu, which includes this file" in fill.notes[-1]


def test_of_two_commands_a_given_flag_picks_one(root):
    other = "nvcc -I../include -DWIDTH=64 -DFAST -o fast.o"
    write_database(root, ("step.cu", BUILD), ("step.cu", other))
    request = request_for("src/step.cu", None, None, ())
    assert request.notes[1].endswith("as fast.o: add `-- -DWIDTH=64 -DFAST` for that")
    assert "-DWIDTH=64" in request_for("src/step.cu", None, None, ["-DFAST"]).flags


@pytest.mark.long
def test_each_architecture_is_reported_and_a_changed_entry_is_seen(root, monkeypatch):
    monkeypatch.setattr(survey, "start_twin", lambda *_: None)  # names are not the point
    (root / "src/alone.cu").write_text('#include "tile.cuh"\nauto* used = fill<float>;\n')
    command = "nvcc -I../include -gencode=arch=compute_80,code=[sm_80,sm_86] -lineinfo -DWIDTH=32"
    write_database(root, ("alone.cu", command))
    report = regwise.explain("src/alone.cu")
    assert [(k.arch, k.shared_bytes) for k in report.kernels] == [("sm_80", 128), ("sm_86", 128)]
    write_database(root, ("alone.cu", command.replace("32", "64")))
    assert [k.shared_bytes for k in regwise.explain("src/alone.cu", arch="sm_86").kernels] == [256]


def test_the_command_line_names_a_database(root, regwise_here):
    run = regwise_here("explain", "src/step.cu", "-p", "src")
    assert (run.returncode, "src/compile_commands.json does not exist" in run.stderr) == (2, True)
