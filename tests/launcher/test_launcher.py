"""The launcher in front of the real nvcc. ptxas's log and cuobjdump say what was built."""

import os
import re
import shutil
import subprocess
import sys

import pytest

import regwise
from regwise.binary.cubin import Cubin
from regwise.model.passes import Park, Restrict
from regwise.model.plan import Plan
from regwise.toolchain.demangle import short_name
from regwise.toolchain.tools import find_tool

FLAGS = ["-Iinclude"]
CAP = Plan(max_registers=64)
PARKED = Plan(max_threads=256, min_blocks=4, passes=(Park(pressure=48, shared_bytes=49152),))
COPY = "__global__ void copy(float* to, float* from) { to[0] = from[0]; to[9] = from[9]; }\n"
CALLS = """#include "mix.cuh"
__device__ __noinline__ void work(float* x, int n) { mix(x, n); }
extern "C" __global__ void first(float* x, int n) { work(x, n); }
extern "C" __global__ void second(float* x, int n) { work(x + 1, n); }
"""


@pytest.fixture
def build(nvcc, launcher, project):
    def run(*flags, cwd=project, arch="-arch=sm_90", source="main.cu"):
        return nvcc(arch, *FLAGS, *flags, source, cwd=cwd, launcher=launcher, arch=False).stderr

    return run


def codes(path):
    cubin = Cubin(path.read_bytes())
    return {short_name(name): cubin.code_digest(name) for name in cubin.kernels}


def registers(path):
    """By (architecture, kernel)."""
    command = [find_tool("cuobjdump").path, "-res-usage", path]
    parts = re.split(r"arch = (\w+)", subprocess.check_output(command, text=True))[1:]
    return {
        (arch, short_name(name)): int(count)
        for arch, text in zip(parts[::2], parts[1::2], strict=True)
        for name, count in re.findall(r"Function (\S+):\s+REG:(\d+)", text)
    }


def test_planned_kernels_get_the_timed_code_in_another_folder(project, write_plans, nvcc, build):
    spilling = Plan(max_threads=256, min_blocks=4, shared_spilling=True)
    plans = {"plain": CAP, "bounded": spilling, "hidden": CAP, "physics::generic<double>": CAP}
    tuned = write_plans(project / "main.cu", plans, FLAGS)
    moved = shutil.copytree(project, project.with_name("elsewhere"))
    assert "warning" not in build("-cubin", "-lineinfo", cwd=moved)
    nvcc("-arch=sm_90", *FLAGS, "-cubin", "main.cu", cwd=project, arch=False)
    stock = codes(project / "main.cubin")
    assert all(stock[name] != tuned[name].best.code for name in plans)
    assert codes(moved / "main.cubin") == stock | {name: tuned[name].best.code for name in plans}


@pytest.mark.long
def test_other_targets_depfiles_and_the_log_are_as_ever(project, write_plans, build):
    write_plans(project / "main.cu", {"plain": CAP}, FLAGS)
    log = build("-gencode=arch=compute_80,code=sm_80", "-c", "-MD", "-Xptxas=-v")
    counts = registers(project / "main.o")
    assert counts["sm_90", "plain"] == 64 < counts["sm_80", "plain"]
    assert log.count("Compiling entry function") == 10
    assert "warning" not in log
    assert "mix.cuh" in (project / "main.d").read_text()


@pytest.mark.parametrize(
    ("flags", "arch", "words"),
    [
        (["-DEDITED"], "sm_90", "source or compiler flags have changed"),
        (["-Xptxas=-O2"], "sm_90", "--opt-level=2"),
        (["-rdc=true"], "sm_90", "--compile-only"),
        ([], "sm_80", "tuned for sm_90"),
    ],
)
@pytest.mark.long(but_first=1)
def test_another_build_is_stock_with_a_warning(project, write_plans, build, flags, arch, words):
    source = project / "main.cu"
    edit = "#ifdef EDITED\n x[0] = 1;\n#endif\n  mix(x, rounds);"
    source.write_text(source.read_text().replace("  mix(x, rounds);", edit))
    write_plans(source, {"plain": CAP}, FLAGS)
    assert words in build("-cubin", *flags, arch=f"-arch={arch}")
    cubin = Cubin((project / "main.cubin").read_bytes())
    assert cubin.resources("_Z5plainPfi").registers > 64


