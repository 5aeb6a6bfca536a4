"""PTX to a cubin, and one spelling for the many ways to write a ptxas command line."""

import errno
import math
import os
import re
import shlex
import struct
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from regwise.model.errors import RegwiseError
from regwise.model.kernel import Recipe
from regwise.storage.cache import cache_key, cached
from regwise.storage.scratch import scratch_folder
from regwise.storage.text import read_text
from regwise.toolchain import wheels
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import Tool, find_tool

# Long names by short name. An option whose two names are the same is listed only if it has a value.
_WITH_VALUE = {
    "O": "opt-level",
    "Ofc": "Ofast-compile",
    "allow-expensive-optimizations": "allow-expensive-optimizations",
    "apply-controls": "apply-controls",
    "arch": "gpu-name",
    "device-stack-protector": "device-stack-protector",
    "dlcm": "def-load-cache",
    "dscm": "def-store-cache",
    "e": "entry",
    "enable-func-clone-sc": "enable-func-clone-sc",
    "flcm": "force-load-cache",
    "fmad": "fmad",
    "fscm": "force-store-cache",
    "func-maxrregcount": "device-function-maxrregcount",
    "m": "machine",
    "maxntid": "maxntid",
    "maxrregcount": "maxrregcount",
    "minnctapersm": "minnctapersm",
    "o": "output-file",
    "optf": "options-file",
    "pic": "position-independent-code",
    "regUsageLevel": "register-usage-level",
    "sanitize": "sanitize",
    "split-compile": "split-compile",
}
_SWITCHES = {
    "Werror": "warning-as-error",
    "annotate": "compiler-annotations",
    "astoolspatch": "compile-as-tools-patch",
    "c": "compile-only",
    "disable-optimizer-consts": "disable-optimizer-constants",
    "ewp": "extensible-whole-program",
    "g": "device-debug",
    "g-tmem-access-check": "g-tensor-memory-access-check",
    "gno-tmem-access-check": "gno-tensor-memory-access-check",
    "lineinfo": "generate-line-info",
    "no-bb-merge": "dont-merge-basicblocks",
    "opt-fp-atomics": "optimize-float-atomics",
    "ret-end": "return-at-end",
    "v": "verbose",
    "v2": "verbose2",
    "w": "disable-warnings",
    "warn-double-usage": "warn-on-double-precision-use",
    "warn-lmem-usage": "warn-on-local-memory-usage",
    "warn-spills": "warn-on-spills",
} | {
    name: name
    for name in (
        "gno-fabric-access-check",
        "jobserver",
        "legacy-bar-warp-wide-behavior",
        "make-errors-visible-at-exit",
        "override-directive-values",
        "preserve-relocs",
        "sp-bounds-check",
        "suppress-debug-info",
    )
}
_LEAVES_CODE_ALONE = re.compile(
    r"--(machine|jobserver|verbose2?|disable-warnings|warn.*|suppress-.*-(warning|advisory-info))"
)
# The offsets of the two tables that end a cubin, then each one's size of entry and length.
_ELF_TABLES = struct.Struct("<32xQQ6x4H")


class AssemblyError(RegwiseError):
    """ptxas refused the PTX or the options. `detail` has its own words."""


class Assembly(Struct, frozen=True):
    cubin: bytes
    log: str
    """What `ptxas -v` printed."""


class PtxasCommand(Struct, frozen=True):
    arch: str | None
    options: tuple[str, ...]
    """Each one word, as `--maxrregcount=40`; sorted, because a cubin's note forgets their order."""
    input: str | None
    output: str | None


def make_recipe(arch: str, options: Sequence[str] = (), ptxas: Tool | None = None) -> Recipe:
    """A recipe for `ptxas`, or else for that of the toolkit in use."""
    ptxas = ptxas or find_tool("ptxas")
    return Recipe(
        ptxas=ptxas.path,
        ptxas_version=ptxas.version,
        arch=arch,
        options=split_options(options).options,
    )


def assemble(ptx: str, recipe: Recipe) -> Assembly:
    """Run ptxas, or recall what it gave. Safe to call from many threads."""
    key = cache_key(ptx, str(recipe.ptxas), recipe.ptxas_version, recipe.arch, *recipe.options)
    entry = cached("cubin", key, lambda: msgspec.msgpack.encode(_run_ptxas(ptx, recipe)))
    return msgspec.msgpack.decode(entry, type=Assembly)


