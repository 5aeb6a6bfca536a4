"""Checks of the driver and the GPUs, against the toolkit and against what regwise knows."""

from collections.abc import Iterator

from regwise.diagnosis.outcome import found, missing, tool_if_found
from regwise.hardware import gpus
from regwise.hardware.architectures import ARCHITECTURES
from regwise.model.diagnosis import Check, Problem
from regwise.model.errors import RegwiseError
from regwise.toolchain import wheels
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import toolkit_directory, version_numbers

_RUNNING = "recording and tuning"
_INSTALL_DRIVER = "sudo apt install nvidia-open  # from NVIDIA's repository; then reboot"
# The recorder needs cuCtxRecordEvent (12.5), and the replay cuEventElapsedTime_v2 (12.8).
_OLDEST_DRIVER = (12, 8)


def check_driver() -> Check:
    version = gpus.driver_version()
    if version is None:
        advice = "on a machine with a GPU, install NVIDIA's driver; give a container `--gpus all`"
        return missing("driver", RegwiseError("no NVIDIA driver was found", advice), _RUNNING)
    return found("driver", version, None, _driver_problems(version))


def check_gpus() -> list[Check]:
    """One check for each GPU. None without a driver, whose own check says all there is to say."""
    if gpus.driver_version() is None:
        return []
    try:
        gpus.require_gpu()
    except RegwiseError as error:
        advice = "check `nvidia-smi -L`, and that CUDA_VISIBLE_DEVICES does not hide it"
        return [missing("GPU", RegwiseError(error.message, advice, error.detail), _RUNNING)]
    return [found("GPU", gpu.arch, gpu.name, _gpu_problems(gpu)) for gpu in gpus.local_gpus()]


def _driver_problems(version: str) -> Iterator[Problem]:
    release = version_numbers(version)
    ptxas = tool_if_found("ptxas")
    if release < _OLDEST_DRIVER:
        yield Problem(
            message=f"the driver supports CUDA {version}, and regwise needs 12.8",
            prevents=_RUNNING,
            help=_INSTALL_DRIVER,
        )
    elif ptxas and ptxas.release > release:
        # Within a major release, an older driver runs newer machine code but not newer PTX.
        same_major = ptxas.release[0] == release[0]
        yield Problem(
            message=f"the toolkit, {ptxas.version}, is newer than the driver's CUDA {version}",
            prevents="running programs that hold only PTX for this GPU; machine code still runs"
            if same_major
            else f"running anything that this toolkit builds, and so {_RUNNING}",
            help=_older_toolkit(release) if same_major else _INSTALL_DRIVER,
        )


def _older_toolkit(release: tuple[int, ...]) -> str:
    if release >= wheels.FIRST_RELEASE and tool_if_found("nvcc"):
        return wheels.and_select(wheels.install_toolkit(release=release), toolkit_directory())
    return _INSTALL_DRIVER


def _gpu_problems(gpu: gpus.Gpu) -> Iterator[Problem]:
    nvcc = tool_if_found("nvcc")
    if gpu.arch not in ARCHITECTURES:
        yield Problem(
            message=f"regwise does not know {gpu.arch}",
            prevents=f"{_RUNNING} on this GPU",
            help=f"explain for another GPU with --arch: {', '.join(ARCHITECTURES)}",
        )
    elif nvcc and gpu.arch not in run_tool(nvcc.path, ["--list-gpu-code"]).stdout.split():
        yield Problem(
            message=f"nvcc {nvcc.version} does not know {gpu.arch}",
            prevents="compiling and tuning for this GPU",
            help=wheels.and_select(wheels.install_newest_toolkit(), toolkit_directory()),
        )
