"""Checks of the compilers and libraries. A trial compile decides wherever one can."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from regwise.diagnosis.outcome import found, missing, tool_if_found
from regwise.model.diagnosis import Check, Problem
from regwise.model.errors import RegwiseError
from regwise.storage.scratch import scratch_folder
from regwise.toolchain import wheels
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import (
    INSTALL_CXX,
    TOOLKIT_VARIABLES,
    Cupti,
    Tool,
    find_cupti,
    find_tool,
    toolkit_directory,
    version_numbers,
)

_COMPILING = "explaining CUDA source"
_ASSEMBLING = "explaining CUDA source and PTX, and tuning"
_RECORDING = "recording, and so tuning"
# CCCL's header refuses a compiler and a runtime of different releases, as CUB would.
_TRIAL_KERNEL = """
#if __has_include(<cuda/std/cstdint>)
#include <cuda/std/cstdint>
#endif
__global__ void trial(int *out) { *out = 1; }
"""
_TRIAL_SECONDS = 120
_OLDEST_GCC = 6


class _Trial(Struct, frozen=True):
    complaint: str | None
    """None if it compiled."""
    front_end: str | None
    """The version of NVVM, which signs the PTX that it writes."""


def check_nvcc() -> Check:
    try:
        nvcc = find_tool("nvcc")
    except RegwiseError as error:
        return missing("nvcc", error, _COMPILING)
    problems = [*_stale_variables(nvcc), *(list(_mixed_wheels()) or _compile_problems(nvcc))]
    return found("nvcc", nvcc.version, nvcc.path, problems)


def check_ptxas() -> Check:
    try:
        ptxas = find_tool("ptxas")
    except RegwiseError as error:
        return missing("ptxas", error, _ASSEMBLING)
    nvcc = tool_if_found("nvcc")
    problems = []
    if nvcc and nvcc.release != ptxas.release:
        problems.append(
            Problem(
                message=f"ptxas {ptxas.version} is not from the toolkit of nvcc {nvcc.version}",
                prevents="register counts that match that toolkit's",
                help=_replace_toolkit(),
            )
        )
    return found("ptxas", ptxas.version, ptxas.path, problems)


def check_nvdisasm() -> Check:
    try:
        nvdisasm = find_tool("nvdisasm")
    except RegwiseError as error:
        return missing("nvdisasm", error, "live registers and spills by source line")
    ptxas = tool_if_found("ptxas")
    problems = []
    if ptxas and nvdisasm.release < ptxas.release:
        major, minor = ptxas.release
        problems.append(
            Problem(
                message=f"nvdisasm {nvdisasm.version} is older than ptxas {ptxas.version}",
                prevents="reading machine code that uses anything new in that ptxas",
                help=wheels.install(f"nvidia-cuda-nvdisasm>={major}.{minor}"),
            )
        )
    return found("nvdisasm", nvdisasm.version, nvdisasm.path, problems)


def check_cxx() -> Check:
    try:
        compiler = find_tool("c++")
    except RegwiseError as error:
        return missing("c++", error, f"{_COMPILING}; {_RECORDING}")
    return found("c++", compiler.version, compiler.path, ())


def check_cupti() -> Check:
    try:
        cupti = find_cupti()
    except RegwiseError as error:
        return missing("CUPTI", error, _RECORDING)
    return found("CUPTI", _cupti_release(cupti), cupti.library, _cupti_problems(cupti))


def _stale_variables(nvcc: Tool) -> Iterator[Problem]:
    for name in TOOLKIT_VARIABLES:
        value = os.environ.get(name)
        if value and not shutil.which(Path(value, "bin/nvcc")):
            yield Problem(
                message=f"{name} is {value}, which has no bin/nvcc",
                prevents=f"using that toolkit; nvcc {nvcc.version} stands in",
                help=f"export {name}={shlex.quote(str(toolkit_directory()))}",
            )


def _mixed_wheels() -> Iterator[Problem]:
    versions = wheels.compiler_versions(toolkit_directory())
    if len({version_numbers(version)[:2] for version in versions.values()}) > 1:
        yield Problem(
            message="the toolkit's packages from PyPI are of different releases",
            detail="\n".join(f"{name} {version}" for name, version in versions.items()),
            prevents=_COMPILING,
            help=_replace_toolkit(),
        )


def _compile_problems(nvcc: Tool) -> Iterator[Problem]:
    trial = _try_nvcc(nvcc)
    if trial.complaint is None:
        return
    ptxas = tool_if_found("ptxas")
    message, mend = "nvcc cannot compile a one-line kernel", _replace_toolkit()
    if re.search(r"unsupported \w+ version", trial.complaint):
        message, mend = "nvcc rejects the host compiler", _other_host_compiler(nvcc)
    elif "host compiler" in trial.complaint.lower():
        message = "nvcc cannot run its host compiler"
        mend = _other_host_compiler(nvcc) if tool_if_found("c++") else INSTALL_CXX
    elif ptxas and trial.front_end and version_numbers(trial.front_end)[:2] > ptxas.release:
        message = (
            f"ptxas {ptxas.version} is older than NVVM {trial.front_end}, which writes the PTX"
        )
    yield Problem(message=message, detail=trial.complaint, prevents=_COMPILING, help=mend)


def _try_nvcc(nvcc: Tool, *flags: str) -> _Trial:
    with scratch_folder() as folder:
        (folder / "trial.cu").write_text(_TRIAL_KERNEL)
        arguments = [*flags, "-cubin", "--keep", "trial.cu"]
        result = run_tool(nvcc.path, arguments, cwd=folder, timeout=_TRIAL_SECONDS, scratch=folder)
        ptx = "".join(file.read_text() for file in folder.glob("*.ptx"))
    signature = re.search(r"release \S+ V(\S+)", ptx)
    complaint = _first_errors(result.stdout + result.stderr) if result.returncode else None
    return _Trial(complaint, signature[1] if signature else None)


def _other_host_compiler(nvcc: Tool) -> str:
    """Name an installed compiler that nvcc accepts, or else the newest GCC that it would."""
    newest = _newest_gcc()
    versions = range(newest, _OLDEST_GCC - 1, -1) if newest else ()
    for name in (*(f"g++-{version}" for version in versions), "g++", "clang++"):
        path = shutil.which(name)
        if path and _try_nvcc(nvcc, "-ccbin", path).complaint is None:
            return f"export NVCC_CCBIN={shlex.quote(path)}"
    if newest is None:
        return INSTALL_CXX
    return f"sudo apt install g++-{newest} && export NVCC_CCBIN=g++-{newest}  # or an older one"


def _newest_gcc() -> int | None:
    for header in toolkit_directory().glob("include/crt/host_config.h"):
        if limit := re.search(r"#if __GNUC__ > (\d+)\s+#error", header.read_text()):
            return int(limit[1])
    return None


def _replace_toolkit() -> str:
    """The command that puts a matched toolkit from PyPI in the place of the one in use."""
    directory = toolkit_directory()
    # Other packages pin the runtime, so the rest follows it.
    runtime = wheels.compiler_versions(directory).get("nvidia-cuda-runtime")
    release = version_numbers(runtime)[:2] if runtime else find_tool("nvcc").release
    return wheels.and_select(wheels.install_toolkit(release=release), directory)


def _cupti_release(cupti: Cupti) -> str | None:
    for header in cupti.include_directories[0].glob("cupti_version.h"):
        # Before CUDA 13 this was a serial number, not a release.
        if number := re.search(r"#define CUPTI_API_VERSION (\d\d)(\d\d)\d\d", header.read_text()):
            return f"{number[1]}.{int(number[2])}"
    return None


def _cupti_problems(cupti: Cupti) -> Iterator[Problem]:
    compiler, nvcc = tool_if_found("c++"), tool_if_found("nvcc")
    if compiler is None:
        return
    includes = [f"-I{directory}" for directory in cupti.include_directories]
    arguments = [*includes, "-fsyntax-only", "-include", "cupti.h", "-x", "c++", os.devnull]
    result = run_tool(compiler.path, arguments, timeout=_TRIAL_SECONDS)
    if result.returncode:
        yield Problem(
            message="CUPTI's headers do not compile with the toolkit's",
            detail=_first_errors(result.stderr),
            prevents=_RECORDING,
            help=wheels.install_toolkit(wheels.CUPTI_COMPONENTS, nvcc.release if nvcc else None),
        )


def _first_errors(output: str) -> str:
    lines = output.strip().splitlines()
    errors = [line for line in lines if re.search(r"(error|fatal)\s*:|No such file", line)]
    return "\n".join((errors or lines)[:2])
