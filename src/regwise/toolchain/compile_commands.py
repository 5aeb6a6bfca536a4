"""`compile_commands.json`: finding the one that knows a file, and what it says of that file."""

import contextlib
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, pairwise
from pathlib import Path

import msgspec
from msgspec import Struct

from regwise.model.errors import RegwiseError
from regwise.storage.recordings import is_in_recording
from regwise.storage.text import read_text
from regwise.toolchain.nvcc_command import include_folders, nvcc_of, portable_flags
from regwise.toolchain.nvcc_flags import read_options

NAME = "compile_commands.json"

DatabaseChoice = str | os.PathLike[str] | bool
"""A database or its folder; True to look for one; False to use none."""

_USUAL_FOLDERS = ("", "*build*/", "*build*/*/", "out/", "out/*/", "out/build/*/")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
# A launch rule, which the database leaves out, may hand the host compiler's command to nvcc.
_CUDA_WORDS = re.compile(r"nvcc|-x[ =]?cu(da)?\b|\.cu\b|arch[ =](sm|compute)_|-extended-lambda")
_TRIED_FOR_A_MOVE = 50
_DEBUGGING = frozenset({"-G", "--device-debug"})


class Command(Struct, frozen=True, kw_only=True):
    source: Path
    flags: tuple[str, ...]
    """For nvcc, from any folder."""
    output: str
    """Empty if the command names none."""
    nvcc: str | None
    """None if the build uses another compiler."""

    @property
    def is_debug(self) -> bool:
        return not _DEBUGGING.isdisjoint(self.flags)


class _Entry(Struct, frozen=True):
    directory: str
    file: str
    command: str = ""
    arguments: tuple[str, ...] = ()
    output: str = ""

    @property
    def text(self) -> str:
        return " ".join(self.arguments) or self.command


