"""Results that can be made again, kept on disk. Losing or damaging any of it only costs time."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from regwise.storage.atomic import write_atomically

SIZE_LIMIT_BYTES = 2 * 1024**3

_CHECKSUM_BYTES = hashlib.sha256().digest_size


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
    except OSError:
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
    try:
        entry = _entry_path(kind, key).read_bytes()
    except OSError:
        return None
    checksum, content = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def store(kind: str, key: str, content: bytes) -> None:
    """Set the entry for `key`, if the cache can be written."""
    path = _entry_path(kind, key)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(content).digest() + content)
        # Keys are digests, so one store in 256 pays for the look at every entry.
        if key.startswith("00"):
            _trim()


def _trim() -> None:
    """Remove the entries that were read longest ago, until the rest are within the limit."""
    entries = [(path, path.stat()) for path in cache_directory().glob("*/*.entry")]
    total_bytes = 0
    for path, status in sorted(entries, key=lambda entry: entry[1].st_atime_ns, reverse=True):
        total_bytes += status.st_size
        if total_bytes > SIZE_LIMIT_BYTES:
            path.unlink(missing_ok=True)


def _entry_path(kind: str, key: str) -> Path:
    return cache_directory() / kind / f"{key}.entry"
