from pathlib import Path

import pytest

from regwise.toolchain.nvcc import compile_to_ptx


@pytest.fixture(scope="session")
def kernels():
    return Path(__file__).parent / "kernels"


@pytest.fixture(scope="session")
def constructs(kernels):
    """Compile the file of many constructs with the given flags."""
    return lambda *flags: compile_to_ptx(kernels / "constructs.cu", flags, "sm_90")