class Database:
    """Only its entries for CUDA count. Commands are worked out when they are asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            entries = msgspec.json.decode(read_text(path), type=list[_Entry])
        except (OSError, msgspec.DecodeError, RecursionError) as error:
            raise RegwiseError(
                f"cannot read {path}",
                detail=getattr(error, "strerror", str(error)),
                help="configure the build again, or do without it: `-p none`",
            ) from None
        self._entries = [e for e in entries if _CUDA_WORDS.search(f"{e.text} {e.file}")]

    def commands(self) -> list[Command]:
        """Without those that cannot be read, as when a response file is yet to be made."""
        commands = []
        for entry in self._entries:
            with contextlib.suppress(RegwiseError):
                commands.append(self._command(entry))
        return commands

    def compiling(self, source: Path) -> list[Command]:
        wanted = source.resolve()
        named = (entry for entry in self._entries if Path(entry.file).name == source.name)
        return [self._command(entry) for entry in named if self._source(entry).resolve() == wanted]

    def including(self, header: Path) -> list[Command]:
        """Those whose source has a chain of `#include`s to it, whatever the conditions."""
        wanted, included = header.resolve(), cache(_included)
        # The files of a target share their include path, and most of their headers.
        dead_ends: dict[tuple[str, ...], set[Path]] = defaultdict(set)

        def reaches(command: Command) -> bool:
            folders = tuple(include_folders(list(read_options(command.flags, Path()))))
            waiting, seen = [command.source], {command.source}
            while waiting and wanted not in seen:
                fresh = included(waiting.pop(), folders) - seen - dead_ends[folders]
                seen |= fresh
                waiting += fresh
            if wanted not in seen:
                dead_ends[folders] |= seen
            return wanted in seen

        found = filter(reaches, self.commands())
        return sorted(found, key=lambda command: command.source.stem != header.stem)

    @cached_property
    def _move(self) -> tuple[str, str] | None:
        """The old and new roots, if it was written elsewhere: before a move, or in a container."""
        here = self.path.resolve().parent
        folders = [Path(self.path.parent, entry.directory) for entry in self._entries]
        if not folders or any(folder.resolve().is_relative_to(here) for folder in folders):
            return None
        files = [folder / entry.file for folder, entry in zip(folders, self._entries, strict=True)]
        for file in map(Path, map(os.path.normpath, files[:_TRIED_FOR_A_MOVE])):
            for old in file.parents[:-1][::-1]:
                for new in (here, *here.parents[:2]):
                    was_here = old / here.relative_to(new)
                    if (
                        folders[0].is_relative_to(was_here)
                        and (new / file.relative_to(old)).is_file()
                    ):
                        return None if old.resolve() == new else (str(old), str(new))
        return None

    def _moved(self, text: str) -> str:
        if self._move is None:
            return text
        old, new = self._move
        return re.sub(rf"(^|^-[IL]|[=, ]){re.escape(old)}(?=[/,]|$)", lambda m: m[1] + new, text)

    def _folder(self, entry: _Entry) -> Path:
        return self.path.resolve().parent / self._moved(entry.directory)

    def _source(self, entry: _Entry) -> Path:
        return Path(os.path.normpath(self._folder(entry) / self._moved(entry.file)))

    def _command(self, entry: _Entry) -> Command:
        try:
            words = [self._moved(word) for word in entry.arguments or shlex.split(entry.command)]
        except ValueError as error:
            message = f"cannot read the command for {entry.file} in {self.path}"
            raise RegwiseError(
                message, "give the flags after `--`, with `-p none`", str(error)
            ) from None
        source = self._source(entry)
        flags = portable_flags(words, self._folder(entry), source)
        return Command(
            source=source,
            flags=tuple(map(self._moved, flags)),
            output=entry.output or dict(pairwise(words)).get("-o", ""),
            nvcc=nvcc_of(words),
        )


def find_commands(
    file: Path, choice: DatabaseChoice = True, *, may_lack: bool = False
) -> tuple[Database, list[Command]] | None:
    """Those that compile the file, or else those that include it, from the nearest database."""
    for group in _groups(file, choice):
        for look_up in (Database.compiling, Database.including):
            found = [(each, commands) for each in group if (commands := look_up(each, file))]
            if found:
                return min(found, key=lambda pair: all(command.is_debug for command in pair[1]))
    if not (isinstance(choice, bool) or may_lack):
        raise RegwiseError(
            f"no CUDA command in {os.fspath(choice)} compiles or includes {file}",
            help="configure the build again; or leave out -p, and give the flags after `--`",
        )
    return None


def databases_for(file: Path, choice: DatabaseChoice = True) -> Iterator[Database]:
    """Those that might know a source or an object, the nearest first."""
    return chain.from_iterable(_groups(file, choice))


def _groups(file: Path, choice: DatabaseChoice) -> Iterable[Sequence[Database]]:
    if isinstance(choice, bool):
        return _nearby(file) if choice else ()
    return [[_named(Path(choice))]]


def _named(path: Path) -> Database:
    file = path / NAME if path.is_dir() else path
    if not file.exists():
        raise RegwiseError(
            f"{file} does not exist",
            help="CMake writes one with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON; for make, use `bear`",
        )
    return Database(file)


def _nearby(file: Path) -> Iterator[Sequence[Database]]:
    """For each parent of the file, the newest first."""
    owners = {os.getuid(), file.stat().st_uid, 0}
    for parent in Path(os.path.normpath(file.absolute())).parents:
        found = (path for folder in _USUAL_FOLDERS for path in parent.glob(folder + NAME))
        paths = {p.resolve() for p in found if _is_trusted(p, owners)}
        yield [Database(path) for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns)]


def _is_trusted(database: Path, owners: set[int]) -> bool:
    """Flags can run programs: not a stranger's in a shared folder, nor one inside a recording."""
    return (
        os.path.isfile(database)  # noqa: PTH113
        and database.stat().st_uid in owners
        and not is_in_recording(database)
    )


def _included(file: Path, folders: Sequence[str]) -> set[Path]:
    names = _INCLUDE.findall(read_text(file, "surrogateescape")) if file.is_file() else []
    searched = [file.parent, *map(Path, folders)]
    places = ((folder / name for folder in searched) for name in names)
    found = (next(filter(os.path.isfile, each), None) for each in places)
    return {path.resolve() for path in found if path}
