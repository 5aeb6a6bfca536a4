"""CUDA source to the PTX, and the ptxas options, that the user's own build has for one target.

Only that target is compiled. `nvcc --dryrun` tells the rest: the options that nvcc derives for
ptxas, and the list of all targets, which CUB and Thrust put into the names of their kernels.
"""

import os
import re
import shlex
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from subprocess import CompletedProcess

import msgspec
from msgspec import Struct

from regwise.model.errors import RegwiseError
from regwise.model.kernel import Recipe
from regwise.storage import cache
from regwise.storage.scratch import scratch_folder
from regwise.storage.text import read_text
from regwise.toolchain.nvcc_flags import FLAG_VARIABLES, Flags, Target, read_flags
from regwise.toolchain.ptxas import make_recipe, split_options
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool

# Variables that choose the host compiler, its headers, or options for a stage.
_ENVIRONMENT = ("PATH", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH", "INCLUDES", "PTXAS_FLAGS")
# nvcc hands file names to a shell inside double quotes, where these still have a meaning.
_SHELL_SYNTAX = re.compile(r'[$`"]')
_LINE_MARKER = re.compile(rb'^# \d+ "(.+)" 1\b', re.MULTILINE)

Runner = Callable[..., CompletedProcess[str]]
_BESIDE_THE_POINT = re.compile(
    r"^#\$ .*\n|^(?:.*\(\d+\): warning|Remark:) .*\n(?:[ \t].*\n)*\n?", re.MULTILINE
)
"""The steps of a dry run, and warnings with their excerpts, which would bury the errors."""


class Compilation(Struct, frozen=True):
    ptx: str
    recipe: Recipe
    dependencies: tuple[Path, ...]
    """The source, then every header it includes, as absolute paths."""


class _Entry(Struct, frozen=True):
    ptx: str
    arch: str
    ptxas_options: tuple[str, ...]
    dependencies: tuple[bytes, ...]
    include_directories: tuple[bytes, ...]
    state: str


def compile_to_ptx(
    source: Path,
    flags: Sequence[str],
    arch: str | None,
    *,
    cwd: Path | None = None,
    run: Runner = run_tool,
) -> Compilation:
    """Compile `source` as `nvcc FLAGS` would in `cwd`, writing nothing there.

    `arch` picks one of the targets that the flags name, or replaces them if it is not among them.
    Without it the first of them is taken, or else nvcc's default. Link-time optimisation is left
    out, since it has no machine code before the link. `run` starts nvcc, as `run_tool` does.
    """
    folder = (cwd or Path()).absolute()
    _check_source(folder / source)
    nvcc = find_tool("nvcc")
    build = read_flags(flags, folder)
    key = _key(source, build, arch, folder)
    entry = _recall(key)
    if entry is None:
        started = time.time_ns()
        entry = _compile(_Nvcc(nvcc.path, source, build.options, folder, run), build, arch)
        # A file saved while nvcc ran may be newer than what nvcc read.
        if all(path.stat().st_ctime_ns < started for path in _paths(entry.dependencies)):
            cache.store("ptx", key, msgspec.msgpack.encode(entry))
    recipe = make_recipe(entry.arch, entry.ptxas_options)
    return Compilation(entry.ptx, recipe, _paths(entry.dependencies))


def compilation_stamp(source: Path, flags: Sequence[str], arch: str | None) -> str | None:
    """Text that stands for what `compile_to_ptx` would give. None if it would have to compile."""
    folder = Path().absolute()
    key = _key(source, read_flags(flags, folder), arch, folder)
    entry = _recall(key)
    return key + entry.state if entry else None


def architectures_of(source: Path, flags: Sequence[str]) -> list[str]:
    """Those that the flags name, the one that `compile_to_ptx` takes by itself first."""
    build = read_flags(flags, Path())
    targets = build.targets
    if not targets and any(word.startswith("all") for word in build.target_options):
        _check_source(source)
        nvcc = _Nvcc(find_tool("nvcc").path, source, build.options, Path(), run_tool)
        targets = _targets_in("\n".join(nvcc.steps("-c", *build.target_options)))
    return list(dict.fromkeys(target.real for target in targets))


class _Nvcc(Struct, frozen=True):
    """nvcc with the user's source and flags, still without a target or a stage to stop at."""

    path: Path
    source: Path
    options: tuple[str, ...]
    folder: Path
    runner: Runner

    def run(self, *arguments: str | Path) -> str:
        source = f"./{self.source}" if str(self.source).startswith("-") else self.source
        environment = {k: v for k, v in os.environ.items() if k not in FLAG_VARIABLES}
        command = [*self.options, *arguments, "-x", "cu", source]
        with scratch_folder() as scratch:
            result = self.runner(
                self.path, command, cwd=self.folder, env=environment, scratch=scratch
            )
        output = result.stdout + result.stderr
        if result.returncode != 0:
            raise RegwiseError(
                f"nvcc cannot compile {self.source}",
                detail=_BESIDE_THE_POINT.sub("", output).strip(),
                help=_advice(output, self.options),
            )
        return output

    def steps(self, *arguments: str) -> list[str]:
        """The commands that nvcc would run."""
        return re.findall(r"^#\$ (?!\w+=)(.*)$", self.run("--dryrun", *arguments), re.MULTILINE)


def _compile(nvcc: _Nvcc, build: Flags, arch: str | None) -> _Entry:
    target, arch_list = _choose_target(nvcc, build, arch)
    gencode = f"-gencode=arch={target.virtual},code={target.real}"
    steps = nvcc.steps("-cubin", gencode)
    ptxas_step = next((step for step in steps if step.startswith("ptxas ")), None)
    if ptxas_step is None:
        raise RegwiseError(
            "with these flags nvcc makes no machine code", help="pass the flags of a normal build"
        )
    with scratch_folder() as scratch:
        output = scratch / "output.ptx"
        nvcc.run("-ptx", gencode, *arch_list, "--keep", "--keep-dir", scratch, "-o", output)
        ptx = read_text(output)
        headers = [header for file in scratch.glob("*.ii") for header in _included_files(file)]
    files = [nvcc.folder / file for file in dict.fromkeys([nvcc.source, *headers])]
    dependencies = [file for file in files if file.is_file()]
    searched = [nvcc.folder / directory for directory in _include_directories(steps[0])]
    directories = [dependencies[0].parent, *searched]
    return _Entry(
        ptx=ptx,
        arch=target.real,
        ptxas_options=split_options(shlex.split(ptxas_step)[1:]).options,
        dependencies=tuple(map(os.fsencode, dependencies)),
        include_directories=tuple(map(os.fsencode, directories)),
        state=_state(dependencies, directories),
    )


def _choose_target(nvcc: _Nvcc, build: Flags, arch: str | None) -> tuple[Target, list[str]]:
    """The target to compile, and flags that make the source see the build's other targets too."""
    if arch and not build.target_options:
        return _plain_target(arch), []
    steps = "\n".join(nvcc.steps("-c", *build.target_options))
    targets = build.targets or _targets_in(steps)
    target = next((target for target in targets if arch in (None, target.real)), None)
    if target is None:
        if arch is None:
            raise RegwiseError("the flags name no architecture", help="add --arch, as in sm_90")
        return _plain_target(arch), []
    listed = re.search(r"-D__CUDA_ARCH_LIST__=(\d+(,\d+)+)", steps)
    if listed is None:
        return target, []
    values = listed[1].replace(",", r"\,")
    return target, [f"-Xcompiler=-U__CUDA_ARCH_LIST__,-D__CUDA_ARCH_LIST__={values}"]


def _targets_in(steps: str) -> tuple[Target, ...]:
    """nvcc alone knows its default, and what `native` and `all` stand for."""
    return tuple(map(_plain_target, re.findall(r"-arch=(sm_\w+)", steps)))


def _plain_target(arch: str) -> Target:
    return Target(arch.replace("sm_", "compute_"), arch)


def _check_source(path: Path) -> None:
    if not path.is_file():
        raise RegwiseError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    if found := _SHELL_SYNTAX.search(f"{path} {path.resolve()}"):
        raise RegwiseError(
            f"nvcc would pass the {found[0]} in {path} to a shell",
            help="rename the file or folder",
        )


def _advice(output: str, options: Sequence[str]) -> str:
    if re.search(r"unsupported (GNU|clang) version|host compiler|Unsupported \.version", output):
        return "run `regwise doctor`"
    if "Unsupported gpu architecture" in output:
        return "`nvcc --list-gpu-code` lists the architectures that this toolkit knows"
    if given := shlex.join(word for word in options if word != "-lineinfo"):
        return f"if your build compiles it, add after `--` what these flags lack: {given}"
    return "give the flags of your build after `--`, as in `-- -Iinclude -DN=4 -std=c++20`"


def _included_files(preprocessed: Path) -> list[Path]:
    """Line markers name each file in full, which a depfile cannot do for every file name."""
    names = dict.fromkeys(_LINE_MARKER.findall(preprocessed.read_bytes()))
    return [Path(os.fsdecode(name.decode("unicode_escape").encode("latin-1"))) for name in names]


def _include_directories(preprocessor_step: str) -> list[str]:
    joined = "\0".join(shlex.split(preprocessor_step))
    return re.findall(r"\0-(?:I|isystem|iquote)\0?([^\0]+)", joined)


def _key(source: Path, build: Flags, arch: str | None, folder: Path) -> str:
    nvcc, ptxas = find_tool("nvcc"), find_tool("ptxas")
    return cache.cache_key(
        *(str(part) for part in (nvcc, ptxas, folder, source, arch, build)),
        *_Entry.__struct_fields__,
        cache.file_stamp(nvcc.path),
        *(os.environ.get(name, "") for name in _ENVIRONMENT),
    )


def _recall(key: str) -> _Entry | None:
    stored = cache.load("ptx", key)
    if stored is None:
        return None
    entry = msgspec.msgpack.decode(stored, type=_Entry)
    now = _state(_paths(entry.dependencies), _paths(entry.include_directories))
    return entry if now == entry.state else None


def _state(dependencies: Sequence[Path], include_directories: Sequence[Path]) -> str:
    """Changes when a dependency does, or when a new header could be found in place of one."""
    names = {part for path in dependencies for part in path.parts}
    rivals = [
        str(entry)
        for directory in include_directories
        for entry in sorted(directory.glob("*"))
        if entry.name in names
    ]
    return cache.cache_key(*map(cache.file_stamp, dependencies), *rivals)


def _paths(names: Iterable[bytes]) -> tuple[Path, ...]:
    return tuple(Path(os.fsdecode(name)) for name in names)
