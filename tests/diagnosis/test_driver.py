import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from regwise.toolchain.tools import find_cupti, find_tool

CHECKS = """
from regwise.diagnosis.driver import check_driver, check_gpus
from regwise.render.json import print_json
print_json([check_driver(), *check_gpus()])
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """The environment of a machine whose driver supports a given release, with a given GPU."""
    folder = tmp_path_factory.mktemp("driver")
    includes = [f"-I{directory}" for directory in find_cupti().include_directories]
    source = Path(__file__).with_name("driver_stand_in.cpp")
    output = ["-shared", "-fPIC", "-o", folder / "libcuda.so.1"]
    subprocess.run([find_tool("c++").path, *includes, source, *output], check=True)
    libraries = f"{folder}:{os.environ.get('LD_LIBRARY_PATH', folder)}"
    return lambda driver, gpu: {"LD_LIBRARY_PATH": libraries, "DRIVER": driver, "GPU_ARCH": gpu}


def test_a_sound_machine_needs_nothing(machine, regwise_cli):
    result = regwise_cli("doctor", env=machine("99000", "89"))
    assert result.returncode == 0
    assert "GPU       ok       sm_89     Test [bold]GPU\n" in result.stdout
    assert result.stdout.endswith("regwise has all it needs\n")


def test_the_local_gpu_is_the_default_architecture(machine, regwise_cli):
    command = ("occupancy", "--registers=32", "--block=64")
    assert regwise_cli(*command, env=machine("13000", "86")).stdout.startswith("sm_86,")
    assert regwise_cli(*command, env=machine("13000", "0")).stdout.startswith("sm_90,")


@pytest.mark.parametrize(
    ("driver", "gpu", "ptxas", "message", "prevents", "mend"),
    [
        ("12020", "90", "12.2", "regwise needs 12.8", "recording", "nvidia-open"),
        ("12080", "90", "13.0", "newer than the driver's CUDA 12.8", "anything", "nvidia-open"),
        ("13010", "90", "13.9", "newer than the driver's CUDA 13.1", "only PTX", "==13.1.*"),
        ("13000", "0", "13.0", "no NVIDIA GPU", "recording", "CUDA_VISIBLE_DEVICES"),
        ("13000", "70", "13.0", "regwise does not know sm_70", "this GPU", "--arch"),
        ("13000", "120", "13.0", "nvcc 13.0.1 does not know sm_120", "this GPU", "cuda-toolkit["),
    ],
)
def test_each_mismatch_is_one_problem(
    tmp_path, machine, driver, gpu, ptxas, message, prevents, mend
):
    (tmp_path / "bin").mkdir()
    for name in ("nvcc", "ptxas", "nvcc.profile"):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho V{ptxas}.1 sm_90\n")
        (tmp_path / "bin" / name).chmod(0o755)
    environment = {**os.environ, **machine(driver, gpu), "CUDA_HOME": str(tmp_path)}
    checks = json.loads(subprocess.check_output([sys.executable, "-c", CHECKS], env=environment))
    (problem,) = [problem for check in checks for problem in check["problems"]]
    assert message in problem["message"]
    assert prevents in problem["prevents"]
    assert mend in problem["help"]
