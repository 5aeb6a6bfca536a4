"""PTX that a program has the driver compile, under a cap that no source or build shows."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import asdict

import regwise
from regwise.binary.cubin import Cubin
from regwise.build.variants import Builder
from regwise.inputs.recorded_code import recorded_kernel
from regwise.inputs.recording import open_recording
from regwise.model.passes import Park
from regwise.model.plan import Choice, Plan, TunedKernel
from regwise.ptx.parser import parse
from regwise.storage.plans import update_plans
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.tools import find_tool

JIT = Path(__file__).parents[2] / "examples/jit"
CAPPED = [[0, 40], [7, 4]]


@pytest.fixture
def recording(tmp_path, samples):
    """The sample recording, as if its program had loaded mix.cu's PTX."""
    folder = shutil.copytree(samples / "recording-1", tmp_path / "regwise-recording")
    (image,) = folder.glob("code/*")
    image.write_text(compile_to_ptx(JIT / "mix.cu", ["-lineinfo"], "sm_90").ptx)
    (journal,) = folder.glob("processes/*/journal.jsonl")
    text = journal.read_text().replace("_Z5relaxPfPi", "mix").replace('ters":8', 'ters":40')
    journal.write_text(text.replace('"jit_options":[]', f'"jit_options":{CAPPED}'))
    return folder


def plan_for(recording, plan):
    (recorded,) = open_recording(recording).kernels
    kernel = recorded_kernel(recording, recorded.name, recorded.code, recorded.arch)
    builder = Builder(parse(kernel.ptx), kernel.name, kernel.recipe)
    variant = builder.build(plan)
    needs = variant.resources
    choice = Choice(
        settings=plan,
        registers=needs.registers,
        stack_bytes=needs.stack_bytes,
        code=variant.code,
        speedup=2.0,
    )
    tuned = TunedKernel(**asdict(builder.key), recording=recording.name, best=choice)
    update_plans(recording.parent / "regwise.toml", [tuned])
    return choice


def test_explain_on_the_recording_blames_the_cap(recording):
    (mix,) = regwise.explain(recording).kernels
    assert (mix.registers.allocated, mix.launch.block) == (40, 128)
    assert "CU_JIT_MAX_REGISTERS=40" in mix.notes[0]
    (spill,) = (finding for finding in mix.findings if finding.code == "spill")
    assert "from `CU_JIT_MAX_REGISTERS`" in spill.context[0]
    assert "without `CU_JIT_MAX_REGISTERS`" in spill.help
    assert spill.remedies[0].compiled.spill_store_bytes == 0


def test_the_written_ptx_outranks_the_cap(recording):
    parking = (Park(pressure=48, shared_bytes=49152),)
    plan = Plan(max_threads=128, min_blocks=8, carve_out=10, passes=parking)
    choice, folder = plan_for(recording, plan), recording.parent
    assert len(regwise.apply(plan=folder / "regwise.toml").modules) == 2
    assert not list(folder.glob("*.tuned.*"))
    patch = regwise.apply(plan=folder / "regwise.toml", write=True)
    (change,) = patch.kernels
    assert (patch.diff, patch.written, change.patched) == ("", True, True)
    assert change.file.endswith("mix.sm_90.tuned.cubin")
    assert "the driver's compiler may differ" in change.reason
    assert "at most 128 threads" in change.reason
    assert "CARVEOUT to 10" in change.reason

    ptxas = [find_tool("ptxas").path, "-arch=sm_90", "-maxrregcount=40", "mix.sm_90.tuned.ptx"]
    subprocess.run([*ptxas, "-o", "again.cubin"], cwd=folder, check=True)
    for name in ("mix.sm_90.tuned.cubin", "again.cubin"):
        cubin = Cubin((folder / name).read_bytes())
        assert sorted(cubin.kernels) == ["mix", "scale"]
        assert cubin.code_digest("mix") == choice.code
        assert cubin.resources("mix").registers > 40


def test_a_plan_for_other_ptx_is_not_written(recording):
    plan_for(recording, Plan(max_registers=96))
    plans = recording.parent / "regwise.toml"
    plans.write_text(plans.read_text().replace('ptx = "', 'ptx = "0'))
    patch = regwise.apply(plan=plans, write=True)
    assert (patch.written, patch.modules) == (False, ())
    assert "have changed" in patch.kernels[0].reason


@pytest.mark.gpu
def test_the_driver_gives_what_was_timed(tmp_path, nvcc, regwise_cli):
    def run(*words):
        result = regwise_cli(*words, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return result

    nvcc("-ptx", JIT / "mix.cu", "-o", "mix.ptx", cwd=tmp_path)
    nvcc(JIT / "load.cpp", "-o", "load", cwd=tmp_path)
    stock = run("record", "--", "./load", "mix.ptx")
    assert "CU_JIT_MAX_REGISTERS=40" in stock.stderr
    assert "regwise apply --write" in run("tune", "regwise-recording", "--budget", "2").stdout
    (change,) = json.loads(run("apply", "--write", "--json").stdout)["kernels"]
    (ptx,) = tmp_path.glob("*.tuned.ptx")
    registers = Cubin(ptx.with_suffix(".cubin").read_bytes()).resources("mix").registers
    for module in (ptx, ptx.with_suffix(".cubin")):
        loaded = subprocess.run([tmp_path / "load", module], capture_output=True, text=True)
        assert loaded.stdout == stock.stdout
        assert int(loaded.stderr) == registers > 40
    assert change["file"] == ptx.name
    assert change["speedup"] > 1.1