def test_a_plan_edited_since_it_was_timed_costs_only_itself(project, write_plans, build):
    tuned = write_plans(
        project / "main.cu", {"plain": CAP, "hidden": Plan(max_registers=56)}, FLAGS
    )
    plans = project / "regwise.toml"
    plans.write_text(plans.read_text().replace("max_registers = 56", "max_registers = 40"))
    assert "hidden is built without its plan: its plan gave 40 registers" in build("-cubin")
    assert codes(project / "main.cubin")["plain"] == tuned["plain"].best.code


@pytest.mark.long
def test_a_usage_level_is_applied_only_to_a_kernel_alone_in_its_file(project, write_plans, build):
    level = Plan(max_registers=72, usage_level=0)
    tuned = write_plans(project / "main.cu", {"plain": (level, CAP)}, FLAGS)
    build("-cubin")
    assert codes(project / "main.cubin")["plain"] == tuned["plain"].in_source.code

    alone = project / "alone.cu"
    alone.write_text('#include "mix.cuh"\n__global__ void alone(float* x, int n) { mix(x, n); }\n')
    tuned = write_plans(alone, {"alone": level}, FLAGS)
    build("-cubin", source=alone)
    assert codes(project / "alone.cubin")["alone"] == tuned["alone"].best.code
    options = Cubin((project / "alone.cubin").read_bytes()).ptxas_options
    assert re.search("regUsageLevel|register-usage-level", " ".join(options))