def read_cubin(path: Path) -> bytes:
    """One that a tool has just written. ptxas reports success even if the disk took only part."""
    cubin = path.read_bytes()
    segments, sections, *sizes = _ELF_TABLES.unpack_from(cubin.ljust(_ELF_TABLES.size, b"\xff"))
    if len(cubin) < max(segments + math.prod(sizes[:2]), sections + math.prod(sizes[2:])):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return cubin


def split_options(argv: Sequence[str]) -> PtxasCommand:
    """Read ptxas's arguments, without the program's name, as nvcc or a cubin's note spells them.

    Options that change nothing in the cubin's code or line tables are left out. Of a repeated
    option the last counts, as it does for ptxas.
    """
    values: dict[str, str | None] = {}
    for name, value in _read_arguments(argv):
        if name == "--entry" and name in values:
            value = f"{values[name]},{value}"
        values[name] = value
    arch, source, output = (values.pop(name, None) for name in ("--gpu-name", "", "--output-file"))
    options = sorted(
        name if value is None else f"{name}={value}"
        for name, value in values.items()
        if not _LEAVES_CODE_ALONE.fullmatch(name)
    )
    return PtxasCommand(arch, tuple(options), source, output)


def options_from_binary(argv: Sequence[str]) -> tuple[str, ...]:
    """Of the options that anyone's binary records, those known to name no file and no kernel."""
    risky = {"optf", "options-file", "apply-controls", "entry"}
    known = {f"--{name}" for name in {*_WITH_VALUE.values(), *_SWITCHES.values()} - risky}
    words = [word for word in argv if word.lstrip("-").partition("=")[0] not in risky]
    return tuple(o for o in split_options(words).options if o.partition("=")[0] in known)


def _read_arguments(
    argv: Sequence[str], within: tuple[str, ...] = ()
) -> Iterator[tuple[str, str | None]]:
    """Each option's long name with its value. The input has the name "".

    `within` are the options files that are being read.
    """
    words = deque(argv)
    while words:
        word = words.popleft()
        if not word.startswith("-"):
            yield "", word
            continue
        spelling, equals, attached = re.sub(r"^(-[Om])(?=\d)", r"\1=", word).partition("=")
        name, takes_value = _identify(spelling, words[0] if words else "-")
        value = attached if equals else words.popleft() if takes_value and words else None
        if name == "--options-file" and value:
            for file in value.split(","):
                yield from _read_arguments(_options_in(file, within), (*within, file))
        else:
            yield name, value


def _options_in(file: str, within: tuple[str, ...]) -> list[str]:
    if file in within:
        raise RegwiseError(f"the options file {file} includes itself")
    try:
        return shlex.split(read_text(Path(file)))
    except ValueError as error:
        raise RegwiseError(f"cannot read the options file {file}: {error}") from None


def _identify(spelling: str, following: str) -> tuple[str, bool]:
    """An option's long name, and whether it takes a value."""
    bare = spelling.lstrip("-")
    for table in (_WITH_VALUE, _SWITCHES):
        if bare in table or bare in table.values():
            return f"--{table.get(bare, bare)}", table is _WITH_VALUE
    if _LEAVES_CODE_ALONE.fullmatch(f"--{bare}"):
        return f"--{bare}", False
    # ptxas has undocumented options, and each release adds some.
    return spelling, not (following.startswith("-") or following.endswith(".ptx"))


def _run_ptxas(ptx: str, recipe: Recipe) -> Assembly:
    with scratch_folder() as folder:
        # ptxas refuses any other character, even in a comment.
        (folder / "input.ptx").write_bytes(ptx.encode("ascii", errors="replace"))
        # Relative names, because some cubins record them and equal inputs should give equal bytes.
        arguments = [f"-arch={recipe.arch}", *recipe.options, "-v", "input.ptx", "-o", "out.cubin"]
        result = run_tool(recipe.ptxas, arguments, cwd=folder)
        log = result.stdout + result.stderr
        if result.returncode != 0 or not (folder / "out.cubin").exists():
            raise _refusal(recipe, log, result.returncode)
        return Assembly(read_cubin(folder / "out.cubin"), log)


def _refusal(recipe: Recipe, log: str, status: int) -> AssemblyError:
    lines = [line for line in log.splitlines() if not line.startswith(("ptxas info", "    "))]
    too_old = "Unsupported .version" in log
    return AssemblyError(
        f"ptxas {recipe.ptxas_version} cannot assemble the PTX for {recipe.arch}",
        detail="\n".join(lines) or f"ptxas ended with status {status} and no message",
        help=wheels.and_select(wheels.install_newest_toolkit(), recipe.ptxas.parent.parent)
        if too_old
        else None,
    )
