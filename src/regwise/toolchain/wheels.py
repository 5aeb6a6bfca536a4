"""The CUDA toolkit as NVIDIA ships it on PyPI: where it lands, and commands that install it."""

import importlib.util
import shlex
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

COMPONENTS = ("nvcc", "nvvm", "crt", "cudart", "cccl", "cupti")
CUPTI_COMPONENTS = ("cupti", "cudart", "crt")
FIRST_RELEASE = (13, 0)
"""Older wheels have no nvcc, and a folder for each component."""

# These must be of one release, and nothing in their metadata holds them to it.
_COMPILER_PACKAGES = ("nvidia-cuda-nvcc", "nvidia-nvvm", "nvidia-cuda-crt", "nvidia-cuda-runtime")


def toolkit_roots() -> list[Path]:
    """The folders laid out as a toolkit is, such as `nvidia/cu13`, that Python can import from."""
    return [
        root.absolute()
        for entry in sys.path
        for root in sorted(Path(entry, "nvidia").glob("cu[0-9][0-9]"), reverse=True)
    ]


def compiler_versions(root: Path) -> dict[str, str]:
    """The packages that make up the compiler in `root`. Empty if that is not from PyPI."""
    if root.parent.name != "nvidia":
        return {}
    versions = {name: _version(name, [str(root.parent.parent)]) for name in _COMPILER_PACKAGES}
    return {name: version for name, version in versions.items() if version}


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
    wanted = f"{release[0]}.{release[1]}." if release and release >= FIRST_RELEASE else ""
    present = _version("cuda-toolkit", sys.path)
    # PyTorch pins one exact version of the set, and would break if that moved.
    if present and present.startswith(wanted or f"{FIRST_RELEASE[0]}."):
        return _install_set(components, f"=={present}")
    return _install_set(components, f"=={wanted}*" if wanted else f">={FIRST_RELEASE[0]}")


def install_newest_toolkit() -> str:
    return _install_set(COMPONENTS, f">={FIRST_RELEASE[0]}")


def and_select(command: str, toolkit_in_use: Path) -> str:
    """`command`, then whatever makes regwise prefer the toolkit that it installs."""
    root = Path(sysconfig.get_path("platlib"), "nvidia", f"cu{FIRST_RELEASE[0]}")
    if toolkit_in_use.resolve() == root.resolve():
        return command
    return f"{command} && export CUDA_HOME={shlex.quote(str(root))}"


def _install_set(components: Sequence[str], versions: str) -> str:
    return install(f"cuda-toolkit[{','.join(components)}]{versions}")


def _version(package: str, path: list[str]) -> str | None:
    from importlib.metadata import distributions

    return next((found.version for found in distributions(name=package, path=path)), None)