@pytest.mark.long
def test_carve_outs_go_into_the_launch_stubs(project, write_plans, build):
    percentages = {"plain": 10, "bounded": 20, "hidden": 30, "physics::generic<float>": 40}
    write_plans(project / "main.cu", {n: Plan(carve_out=p) for n, p in percentages.items()}, FLAGS)
    assert "warning" not in build("-c", "--keep")
    stubs = (project / "main.cudafe1.stub.c").read_text()
    launches = re.findall(r"REGWISE_LAUNCH\((\d+), .*?(plain|bounded|hidden|generic<float>)", stubs)
    assert {name: int(percent) for percent, name in launches} == {
        name.removeprefix("physics::"): percent for name, percent in percentages.items()
    }
    assert b"cudaFuncSetAttribute" in (project / "main.o").read_bytes()
    assert not list(project.glob("*.carve-outs"))


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
@pytest.mark.long
def test_plans_follow_a_cmake_checkout_to_another_folder(tmp_path, project, write_plans):
    script = tmp_path / "regwise-launch"
    script.write_text(f"#!{sys.executable}\nfrom regwise.launcher.main import main\nmain()\n")
    script.chmod(0o755)
    settings = {
        "COMPILER": find_tool("nvcc").path,
        "COMPILER_LAUNCHER": script,
        "COMPILER_WORKS": "ON",
        "ARCHITECTURES": 90,
    }
    options = [f"-DCMAKE_CUDA_{name}={value}" for name, value in settings.items()]

    def cmake(*words):
        result = subprocess.run(["cmake", *words], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stderr

    source = project / "main.cu"
    checked = source.read_text().replace("{ mix(x, rounds + 2)", "{ assert(x); mix(x, rounds + 2)")
    source.write_text(f"#include <cassert>\n{checked}")
    tuned = write_plans(source, {"plain": CAP, "hidden": PARKED}, FLAGS)
    moved = project.rename(tmp_path / "a longer name")

    cmake("-S", moved, "-B", "out", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *options)
    log = cmake("--build", "out")
    assert "warning" not in log
    assert re.search(r"hidden: \d+ registers, rewritten", log)
    counts = registers(next(tmp_path.rglob("main.cu.o")))
    assert all(counts["sm_90", name] == tuned[name].best.registers <= 64 for name in tuned)
    patch = regwise.apply(
        plan=moved / "regwise.toml", kernel="plain", compile_commands=tmp_path / "out"
    )
    assert [change.patched for change in patch.kernels] == [True]


def test_plans_reach_an_nvcc_that_a_wrapper_calls(project, write_plans, launcher):
    """Like most wrappers, this one would not pass on an option of nvcc that it does not know."""
    tuned = write_plans(project / "main.cu", {"plain": CAP}, FLAGS)
    wrapper = ["sh", "-c", 'test $# = 1 && nvcc -arch=sm_90 -Iinclude -cubin "$1"', "wrapper"]
    path = os.pathsep.join((str(find_tool("nvcc").path.parent), os.environ["PATH"]))
    environment = {**os.environ, "PATH": path}
    subprocess.run([*launcher, *wrapper, "main.cu"], cwd=project, env=environment, check=True)
    assert codes(project / "main.cubin")["plain"] == tuned["plain"].best.code


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
@pytest.mark.long
def test_ccache_keeps_an_object_for_each_plan(project, write_plans, nvcc, launcher, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(project / "ccache"))
    words = ["-arch=sm_90", *FLAGS, "-c", "main.cu"]
    for cap in (64, 64, 56):
        write_plans(project / "main.cu", {"plain": Plan(max_registers=cap)}, FLAGS)
        nvcc(*words, cwd=project, launcher=[*launcher, "ccache"], arch=False)
        assert registers(project / "main.o")["sm_90", "plain"] == cap
    statistics = subprocess.check_output(["ccache", "--print-stats"], text=True)
    assert "cache_miss\t2" in statistics


def test_a_compile_error_keeps_its_words_and_status(project, write_plans, launcher):
    write_plans(project / "main.cu", {"plain": CAP}, FLAGS)
    command = [find_tool("nvcc").path, "-c", "main.cu"]
    plain, launched = (
        subprocess.run([*front, *command], cwd=project, capture_output=True, text=True)
        for front in ([], launcher)
    )
    assert plain.returncode != 0
    assert (launched.returncode, launched.stderr) == (plain.returncode, plain.stderr)


@pytest.mark.parametrize(
    ("plan", "command", "words"),
    [
        (None, [], "usage"),
        (None, ["no-such-compiler"], "cannot run no-such-compiler"),
        ("[[kernel]\n", ["true"], "not a valid plan file"),
    ],
)
def test_bad_input(tmp_path, launcher, plan, command, words):
    if plan:
        (tmp_path / "regwise.toml").write_text(plan)
    result = subprocess.run([*launcher, *command], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert words in result.stderr


def test_an_untouched_compile_imports_only_the_standard_library(project, write_plans, launcher):
    write_plans(project / "main.cu", {"plain": CAP}, FLAGS)
    (project / "other.cu").write_text("__global__ void other(int* x) { *x = 1; }\n")
    result = subprocess.run(
        [*launcher, find_tool("nvcc").path, "-arch=sm_90", "-cubin", "other.cu"],
        cwd=project,
        env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    imported = set(re.findall(r"\| +(regwise[\w.]*|msgspec)$", result.stderr, re.MULTILINE))
    assert imported == {"regwise", "regwise.launcher", "regwise.launcher.main"}


def test_rewrites_are_grafted_among_the_other_kernels(project, write_plans, nvcc, build):
    restricted = Plan(passes=(Restrict(pointers=("1+0:8",)),))
    source = project / "main.cu"
    source.write_text(source.read_text() + COPY)
    tuned = write_plans(source, {"plain": PARKED, "hidden": PARKED, "copy": restricted}, FLAGS)
    moved = shutil.copytree(project, project.with_name("elsewhere"))
    log = build("-cubin", "-lineinfo", cwd=moved)
    assert "warning" not in log
    assert re.findall(r"launch: (\w+): .*rests on assumptions", log) == ["copy"]
    assert re.findall(r"launch: (\w+): .*at most 256 threads", log) == ["plain", "hidden"]
    nvcc("-arch=sm_90", *FLAGS, "-cubin", "main.cu", cwd=project, arch=False)
    stock = codes(project / "main.cubin")
    assert all(stock[name] != tuned[name].best.code for name in tuned)
    assert codes(moved / "main.cubin") == stock | {name: tuned[name].best.code for name in tuned}


def test_a_rewritten_callee_is_a_copy_that_other_kernels_do_not_call(project, write_plans, build):
    source = project / "calls.cu"
    source.write_text(CALLS)
    build("-cubin", source=source)
    stock = codes(project / "calls.cubin")
    tuned = write_plans(source, {"first": PARKED}, FLAGS)
    assert "warning" not in build("-cubin", source=source)
    assert codes(project / "calls.cubin") == stock | {"first": tuned["first"].best.code}
    assert Cubin((project / "calls.cubin").read_bytes()).resources("first").shared_bytes


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('code = "', 'code = "0', "its rewrite gave other machine code than was timed"),
        ("pressure = 48", "pressure = 999", "its rewrite failed"),
    ],
)
def test_a_rewrite_that_is_not_the_chosen_one_is_not_built(
    project, write_plans, build, old, new, words
):
    write_plans(project / "main.cu", {"plain": PARKED}, FLAGS)
    plans = project / "regwise.toml"
    plans.write_text(plans.read_text().replace(old, new))
    assert words in build("-cubin")
    built = Cubin((project / "main.cubin").read_bytes()).resources("_Z5plainPfi")
    assert (built.registers > 64, built.shared_bytes) == (True, 0)
