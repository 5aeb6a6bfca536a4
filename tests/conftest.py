import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from regwise.hardware.gpus import default_arch, require_gpu
from regwise.model.errors import RegwiseError
from regwise.toolchain.tools import find_tool


def pytest_configure(config):
    """Give each run an empty cache. xdist's workers inherit it through the environment."""
    if not hasattr(config, "workerinput"):
        cache = tempfile.mkdtemp(prefix="regwise-test-cache-")
        os.environ["REGWISE_CACHE"] = cache
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            require_gpu()
        except RegwiseError as error:
            pytest.skip(f"needs an NVIDIA GPU: {error.detail}")


@pytest.fixture(scope="session")
def regwise_cli():
    """Run `python -m regwise ARGS`. `env` adds to the environment; a value of None removes."""

    def run(*args, cwd=None, env=None):
        variables = {**os.environ, "FORCE_COLOR": None, "COLUMNS": None, **(env or {})}
        return subprocess.run(
            [sys.executable, "-m", "regwise", *map(str, args)],
            cwd=cwd,
            env={name: str(value) for name, value in variables.items() if value is not None},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )

    return run


@pytest.fixture(scope="session")
def programs():
    """The folder of whole CUDA programs."""
    return Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def nvcc():
    """Run nvcc for the local GPU, or for sm_90, with `launcher` in front of it."""

    def run(*args, cwd=None, launcher=(), arch=True):
        target = [f"-arch={default_arch()}"] if arch else []
        command = [*launcher, find_tool("nvcc").path, *target, *args]
        result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def launcher():
    """The words that stand for `regwise-launch`."""
    return [sys.executable, "-c", "from regwise.launcher.main import main; main()"]
