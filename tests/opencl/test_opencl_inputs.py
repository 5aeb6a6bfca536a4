"""OpenCL C without a GPU, through clang and libclc."""

import re
from pathlib import Path

import pytest

import regwise
from regwise.binary.cubin import Cubin
from regwise.hardware.terms import as_opencl_expression, in_terms
from regwise.inputs.opencl import compile_opencl
from regwise.model.errors import RegwiseError
from regwise.toolchain import opencl_driver
from regwise.toolchain.ptxas import assemble, make_recipe

KERNELS = Path(__file__).parent / "kernels"
CAP = "-cl-nv-maxrregcount=32"
CUDAS_WORDS = re.compile(
    r"CUDA|nvcc|__(?!attribute|constant\b)\w+__|(?<!nv)-maxrregcount|launch bounds|\bshared\b"
    r"|\bthreads?\b|threadIdx|(?<![-`&])\bblocks?\b(?![\[`])"
)

pytestmark = pytest.mark.usefixtures("clang")


@pytest.fixture(autouse=True)
def no_driver(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("regwise.inputs.opencl.local_gpus", list)


def test_a_file_is_explained_in_opencls_terms(regwise_here):
    result = regwise_here("explain", KERNELS / "stack.cl", "--", CAP)
    report = regwise.explain(KERNELS / "stack.cl", flags=[CAP], overview=True)

    assert result.returncode == 0, result.stderr
    assert CUDAS_WORDS.findall(result.stdout) == []
    assert "the driver's counts may differ" in result.stdout
    crowded, advance = report.kernels
    assert (crowded.language, crowded.registers.allocated) == ("opencl", 32)
    assert all(name.startswith("sums[") for name in crowded.spilled[0].names)
    assert not crowded.spilled[0].guesses
    assert "`-cl-nv-maxrregcount=40`" in crowded.findings[0].help
    (escape,) = advance.findings
    assert escape.message.startswith("`block` (24 B) is in private memory")
    assert "always_inline" in escape.help
    assert escape.remedies[0].compiled.stack_bytes == 0


def test_attributes_and_local_arguments_reach_the_report_of_a_pyopencl_kernel(cl, queue_of):
    source = (KERNELS / "gather.cl").read_text().replace("40", "WIDTH")
    program = cl.Program(queue_of("pocl").context, source).build("-D WIDTH=48")

    (kernel,) = regwise.explain(program.gather).kernels

    assert (kernel.launch.block, kernel.launch.dynamic_shared_bytes) == (64, None)
    assert kernel.findings[0].message.startswith("`window` (192 B) is in private memory")
    assert any(v.name == "line.shift" and v.certain for v in kernel.variables)


def test_fit_writes_a_binary_and_no_plan(tmp_path):
    output, plan = tmp_path / "gather.ptx", tmp_path / "regwise.toml"

    fit = regwise.fit(KERNELS / "gather.cl", registers=24, output=output, plan=plan, budget=1)

    cubin = Cubin(assemble(output.read_text(), make_recipe("sm_90")).cubin)
    assert cubin.resources("gather").registers == fit.kernels[0].registers.allocated <= 24
    assert not plan.exists()
    assert "clCreateProgramWithBinary" in fit.notes[-1]


def test_built_in_functions_that_libclc_lacks_assemble(tmp_path):
    (tmp_path / "a.cl").write_text(
        """kernel void f(global float4 *a, global long *n) {
            a[get_global_linear_id()] = native_sin(a[get_global_offset(0)]);
            work_group_barrier(CLK_GLOBAL_MEM_FENCE);
            printf("%ld", atom_add(n, 1L));
        }"""
    )
    compilation = compile_opencl(tmp_path / "a.cl", ["-cl-std=CL3.0"], "sm_90")
    assert compilation.ptx.count("sin.approx") == 4
    assert "f" in Cubin(assemble(compilation.ptx, compilation.recipe).cubin).kernels


def test_an_edited_header_is_seen_in_a_folder_with_a_space(tmp_path):
    folder = tmp_path / "my headers"
    folder.mkdir()
    source = tmp_path / "scale it.cl"
    text = '// gr\xf6\xdfe\n#include "n.h"\nkernel void scale(global int *a) { *a = N; }\n'
    source.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode("latin-1"))
    for number in (1234, 5678):
        (folder / "n.h").write_text(f"#define N {number}\n")
        compilation = compile_opencl(source, ["-I", str(folder)], "sm_90")
        assert str(number) in compilation.ptx
        assert compilation.dependencies == (source, folder / "n.h")


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("kernel void f(global int *a) { *a = N; }", [], "undeclared identifier 'N'"),
        ("int f(int a) { return a; }", [], "has no kernel"),
        ("int g(); kernel void f(global int *a) { *a = g(); }", [], "nor libclc defines `g`"),
        ("kernel void f() {}", ["-maxrregcount=32"], "is nvcc's"),
    ],
)
def test_bad_input_is_refused(tmp_path, text, flags, message):
    (tmp_path / "a.cl").write_text(text)
    with pytest.raises(RegwiseError, match=message):
        regwise.explain(tmp_path / "a.cl", flags=flags)


def test_without_a_compiler_the_message_and_doctor_say_how_to_get_one(monkeypatch, tmp_path):
    from regwise.diagnosis.opencl import check_opencl

    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RegwiseError, match="apt install clang-19 libclc-19"):
        regwise.explain(KERNELS / "gather.cl")
    *_, check = check_opencl()
    assert (check.status, check.problems[0].help) == (
        "missing",
        "sudo apt install clang-19 libclc-19",
    )


def test_a_driver_is_chosen_by_its_vendor_and_builds_a_file(tmp_path):
    devices = opencl_driver.devices_of("pocl")
    if not devices:
        pytest.skip("needs PoCL")
    assert opencl_driver.devices_of("no such vendor") == []
    (tmp_path / "a.cl").write_text("\nkernel void twice(global int *a) { *a *= N; }")

    assert b"twice" in opencl_driver.build_file(devices[0], tmp_path / "a.cl", ["-D", "N=2"]).binary
    with pytest.raises(RegwiseError, match=r"a\.cl:2:.*undeclared identifier"):
        opencl_driver.build_file(devices[0], tmp_path / "a.cl", [])


@pytest.mark.parametrize(
    ("cuda", "opencl"),
    [
        ("local memory, not shared memory.", "private memory, not local memory."),
        ("2 blocks of 1 thread; use --block", "2 work-groups of 1 work-item; use --block"),
        ("`block` and `a.shared` at thread.cl:3", "`block` and `a.shared` at thread.cl:3"),
        ("`-maxrregcount=9` a thread `x`", "`-cl-nv-maxrregcount=9` a work-item `x`"),
    ],
)
def test_only_regwises_own_words_are_respelled(cuda, opencl):
    assert in_terms("opencl", cuda) == opencl
    assert in_terms("cuda", cuda) == cuda


def test_indices_are_spelled_as_calls():
    spelled = as_opencl_expression("blockIdx.y * blockDim.y + threadIdx.x")
    assert spelled == "get_group_id(1) * get_local_size(1) + get_local_id(0)"
