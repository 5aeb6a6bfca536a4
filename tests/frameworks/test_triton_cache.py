"""Triton's cache folder and its ptxas, which need neither Triton nor a GPU."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import asdict

import regwise
from regwise.binary.cubin import Cubin
from regwise.build.variants import Builder
from regwise.inputs.recorded_code import route_to
from regwise.model.plan import Choice, Plan, TunedKernel
from regwise.model.recording import Code
from regwise.ptx.parser import parse
from regwise.storage.plans import update_plans
from regwise.toolchain.assemblers import recipe_like
from regwise.toolchain.ptxas import make_recipe
from regwise.toolchain.tools import find_tool


def test_the_command_names_python_lines_and_variables(triton_cache, regwise_here):
    result = regwise_here("explain", triton_cache.parent, "--json")
    (kernel,) = json.loads(result.stdout)["kernels"]
    own = Cubin((triton_cache / "ring.cubin").read_bytes()).resources("ring")
    assert kernel["registers"]["allocated"] == own.registers
    assert (kernel["launch"]["block"], kernel["launch"]["dynamic_shared_bytes"]) == (128, 65536)
    lines = {variable["name"]: variable["line"] for variable in kernel["variables"]}
    assert lines.items() >= {"left": 10, "right": 11, "middle": 12}.items()
    # By the source's order, the second parameter would be `stride` and the third `steps`.
    assert {"steps", "pull"} <= lines.keys()
    assert "stride" not in lines


def test_specialisations_are_told_apart_and_strays_are_passed_over(triton_cache):
    other = shutil.copytree(triton_cache, triton_cache.with_name("OTHER"))
    (triton_cache.parent / "stray.cubin").write_bytes(b"not Triton's")
    os.utime(other / "ring.cubin", (0, 0))
    first, second = regwise.explain(triton_cache.parent).kernels
    assert first.notes == (f"num_warps=4, num_stages=3, from {triton_cache}",)
    assert "was saved after this was compiled" in second.notes[1]


def test_fit_counts_tritons_shared_memory(triton_cache):
    fits = (regwise.fit(triton_cache, blocks=blocks, plan=None, budget=0.5) for blocks in (3, 4))
    assert [fit.met for fit in fits] == [True, False]


def test_a_notebook_gets_escaped_html_and_nothing_is_printed(triton_cache, capsys):
    for record in regwise.explain(triton_cache), regwise.show(triton_cache, line=14):
        page = record._repr_html_()
        assert "my &lt;b&gt;ring.py" in page
        assert "<b>" not in page
        assert page.count("\n") > 3
    assert "left += (right - left) * pull" in page
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["."], "neither a recording nor Triton's cache"),
        (["cache", "-k", "rung"], "its kernels are ring"),
        (["cache", "--arch", "sm_80"], "for sm_90a, not sm_80"),
        (["cache", "--", "-O1"], "flags can change nothing"),
    ],
)
def test_bad_input_gets_one_message(triton_cache, regwise_here, arguments, words):
    result = regwise_here("explain", *arguments, cwd=triton_cache.parents[1])
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def test_a_recorded_cubin_is_known_for_tritons(triton_cache, ring, tmp_path):
    (tmp_path / "code").mkdir()
    shutil.copy(triton_cache / "ring.cubin", tmp_path / "code" / ("1" * 32))
    (tmp_path / "code" / ("2" * 32)).write_bytes(ring[2])
    routes = [route_to(tmp_path, Code(image=digit * 32), "sm_90") for digit in "12"]
    assert routes == ["triton", "cubin"]


def test_a_packages_ptxas_serves_only_for_its_own_release(tmp_path, monkeypatch):
    program = tmp_path / "triton/backends/nvidia/bin/ptxas"
    program.parent.mkdir(parents=True)
    program.write_text("#!/bin/sh\necho 'Cuda compilation tools, release 11.1, V11.1.74'\n")
    program.chmod(0o755)
    monkeypatch.syspath_prepend(tmp_path)
    assert recipe_like("11.1", "sm_80", ()).ptxas == program
    assert recipe_like("11.2", "sm_80", ()).ptxas == find_tool("ptxas").path


def test_the_launcher_stands_before_tritons_ptxas(triton_cache, launcher, tmp_path):
    builder = Builder(parse((triton_cache / "ring.ptx").read_text()), "ring", make_recipe("sm_90a"))
    built = builder.build(Plan(max_registers=40))
    needs = built.resources
    best = Choice(
        settings=built.plan, registers=needs.registers, stack_bytes=0, code=built.code, speedup=1.5
    )
    update_plans(tmp_path / "regwise.toml", [TunedKernel(**asdict(builder.key), best=best)])
    own = tmp_path / "triton/backends/nvidia/bin"
    own.mkdir(parents=True)
    (tmp_path / "triton/__init__.py").touch()
    (own / "ptxas-blackwell").symlink_to(find_tool("ptxas").path)
    script = (
        "import os, subprocess, sys; print(os.environ['TRITON_CACHE_DIR']);"
        "ptxas = os.environ['TRITON_PTXAS_BLACKWELL_PATH'];"
        "subprocess.run([ptxas, *sys.argv[1:]], check=True, stderr=subprocess.DEVNULL)"
    )
    arguments = ["-lineinfo", "-v", "--gpu-name=sm_90a", triton_cache / "ring.ptx", "-o", "out"]
    result = subprocess.run(
        [*launcher, sys.executable, "-c", script, *arguments],
        cwd=tmp_path,
        env={**os.environ, "TRITON_CACHE_DIR": "usual"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert Cubin((tmp_path / "out").read_bytes()).resources("ring").register_cap == 40
    assert f"ring: {needs.registers} registers, timed at 1.50×" in result.stderr
    assert result.stdout.startswith("usual/regwise-")
