"""What was read from a file, kept in memory. Each kernel of a module asks for the same files."""

from collections.abc import Callable
from functools import lru_cache, wraps
from pathlib import Path
from typing import TypeVar

from regwise.storage.cache import file_stamp
from regwise.storage.text import read_text

File = TypeVar("File", str, Path)
Read = TypeVar("Read")

_FILES_REMEMBERED = 1024
"""A CUDA file includes some hundreds of headers."""


def until_changed(read: Callable[[File], Read]) -> Callable[[File], Read]:
    """Decorate a function of a file's content, so that it runs again only if the file changes."""

    @lru_cache(maxsize=_FILES_REMEMBERED)
    def read_version(path: File, stamp: str) -> Read:
        return read(path)

    return wraps(read)(lambda path: read_version(path, file_stamp(Path(path))))


@until_changed
def lines_of(path: Path) -> tuple[str, ...]:
    return tuple(read_text(path).removesuffix("\n").split("\n"))
