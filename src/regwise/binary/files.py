"""The binaries under some paths, each as a name by which any process can map it.

Folders, wheels and thin archives are all lists of files. What is within a file is for `images`.
"""

import contextlib
import mmap
import os
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import IO

from msgspec import Struct

from regwise.binary import archive
from regwise.binary.elf import damaged
from regwise.binary.images import HEAD_BYTES, MAGICS, ZIP_MAGIC, Damage, Image, find_images
from regwise.model.errors import RegwiseError
from regwise.model.scan import Problem
from regwise.storage.text import printable

WHEEL_LIMIT_BYTES = 16 << 30
"""The most that the files of one wheel may expand to."""

# zipfile raises RuntimeError for a password, and ValueError for an offset that makes no sense.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
# For the other methods zipfile expands a whole block, however little is asked for.
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_RESIDENT_BYTES = 8 << 20
_THREADS = 3


class Binary(Struct, frozen=True):
    file: str
    """As the user would write it."""
    path: Path
    """Absolute, since a worker may run in another folder."""
    entry: str | None = None
    """Its name within the wheel at `path`."""

    def member(self, inner: str | None) -> str | None:
        """What to call `inner`, an object of this archive, in a report on `file`."""
        name = f"{self.entry}/{inner}" if self.entry and inner else self.entry or inner
        return printable(name) if name else None

    def problem(self, message: str, inner: str | None = None) -> Problem:
        return Problem(file=self.file, member=self.member(inner), message=message)


class Mapping:
    """A binary's bytes. One in a wheel is first expanded into a temporary file without a name."""

    def __init__(self, binary: Binary) -> None:
        try:
            with _expanded(binary.path, binary.entry) as file:
                self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            raise RegwiseError(f"it cannot be read: {error.strerror or error}") from None
        except (KeyError, *_ZIP_ERRORS) as error:
            raise damaged(str(error)) from None
        self.data = memoryview(self._map)

    def images(self) -> Iterator[Image | Damage]:
        released = 0
        for found in find_images(self.data):
            yield found
            if isinstance(found, Image) and abs(found.offset - released) > _RESIDENT_BYTES:
                self.release()
                released = found.offset

    def release(self) -> None:
        """Give back the pages read so far. They are read again if they are needed."""
        self._map.madvise(mmap.MADV_DONTNEED)


def find_binaries(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Binary | Problem]:
    """Each file once, whatever links lead to it. Other kinds of file are passed over."""
    seen: set[tuple[int, int]] = set()
    pending = [(Path(path), True) for path in paths][::-1]
    while pending:
        path, is_named = pending.pop()
        within: list[Path] = []
        try:
            status = path.stat()
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            if stat.S_ISDIR(status.st_mode):
                within += _in_folder(path)
            elif stat.S_ISREG(status.st_mode):
                yield from _in_file(path, is_named, within)
        except OSError as error:
            yield _named(path).problem(f"it cannot be read: {error.strerror or error}")
        except RegwiseError as error:
            yield _named(path).problem(error.message)
        pending += [(each, False) for each in reversed(within)]


@contextlib.contextmanager
def reading_threads() -> Iterator[Executor]:
    """Half the work is decompression, which runs beside Python; more threads only add memory."""
    pool = ThreadPoolExecutor(_THREADS)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _named(path: Path, entry: str | None = None) -> Binary:
    return Binary(printable(path), path.absolute(), entry)


def _in_folder(folder: Path) -> list[Path]:
    """Files before the links to them. A link to a folder, or to nothing, is not followed."""
    with os.scandir(folder) as entries:
        kept = [(e.is_symlink(), e.path) for e in entries if not e.is_symlink() or e.is_file()]
    return [Path(path) for _, path in sorted(kept)]


def _in_file(path: Path, is_named: bool, within: list[Path]) -> Iterator[Binary | Problem]:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if head.startswith(MAGICS):
        yield _named(path)
    elif head.startswith(archive.THIN_MAGIC):
        names = (entry.name for entry in archive.read_archive(Mapping(_named(path)).data))
        folder = path.resolve().parent if path.is_symlink() else path.parent
        for member in (folder / name for name in names):
            if member.is_dir():
                raise damaged(f"its member {printable(member)} is a folder")
            within.append(member)
    elif head.startswith(ZIP_MAGIC) and (is_named or path.suffix == ".whl"):
        # Checkpoints and data sets are zip files too, and are not worth opening.
        try:
            yield from _in_wheel(path)
        except _ZIP_ERRORS as error:
            raise damaged(str(error)) from None
    elif path.suffix in (".cubin", ".fatbin", ".whl"):
        raise damaged(f"it does not start as a {path.suffix} file does")


def _in_wheel(path: Path) -> Iterator[Binary | Problem]:
    with zipfile.ZipFile(path) as wheel:
        size = sum(entry.file_size for entry in wheel.infolist())
        if size > WHEEL_LIMIT_BYTES:
            raise RegwiseError(
                f"it expands to {size:,} bytes, past the limit of {WHEEL_LIMIT_BYTES >> 30} GiB"
            )
        for name in dict.fromkeys(wheel.namelist()):
            binary = _named(path, name)
            try:
                with _open_entry(wheel, name) as file:
                    head = file.read(HEAD_BYTES)
            except _ZIP_ERRORS as error:
                yield binary.problem(f"it cannot be read: {error}")
                continue
            if head.startswith(MAGICS):
                yield binary
            elif name.endswith(".whl"):
                yield binary.problem("a wheel within a zip file is not opened; unzip the outer one")


def _open_entry(wheel: zipfile.ZipFile, name: str) -> IO[bytes]:
    if wheel.getinfo(name).compress_type not in _ZIP_METHODS:
        raise zipfile.BadZipFile("it is neither stored nor deflated")
    return wheel.open(name)


def _expanded(path: Path, entry: str | None) -> IO[bytes]:
    if entry is None:
        return path.open("rb")
    with zipfile.ZipFile(path) as wheel, _open_entry(wheel, entry) as packed:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            shutil.copyfileobj(packed, file, 1 << 20)
            file.flush()
        except BaseException:
            file.close()
            raise
    return file
