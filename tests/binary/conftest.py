from pathlib import Path

import pytest

from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import assemble, make_recipe

KERNELS = Path(__file__).parents[1] / "kernels"


@pytest.fixture(scope="session")
def kernels():
    return KERNELS


@pytest.fixture(scope="session")
def ptx_of():
    """PTX for the oldest architecture, which ptxas takes for all the later ones."""
    return lambda name, *flags: compile_to_ptx(KERNELS / name, flags, "sm_75").ptx


@pytest.fixture(scope="session")
def build(ptx_of):
    return lambda name, arch, *options: assemble(ptx_of(name), make_recipe(arch, options))
