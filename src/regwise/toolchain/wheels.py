"""The CUDA toolkit as NVIDIA ships it on PyPI: where it lands, and the commands that install it."""

import importlib.util
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

COMPONENTS = ("nvcc", "nvvm", "crt", "cudart", "cccl", "cupti")
FIRST_RELEASE = (13, 0)
"""Older wheels have no nvcc, and a folder for each component."""


def toolkit_roots() -> list[Path]:
    """The folders laid out as a toolkit is, such as `nvidia/cu13`, that Python can import from."""
    return [
        root.absolute()
        for entry in sys.path
        for root in sorted(Path(entry, "nvidia").glob("cu[0-9][0-9]"), reverse=True)
    ]


def install(*requirements: str) -> str:
    """The command that installs or upgrades packages in the environment that runs regwise."""
    # The environments that uv makes have no pip.
    if importlib.util.find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:
        installer = ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join([*installer, "--upgrade", *requirements])


def install_toolkit(
    components: Sequence[str] = COMPONENTS, release: tuple[int, ...] | None = None
) -> str:
    """The command that installs a matched set, of `release` if PyPI has that as a toolkit."""
    if release and release >= FIRST_RELEASE:
        versions = f"=={release[0]}.{release[1]}.*"
    else:
        versions = f">={FIRST_RELEASE[0]}"
    return install(f"cuda-toolkit[{','.join(components)}]{versions}")
