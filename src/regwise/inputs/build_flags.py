"""How the user's build compiles a file, by its `compile_commands.json` and the flags given."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from regwise.hardware.gpus import default_arch
from regwise.inputs.request import Request
from regwise.storage.text import printable
from regwise.toolchain.compile_commands import Command, DatabaseChoice, find_commands
from regwise.toolchain.nvcc_command import overridden
from regwise.toolchain.nvcc_flags import read_flags, read_options
from regwise.toolchain.tools import find_tool

_OTHERS_NAMED = 3


def with_build_flags(request: Request, choice: DatabaseChoice) -> Request:
    """For CUDA source. A header is compiled through a file that includes it."""
    found = find_commands(request.path, choice)
    if found is None:
        return request
    database, commands = found
    chosen = max(commands, key=lambda command: _fitness(command, request))
    flags = overridden(_local_gpu_first(chosen.flags), request.flags)
    is_relocatable = read_flags(flags, Path()).is_relocatable
    return replace(
        request,
        flags=flags,
        command=chosen,
        other_commands=tuple(c for c in database.commands() if c.source != chosen.source)
        if is_relocatable
        else (),
        notes=tuple(_notes(request, database.path, chosen, commands)),
    )


def ways_to_compile(
    files: Sequence[Path],
    flags: Sequence[str] = (),
    choice: DatabaseChoice = True,
    *,
    were_named: bool = False,
) -> list[tuple[Path, tuple[str, ...]]]:
    """Each source with its flags. A file that no database knows is compiled with `flags` alone.

    Unless the user named the files, those that a database lacks are left out if it has others.
    """
    listed: list[tuple[Path, tuple[str, ...]]] = []
    unlisted = []
    for file in files:
        if found := file.is_file() and find_commands(file, choice, may_lack=not were_named):
            listed += ((each.source, overridden(each.flags, flags)) for each in found[1])
        elif were_named or file.suffix == ".cu":
            unlisted.append((file, tuple(flags)))
    return list(dict.fromkeys([*listed, *(unlisted if were_named or not listed else ())]))


def _local_gpu_first(flags: Sequence[str]) -> list[str]:
    """The first target gets the most attention, and a build lists the oldest first."""
    options = list(read_options(flags, Path()))
    if sum(option.is_target for option in options) > 1:
        local = re.compile(rf"{default_arch()}[af]?\b")
        options.sort(key=lambda option: not (option.is_target and local.search(option.value)))
    return [word for option in options for word in option.words]


def _fitness(command: Command, request: Request) -> tuple[int, bool, bool]:
    """Of several commands, the user picks one by giving a flag or an architecture of it."""
    targets = {target.real for target in read_flags(command.flags, Path()).targets}
    shared = set(_spelled(command.flags)) & set(_spelled(request.flags))
    return len(shared), request.arch in targets, not command.is_debug


def _spelled(flags: Sequence[str]) -> list[str]:
    joiners = {"-I": "", "-D": "", "-U": ""}
    return [joiners.get(o.name, "=").join(o.words) for o in read_options(flags, Path())]


def _notes(
    request: Request, database: Path, chosen: Command, commands: list[Command]
) -> Iterator[str]:
    note = f"the flags are from {_shown(database)}"
    if chosen.source.resolve() != request.path.resolve():
        note += f", for {_shown(chosen.source)}, which includes this file"
    yield note + ("; those after `--` come first" if request.flags else "")
    own = _spelled(chosen.flags)
    twins = (c for c in commands if c.source == chosen.source and c.flags != chosen.flags)
    for other in list(twins)[:_OTHERS_NAMED]:
        extra = [word for word in _spelled(other.flags) if word not in own]
        lacking = [word for word in own if word not in _spelled(other.flags)]
        how = f"add `-- {shlex.join(extra)}` for that" if extra else f"without {' '.join(lacking)}"
        yield f"the build also compiles it as {other.output or 'another object'}: {how}"
    if sources := [
        _shown(s) for s in dict.fromkeys(c.source for c in commands) if s != chosen.source
    ]:
        more = len(sources) - _OTHERS_NAMED
        names = ", ".join(sources[:_OTHERS_NAMED]) + (f" and {more} more" if more > 0 else "")
        yield f"it is also included by {names}, which may make other kernels of it"
    yield from _on_the_compiler(chosen)


def _on_the_compiler(command: Command) -> Iterator[str]:
    if command.nvcc is None:
        yield (
            "the build does not call nvcc itself, so only flags that nvcc shares are taken, and "
            "its counts may differ"
        )
        return
    theirs, ours = shutil.which(command.nvcc), find_tool("nvcc")
    if theirs and Path(theirs).resolve() != ours.path.resolve():
        yield (
            f"the build uses {theirs}, and this is nvcc {ours.version} in {ours.path.parent}; if "
            "they differ, set CUDA_HOME to the build's toolkit"
        )


def _shown(path: Path) -> str:
    shortest = min(os.path.relpath(path), str(path), key=len)
    return printable(shortest)
