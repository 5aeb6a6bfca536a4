"""OpenCL C to PTX with clang and libclc, which stand in where NVIDIA's driver is not at hand."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from regwise.model.errors import RegwiseError
from regwise.storage.cache import cache_key, cached, file_stamp
from regwise.toolchain.opencl_driver import HOW_TO_GIVE_OPTIONS
from regwise.toolchain.opencl_options import for_any_compiler
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import Tool, tool_at

INSTALL_CLANG = "sudo apt install clang-19 libclc-19"

_OLDEST, _NEWEST_TARGET = 16, 90
_LIBCLC = "{}/clc/nvptx64--nvidiacl.bc"
_BUILTINS = Path(__file__).with_name("opencl_builtins.h")
_LINE_MARKER = re.compile(r'(?m)^# \d+ "([^<].*)" 1\b')
_KERNEL_IN_IR = re.compile(r"(?m)^define [^@\n]*@([\w$.]+)\(.* !kernel_arg_addr_space .*")
_LOCAL_SPACE = "3"


class Clang(NamedTuple):
    tool: Tool
    libclc: Path


def find_clang() -> Clang:
    """Bitcode is read by the LLVM that wrote it and by later ones, so the newest serves best."""
    folders = [Path(folder) for folder in os.get_exec_path()]
    named = (path for folder in folders for path in sorted(folder.glob("clang*")))
    tools = (tool_at("clang", p.absolute()) for p in named if re.fullmatch(r"clang(-\d+)?", p.name))
    tool = max(filter(None, tools), key=lambda tool: tool.release, default=None)
    if tool is None or tool.release[0] < _OLDEST:
        raise RegwiseError(f"no clang {_OLDEST} or later was found", help=INSTALL_CLANG)
    prefixes = (tool.path.resolve().parents[1], Path("/usr"))
    places = (p / _LIBCLC.format(f) for p in prefixes for f in ("lib", "lib64", "share"))
    libclc = next(filter(Path.is_file, places), None)
    if libclc is None:
        raise RegwiseError("libclc, OpenCL's library for clang, was not found", help=INSTALL_CLANG)
    return Clang(tool, libclc)


class ClangUnit:
    """A file with its build options. Results are cached by what the preprocessor makes of it."""

    def __init__(self, source: Path, options: Sequence[str], arch: str) -> None:
        self.clang = find_clang()
        self._source = source.absolute()
        # ptxas takes the PTX of an older target, and clang may not know a newer one.
        target = min(int(arch.removeprefix("sm_").rstrip("af")), _NEWEST_TARGET)
        self._arguments = [
            *("-x", "cl", "-cl-std=CL1.2", "-target", "nvptx64-unknown-nvidiacl"),
            *(f"-march=sm_{target}", "-fno-dwarf-directory-asm", "-include", str(_BUILTINS)),
            *("-fdebug-compilation-dir=/", "-fno-color-diagnostics"),
            *("-Xclang", "-cl-ext=+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics"),
            *for_any_compiler(options),
        ]
        self._preprocessed = self._run("-E")

    @cached_property
    def stamp(self) -> str:
        """Changes with anything that the compile depends on."""
        tool, libclc = self.clang
        stamps = map(file_stamp, (tool.path, libclc, *self.dependencies))
        return cache_key(self._preprocessed, str(tool), *self._arguments, *stamps)

    @cached_property
    def dependencies(self) -> tuple[Path, ...]:
        """The source, then the headers that it includes."""
        named = map(Path, dict.fromkeys(_LINE_MARKER.findall(self._preprocessed)))
        own = (_BUILTINS.name, "opencl-c-base.h")
        return self._source, *(path for path in named if path.name not in own and path.is_file())

    def ptx(self) -> str:
        """With lines. `-gline-tables-only` would change the allocation; directives alone do not."""
        ptx = self._compile("-O3", "-gline-directives-only", *self._linking())
        # They bring unused labels, some inside `call` statements, where ptxas refuses them.
        ptx = re.sub(r"(?m)^\$L__tmp\d+:$", "", ptx)
        ptx = re.sub(r"(?m)^(\s*|\.extern .*\s)printf(?=,?\s*$)", r"\1vprintf", ptx)
        return _with_attributes(ptx, self._compile("-O0", "-emit-llvm"))

    def debug_ptx(self, seconds: float) -> str:
        return self._compile("-O0", "-g", "-w", *self._linking(), seconds=seconds)

    def _linking(self) -> tuple[str, ...]:
        return "-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(self.clang.libclc)

    def _compile(self, *arguments: str, seconds: float | None = None) -> str:
        def make() -> bytes:
            return self._run("-S", *arguments, seconds=seconds).encode()

        return cached("clang", cache_key(self.stamp, *arguments), make).decode()

    def _run(self, *arguments: str, seconds: float | None = None) -> str:
        command = [*self._arguments, *arguments, str(self._source), "-o", "-"]
        result = run_tool(self.clang.tool.path, command, timeout=seconds)
        if result.returncode != 0:
            raise RegwiseError(
                f"clang cannot compile {self._source}",
                detail=result.stderr.strip(),
                help=HOW_TO_GIVE_OPTIONS,
            )
        return result.stdout


def _with_attributes(ptx: str, ir: str) -> str:
    """What NVIDIA's compiler writes and clang does not: required sizes and `local` arguments."""
    for kernel in _KERNEL_IN_IR.finditer(ir):
        name = re.escape(kernel[1])
        for index, space in enumerate(_numbers(ir, kernel[0], "kernel_arg_addr_space")):
            if space == _LOCAL_SPACE:
                parameter = rf"(\.param \.[ub]64) ({name}_param_{index})\b"
                ptx = re.sub(parameter, r"\1 .ptr .shared \2", ptx, count=1)
        sizes = ", ".join(_numbers(ir, kernel[0], "reqd_work_group_size"))
        heading = re.search(rf"\.entry {name}\([^)]*\)(?!\s*\.reqntid)", ptx)
        if sizes and heading:
            ptx = f"{ptx[: heading.end()]}\n.reqntid {sizes}{ptx[heading.end() :]}"
    return ptx


def _numbers(ir: str, definition: str, attribute: str) -> Iterator[str]:
    if node := re.search(rf"!{attribute} (!\d+)", definition):
        listed = ir.partition(f"\n{node[1]} = ")[2].partition("\n")[0]
        yield from re.findall(r"i32 (\d+)", listed)
