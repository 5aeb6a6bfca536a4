import pytest

from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool


@pytest.fixture(scope="session")
def toolkit_architectures():
    return run_tool(find_tool("nvcc").path, ["--list-gpu-code"]).stdout.split()
