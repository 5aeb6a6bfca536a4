"""Each framework's kernel is explained, tuned and used again, in two processes."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from regwise.device.protocol import Program
from regwise.device.recorder import running_recorded
from regwise.device.replayer import replayer_for
from regwise.inputs.recorded_code import read_image
from regwise.inputs.recording import open_recording

pytestmark = pytest.mark.gpu
PROGRAMS = Path(__file__).parent / "programs"


def needs(*packages):
    for package in packages:
        if not find_spec(package):
            pytest.skip(f"needs {package}")


def run(script):
    result = subprocess.run(
        [sys.executable, PROGRAMS / script], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr[-3000:]
    print(result.stdout)
    return json.loads(result.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    ("script", "packages", "file", "variable"),
    [
        ("with_triton.py", ["triton", "torch"], "triton_ring.py", "left"),
        ("with_cupy.py", ["cupy"], "kernel.cu", "cell[0]"),
        ("with_numba.py", ["numba_cuda"], "numba_ring.py", "steps"),
        ("with_cuda_core.py", ["cuda.core"], "ring.cu", None),
    ],
    ids=["triton", "cupy", "numba", "cuda_core"],
)
def test_a_kernel_is_explained_tuned_and_used_again(script, packages, file, variable):
    needs(*packages)
    first, second = run(script), run(script)
    assert (first["cached"], second["cached"]) == (False, True)
    for seen in first, second:
        assert seen["registers"] == seen["own_registers"] == 24
        assert seen["spill_bytes"] > 0
        assert variable is None or (variable in seen["variables"] and file in seen["files"])
        assert seen["result"] == "faster"
        assert seen["tuned_registers"] == seen.get("loaded_registers", seen["tuned_registers"])
        assert all(seen[fact] for fact in ("data_kept", "computes", "same", "same_in_large_blocks"))


def test_tensors_in_expandable_segments_are_left_as_they_were(tmp_path, monkeypatch):
    needs("torch", "triton")
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
    monkeypatch.setenv("REGWISE_CACHE", str(tmp_path))
    seen = run("with_triton.py")
    assert (seen["result"], seen["data_kept"], seen["same"]) == ("faster", True, True)


def test_a_pytorch_script_is_tuned_and_gets_its_plan(regwise_cli, launcher, tmp_path):
    needs("torch", "triton")
    command = ["--", sys.executable, PROGRAMS / "train.py"]
    result = regwise_cli("tune", "--json", "--budget", 2, "-k", "ring", *command, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    (verdict,) = json.loads(result.stdout)["kernels"]
    assert verdict["result"] == "faster", verdict["reason"]
    assert "bit for bit" in verdict["verification"]
    assert verdict["route"] == "triton"
    again = subprocess.run(
        [*launcher, *command[1:]], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert f"ring: {verdict['after']['registers']} registers" in again.stderr
    assert again.stdout.strip() in result.stderr.splitlines()


def test_a_script_with_expandable_segments_replays_as_it_ran(tmp_path, monkeypatch):
    needs("torch", "triton")
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
    command = [sys.executable, str(PROGRAMS / "train.py")]
    with running_recorded(command, tmp_path, size_limit=2**30, kernel="*", quiet=True):
        pass
    kernels = [kernel for kernel in open_recording(tmp_path).kernels if kernel.samples]
    assert "ring" in [kernel.name for kernel in kernels]
    with replayer_for(tmp_path, kernels) as replayer:
        for kernel in kernels:
            key = replayer.add(
                Program(name=kernel.name, image=read_image(tmp_path, kernel.code.image))
            )
            for sample in kernel.samples:
                assert any(region.before != region.after for region in sample.snapshot.regions)
                assert not replayer.run(key, sample, 20).differences
