"""Sorting the flags of a user's nvcc command: targets, what shapes the code, and what to drop."""

import os
import re
import shlex
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from regwise.model.errors import RegwiseError
from regwise.storage.text import read_text

FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These choose where nvcc stops, or what it writes and prints. regwise chooses that itself.
_DROPPED_SWITCHES = _names("""
    -c --compile -dw --device-w -dlink --device-link -link --link -lib --lib -run --run
    -cuda --cuda -cubin --cubin -fatbin --fatbin -ptx --ptx -ltoir --ltoir -E --preprocess
    -M --generate-dependencies -MM --generate-nonsystem-dependencies
    -MD --generate-dependencies-with-compile -MMD --generate-nonsystem-dependencies-with-compile
    -MP --generate-dependency-targets -keep --keep -save-temps --save-temps -clean --clean-targets
    -objtemp --objdir-as-tempdir -dryrun --dryrun -v --verbose -res-usage --resource-usage
    -gen-opt-lto --gen-opt-lto -shared --shared
""")
_DROPPED_WITH_VALUE = _names("""
    -o --output-file -odir --output-directory -MF --dependency-output -MT --dependency-target-name
    -keep-dir --keep-dir -time --time -fdevice-time-trace --fdevice-time-trace -run-args --run-args
    -x --x -t --threads
""")
# Their values can look like a flag or an input file, and are neither.
_KEPT_WITH_VALUE = _names("""
    -Xcompiler --compiler-options -Xptxas --ptxas-options -Xlinker --linker-options -Xcicc -Xcudafe
    -Xnvlink --nvlink-options -Xarchive --archive-options -Xfatbin -include --pre-include
    -D --define-macro -U --undefine-macro -I --include-path -isystem --system-include
    -L --library-path -l --library -ccbin --compiler-bindir
""")
SINGLE_VALUED = {
    spelling: short
    for short, long in {
        "-std": "--std",
        "-maxrregcount": "--maxrregcount",
        "-rdc": "--relocatable-device-code",
        "-ftz": "--ftz",
        "-fmad": "--fmad",
        "-prec-div": "--prec-div",
        "-prec-sqrt": "--prec-sqrt",
        "-dopt": "--dopt",
        "-default-stream": "--default-stream",
        "-ccbin": "--compiler-bindir",
    }.items()
    for spelling in (short, long)
}
"""Options that can have only one value: by each spelling, the short one."""
# Link-time optimisation makes no machine code before the link; relocatable code is the nearest.
_AT_LINK = _names("-dlto --dlink-time-opt -lto --lto")
_RELOCATABLE = _names("-dc --device-c") | _AT_LINK
_ARCH = _names("-arch --gpu-architecture")
_CODE = _names("-code --gpu-code")
_GENCODE = _names("-gencode --generate-code")
_OPTIONS_FILE = _names("-optf --options-file")
_TARGETS = _ARCH | _CODE | _GENCODE
_WITH_VALUE = _DROPPED_WITH_VALUE | _KEPT_WITH_VALUE | _TARGETS | _OPTIONS_FILE | set(SINGLE_VALUED)

_INPUT = re.compile(r"(?![-@]).*\.(cu|c|cc|cpp|cxx|o|a|cubin|fatbin)")
_OF_THE_HOST = re.compile(r"(?![-@])(.*\.so(\.\d+)*|(.*/)?nvcc)")
_ARCHITECTURE = re.compile(r"(?:sm|compute|lto)_(\d+[a-z]?)")
_DEEPEST_OPTIONS_FILE = 15


class Target(Struct, frozen=True):
    virtual: str
    """What the PTX is written for, as `compute_80`."""
    real: str
    """What it is assembled for, as `sm_86`."""


class Option(NamedTuple):
    name: str
    """Up to any `=`. Empty for an input file."""
    value: str
    words: list[str]
    """As written."""

    @property
    def is_target(self) -> bool:
        return self.name in _TARGETS

    @property
    def shapes_code(self) -> bool:
        return self.name not in _DROPPED_SWITCHES and self.name not in _DROPPED_WITH_VALUE


