"""From an unmodified program to a faster build, and what happens to variants that go wrong."""

import json
import shutil
import subprocess

import pytest

import regwise
from regwise.build.variants import Builder
from regwise.device.replayer import replayer_for
from regwise.hardware.gpus import require_gpu
from regwise.inputs.recording import open_recording
from regwise.model.plan import Plan
from regwise.ptx.parser import parse
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.tuning.bench import Bench
from regwise.tuning.candidate import prepare

pytestmark = pytest.mark.gpu


def test_a_wrong_variant_costs_only_itself(tmp_path, programs, nvcc):
    gpu = require_gpu()
    nvcc(programs / "small.cu", "-o", tmp_path / "small")
    regwise.record([tmp_path / "small"], output=tmp_path / "recording", quiet=True)
    recording = open_recording(tmp_path / "recording")
    (relax,) = recording.kernels

    def built_with(fault):
        compiled = compile_to_ptx(programs / "small.cu", [f"-DFAULT={fault}"], gpu.arch)
        return Builder(parse(compiled.ptx), relax.name, compiled.recipe).build(Plan())

    expected = {1: "results differ", 2: "results differ", 3: "illegal memory", 4: "still running"}
    with replayer_for(recording.folder, [relax]) as replayer:
        bench = Bench(prepare(recording, relax), replayer)
        bench.prove_original(None)
        for fault, words in expected.items():
            assert words in bench.objection(built_with(fault))
            assert bench.objection(built_with(0)) is None


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, programs, nvcc, regwise_cli):
    folder = tmp_path_factory.mktemp("tuned")
    shutil.copy(programs / "starved.cu", folder)
    nvcc("starved.cu", "-o", "stock", cwd=folder)
    run = regwise_cli("tune", "--json", "--", "./stock", cwd=folder)
    assert run.returncode == 0, run.stderr
    return folder, json.loads(run.stdout)


def test_starved_kernels_get_more_registers(tuned):
    folder, tuning = tuned
    assert [verdict["result"] for verdict in tuning["kernels"]] == ["faster", "faster"]
    for verdict in tuning["kernels"]:
        assert verdict["after"]["registers"] > verdict["before"]["registers"]
        assert verdict["after"]["largest_block"] == verdict["before"]["largest_block"]
    assert tuning["gpu_seconds_after"] < tuning["gpu_seconds"]
    assert (folder / "regwise.toml").exists()


@pytest.mark.parametrize("route", ["launcher", "patch"])
def test_the_rebuilt_program_has_the_plan_and_the_same_output(
    tmp_path, tuned, nvcc, launcher, regwise_cli, route
):
    folder = shutil.copytree(tuned[0], tmp_path / "moved")
    if route == "patch":
        patch = json.loads(regwise_cli("apply", "--write", "--json", cwd=folder).stdout)
        assert [change["patched"] for change in patch["kernels"]] == [True, True], patch
    nvcc(
        "starved.cu", "-o", "rebuilt", cwd=folder, launcher=launcher if route == "launcher" else ()
    )
    stock = subprocess.run(["./stock"], cwd=folder, capture_output=True, text=True, check=True)
    run = regwise_cli("record", "--", "./rebuilt", cwd=folder)
    assert run.stdout == stock.stdout
    assert run.stderr.count("as fast as in the run that was tuned") == 2
    stock_registers = tuned[1]["kernels"][0]["before"]["registers"]
    for kernel in open_recording(folder / "regwise-recording").kernels:
        assert kernel.registers > stock_registers


def test_an_interrupted_run_resumes_without_running_the_program_again(tmp_path, tuned):
    options = {"output": tmp_path / "plans.toml", "recording": tmp_path / "recording", "budget": 2}
    steps = []

    def interrupt_the_second(kernel, step):
        if kernel.startswith("[2/2]"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        regwise.tune([tuned[0] / "stock"], progress=interrupt_the_second, **options)
    first_id = open_recording(tmp_path / "recording").manifest.id
    tuning = regwise.tune([tuned[0] / "stock"], progress=lambda *s: steps.append(s), **options)
    assert open_recording(tmp_path / "recording").manifest.id == first_id
    assert [step for kernel, step in steps if "[1/2]" in kernel] == ["done by the interrupted run"]
    assert [verdict.result for verdict in tuning.kernels] == ["faster", "faster"]


def test_the_launcher_sets_a_carve_out(tmp_path, tuned, nvcc, launcher, regwise_cli):
    folder = shutil.copytree(tuned[0], tmp_path / "moved")
    plans = folder / "regwise.toml"
    lines = [line for line in plans.read_text().splitlines() if not line.startswith("carve_out")]
    heading = "[kernel.best.settings]"
    plans.write_text("\n".join(lines).replace(heading, f"{heading}\ncarve_out = 37"))
    nvcc("starved.cu", "-o", "rebuilt", cwd=folder, launcher=launcher)
    regwise_cli("record", "--", "./rebuilt", cwd=folder)
    kernels = open_recording(folder / "regwise-recording").kernels
    assert [kernel.samples[0].snapshot.carve_out for kernel in kernels] == [37, 37]


def test_a_patch_that_compiles_to_other_code_is_timed_again(tmp_path, tuned, regwise_cli):
    folder = shutil.copytree(tuned[0], tmp_path / "moved")
    plans = folder / "regwise.toml"
    plans.write_text(plans.read_text().replace('code = "', 'code = "other '))
    changes = json.loads(regwise_cli("apply", "--json", cwd=folder).stdout)["kernels"]
    assert [change["patched"] for change in changes] == [True, True], changes
    assert all("timed again" in change["reason"] for change in changes)
