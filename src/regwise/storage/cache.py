"""Results that can be made again, kept on disk. Losing or damaging any of it only costs time."""

import contextlib
import hashlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

from regwise.model.errors import RegwiseError
from regwise.storage.atomic import write_atomically
from regwise.storage.cache_limit import limit_bytes, make_room
from regwise.storage.scratch import scratch_folder

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_RECENT_SECONDS = 3600


def cache_directory() -> Path:
    """Where the cache is. It may not exist yet."""
    chosen = os.environ.get("REGWISE_CACHE")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("regwise")


def cache_key(*parts: str | bytes) -> str:
    """A digest of the parts, in which their order and their boundaries count."""
    digest = hashlib.sha256()
    for part in parts:
        content = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(content).to_bytes(8))
        digest.update(content)
    return digest.hexdigest()


def file_stamp(path: Path) -> str:
    """Text that changes when the file is edited, replaced or removed, without reading it."""
    try:
        status = path.stat()
    except (OSError, ValueError):  # a name from a line table may hold a NUL
        return "absent"
    # The change time also catches an edit whose modification time was put back, as `cp -p` does.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def cached(kind: str, key: str, make: Callable[[], bytes]) -> bytes:
    """The entry for `key`, from `make` if there is none. Safe across threads and processes."""
    content = load(kind, key)
    if content is None:
        content = make()
        store(kind, key, content)
    return content


def load(kind: str, key: str) -> bytes | None:
    """The entry for `key`, or None if it is missing or damaged."""
    entry = _read(_entry_path(kind, key)) or b""
    checksum, content = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    return content if checksum == _checksum(kind, key, content) else None


def store(kind: str, key: str, content: bytes) -> None:
    """Set the entry for `key`, if the cache can take it."""
    path, entry = _entry_path(kind, key), _checksum(kind, key, content) + content
    with contextlib.suppress(OSError):
        path.unlink(missing_ok=True)
        if len(entry) < limit_bytes():
            make_room(_made_directory(), len(entry))
            path.parent.mkdir(exist_ok=True)
            # In place, so that no draft can be left: the checksum tells one that is unfinished.
            with path.open("xb") as file:
                file.write(entry)


def keep_source(name: str, text: str) -> Path:
    """A file for source that has none, so that reports can quote it."""
    path = cache_directory() / "sources" / cache_key(text)[:12] / name
    content = text.encode(errors="replace")
    if _read(path) != content:
        with _needing_the_cache():
            make_room(_made_directory(), len(content))
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
    return path


@contextlib.contextmanager
def scratch_on_disk() -> Iterator[Path]:
    """For more than the usual folder for temporary files should hold, as that is often memory."""
    with contextlib.ExitStack() as stack:
        with _needing_the_cache():
            folder = stack.enter_context(scratch_folder(_made_directory()))
        yield folder


@contextlib.contextmanager
def _needing_the_cache() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RegwiseError(
            f"cannot write in the cache, {cache_directory()}: {error.strerror}",
            help="set REGWISE_CACHE to a folder that you can write in, with room",
        ) from None


def _made_directory() -> Path:
    """For its owner alone: it holds the user's code, and a library that their programs load."""
    directory = cache_directory()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory


def _read(path: Path) -> bytes | None:
    """Marks the file as used, by its time of modification: many disks keep no time of access."""
    content = None
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if path.stat().st_mtime < time.time() - _RECENT_SECONDS:
            os.utime(path)
    return content


def _checksum(kind: str, key: str, content: bytes) -> bytes:
    return bytes.fromhex(cache_key(kind, key, content))


def _entry_path(kind: str, key: str) -> Path:
    return cache_directory() / kind / f"{key}.entry"
