"""A build's command for one file, as nvcc flags that mean the same in any folder."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from regwise.toolchain.nvcc_flags import SINGLE_VALUED, Option, read_options

_NVCC = re.compile(r"(.*/)?nvcc(-[\d.]+)?")
_SHELL_OPERATOR = re.compile(r"&&|\|\|?|;|\d?>.*")
_SEARCH_PATH = re.compile(r"(-I|-L|-isystem|--include-path|--system-include|--library-path)=?(.*)")
_NAMES_A_FILE = frozenset({"-include", "--pre-include", "-ccbin", "--compiler-bindir"})
_FOR_THE_HOST = frozenset({"-Xcompiler", "--compiler-options"})
_HOST_PATH = re.compile(r"(^|[ ,])(-I|-isystem|-iquote|-include|@)([ ,]?)(?![/\"'])([^ ,]+)")
_MACRO = re.compile(r"(?:-[DU]|--(?:un)?define-macro)=?(\w+)")
# What other compilers and wrappers of nvcc spell as it does.
_PORTABLE = re.compile(
    r"-[IDU]|-isystem|--?(include|O[0-3]|arch|gpu-architecture|code|gpu-code|gencode|generate-code"
    r"|rdc|relocatable-device-code|dc|device-c|dlto|maxrregcount|use_fast_math|ftz|fmad|prec-div"
    r"|prec-sqrt|Xptxas|ptxas-options|Xcompiler|ccbin|expt-[a-z-]+|extended-lambda|lineinfo"
    r"|generate-line-info|G|device-debug)$"
)
# Options of the host compiler that define macros, which headers insist on.
_DEFINING_MACROS = re.compile(r"-fopenmp|-pthread|-m(arch=|cpu=|avx|sse|fma).*")
_STANDARD = re.compile(r"(?:c|gnu)\+\+(\w\w)")
_DRAFTS = {"0x": "11", "1y": "14", "1z": "17", "2a": "20", "2b": "23"}
_CLANG_TARGET = re.compile(r"--(?:cuda-gpu|offload)-arch=sm_(\w+)")


def nvcc_of(words: Sequence[str]) -> str | None:
    """The word that names nvcc, behind any launchers. None if another compiler does the work."""
    return next(filter(_NVCC.fullmatch, words), None)


def portable_flags(words: Sequence[str], folder: Path, source: Path) -> list[str]:
    """Response files are read, and what only names inputs and outputs is left out."""
    nvcc = nvcc_of(words)
    own = takewhile(
        lambda word: not _SHELL_OPERATOR.fullmatch(word),
        words[words.index(nvcc) + 1 if nvcc else 1 :],
    )
    arguments = [word for word in own if Path(os.path.normpath(folder / word)) != source]
    options = read_options(arguments, folder)
    if not nvcc:
        options = read_options([word for each in options for word in _for_nvcc(each)], folder)
    return [word for option in options if option.shapes_code for word in _anchored(option, folder)]


def overridden(flags: Sequence[str], by: Sequence[str]) -> tuple[str, ...]:
    """Both together, where `by` wins. Left to nvcc, targets add up and repeats are errors."""
    given = list(read_options(by, Path()))
    settled = set(filter(None, map(_setting, given)))
    kept = (option for option in read_options(flags, Path()) if _setting(option) not in settled)
    searched_first = (option for option in given if include_folders([option]))
    return (*(word for option in (*searched_first, *kept) for word in option.words), *by)


def include_folders(options: Sequence[Option]) -> list[str]:
    found = filter(None, (_SEARCH_PATH.fullmatch("".join(option.words)) for option in options))
    headers = (each for each in found if each[1] not in ("-L", "--library-path"))
    return [folder for each in headers for folder in each[2].split(",")]


def _for_nvcc(option: Option) -> list[str]:
    """An option of another compiler, or of a wrapper, as nvcc spells it; nothing if it has none."""
    if _PORTABLE.match(option.name):
        return option.words
    if option.name in ("-std", "--std") and (standard := _STANDARD.fullmatch(option.value)):
        return [f"-std=c++{_DRAFTS.get(standard[1], standard[1])}"]
    if target := _CLANG_TARGET.fullmatch(option.words[0]):
        return [f"-gencode=arch=compute_{target[1]},code=sm_{target[1]}"]
    return [f"-Xcompiler={option.words[0]}"] if _DEFINING_MACROS.fullmatch(option.words[0]) else []


def _setting(option: Option) -> str | None:
    """Equal for options of which only one can hold."""
    if option.is_target:
        return "targets"
    if macro := _MACRO.match("".join(option.words)):
        return f"-D{macro[1]}"
    return "-O" if re.fullmatch(r"-O\d", option.name) else SINGLE_VALUED.get(option.name)


def _anchored(option: Option, folder: Path) -> Iterator[str]:
    def host_path(found: re.Match[str]) -> str:
        path = folder / found[4]
        return "".join([*found.groups()[:3], str(path)]) if path.exists() else found[0]

    if search := _SEARCH_PATH.fullmatch("".join(option.words)):
        for path in search[2].split(","):
            yield from (search[1], os.path.normpath(folder / path))
    elif option.name in _NAMES_A_FILE and (folder / option.value).exists():
        yield from (option.name, str(folder / option.value))
    elif option.name in _FOR_THE_HOST:
        yield f"{option.name}={_HOST_PATH.sub(host_path, option.value)}"
    else:
        yield from option.words
