import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from regwise.hardware.gpus import require_gpu
from regwise.model.errors import RegwiseError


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