class Flags(Struct, frozen=True):
    options: tuple[str, ...]
    """All that can shape the device code, but for the targets."""
    targets: tuple[Target, ...]
    """Those with machine code first, then those that the build leaves as PTX."""
    target_options: tuple[str, ...]
    """The words that named the targets."""
    is_relocatable: bool
    is_optimised_at_link: bool


def read_flags(flags: Sequence[str], cwd: Path) -> Flags:
    """Sort the flags, with those that nvcc would add from options files and the environment."""
    before, after = (_split(os.environ.get(name, ""), name) for name in FLAG_VARIABLES)
    options: list[str] = []
    target_options: list[tuple[str, str]] = []
    is_relocatable = at_link = False
    for option in read_options([*before, *flags, *after], cwd):
        name, value, words = option
        at_link |= name in _AT_LINK or (option.is_target and "lto_" in value)
        if option.is_target:
            target_options.append((name, value))
        elif name in _RELOCATABLE:
            options.append("-rdc=true")
        elif option.shapes_code:
            options.extend(words)
        if name in _RELOCATABLE or SINGLE_VALUED.get(name) == "-rdc":
            is_relocatable = value != "false"
    target_words = tuple(word for option in target_options for word in option)
    return Flags(tuple(options), _targets(target_options), target_words, is_relocatable, at_link)


def read_options(arguments: Sequence[str], cwd: Path) -> Iterator[Option]:
    """With those of response files in their place. Input files are passed over."""
    return (option for option in _read_arguments(arguments, cwd) if option.name)


def input_files(arguments: Sequence[str]) -> list[Path]:
    """Those that can hold device code."""
    return [Path(each.value) for each in _read_arguments(arguments, Path()) if not each.name]


def _read_arguments(arguments: Sequence[str], cwd: Path, depth: int = 0) -> Iterator[Option]:
    words = deque(arguments)
    while words:
        written = [words.popleft()]
        name, equals, value = written[0].partition("=")
        if name in _WITH_VALUE and not equals:
            if not words:
                raise RegwiseError(f"the compiler flag {name} needs a value")
            value = words.popleft()
            written.append(value)
        if name in _OPTIONS_FILE or name.startswith("@"):
            for file in value.split(",") if name in _OPTIONS_FILE else [written[0][1:]]:
                if depth == _DEEPEST_OPTIONS_FILE:
                    raise RegwiseError(f"the options file {file} includes itself")
                yield from _read_arguments(_options_in(cwd / file), cwd, depth + 1)
        elif _INPUT.fullmatch(written[0]):
            yield Option("", written[0], written)
        elif name and not _OF_THE_HOST.fullmatch(written[0]):
            yield Option(name, value, written)


def _options_in(file: Path) -> list[str]:
    try:
        return _split(read_text(file, "surrogateescape"), str(file))
    except OSError as error:
        raise RegwiseError(
            f"cannot read the options file {file}: {error.strerror}",
            help="if the build makes it, build once",
        ) from None


def _split(text: str, origin: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise RegwiseError(f"cannot read the flags in {origin}", detail=str(error)) from None


def _targets(options: Sequence[tuple[str, str]]) -> tuple[Target, ...]:
    # Each is a virtual architecture followed by the codes made from it.
    specifications = [value for name, value in options if name in _GENCODE]
    if arch := [value for name, value in options if name in _ARCH]:
        codes = [value for name, value in options if name in _CODE]
        specifications.append(",".join([arch[-1], *(codes or arch[-1:])]))
    assembled: list[Target] = []
    left_as_ptx: list[Target] = []
    for specification in specifications:
        found = list(_ARCHITECTURE.finditer(specification))
        if specification.startswith("code="):
            found = found[-1:] + found[:-1]
        for code in found[1:]:
            group = left_as_ptx if code[0].startswith("compute") else assembled
            group.append(Target(f"compute_{found[0][1]}", f"sm_{code[1]}"))
    return tuple(dict.fromkeys(assembled + left_as_ptx))
