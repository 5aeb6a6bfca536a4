"""Holding the cache to its size, without looking at its files on every run.

A ledger gains one byte for each block that is stored. Appending needs no lock, and the length is
never less than the blocks in use. Only when it passes the limit are the files counted and thinned.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from regwise.model.errors import RegwiseError
from regwise.storage.locks import locked

_VARIABLE = "REGWISE_CACHE_LIMIT"
_DEFAULT_GIB = "2"
_LEDGER = "blocks-used"
_BLOCK_BYTES = 4096
_SHARE_KEPT = 0.8
# The user may have chosen a folder that holds other things too.
_OWN_FILES = ("*/*.entry", f"sources/{'[0-9a-f]' * 12}/*")


def limit_bytes() -> int:
    text = os.environ.get(_VARIABLE) or _DEFAULT_GIB
    with contextlib.suppress(ValueError, OverflowError):
        if float(text) >= 0:
            return int(float(text) * 2**30)
    raise RegwiseError(f"{_VARIABLE} cannot be `{text}`", help="give a number of GiB, as 0.5 or 10")


def make_room(cache: Path, size_bytes: int) -> None:
    """For a file that is about to be written."""
    wanted, limit = _blocks(size_bytes), limit_bytes() // _BLOCK_BYTES
    with (cache / _LEDGER).open("ab", buffering=0) as ledger:

        def length() -> int:
            return os.fstat(ledger.fileno()).st_size

        def is_due() -> bool:
            # An empty ledger is new, and the files beside it may not be.
            return not 0 < length() <= limit - wanted

        if is_due():
            with locked(cache):
                if is_due():
                    before = length()
                    kept = _thin(cache, int(limit * _SHARE_KEPT) - wanted)
                    ledger.truncate(kept + length() - before)
        ledger.write(bytes(wanted))


def _thin(cache: Path, most_blocks: int) -> int:
    """Remove the files that were used longest ago. Gives the blocks of those that stay."""
    kept = seen = 0
    for _, blocks, path in sorted(_files(cache), reverse=True):
        seen += blocks
        if seen <= most_blocks:
            kept = seen
            continue
        with contextlib.suppress(OSError):
            path.unlink()
            if path.suffix != ".entry":
                path.parent.rmdir()
    return kept


def _files(cache: Path) -> Iterator[tuple[int, int, Path]]:
    for pattern in _OWN_FILES:
        for path in cache.glob(pattern):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                yield status.st_mtime_ns, _blocks(status.st_size), path


def _blocks(size_bytes: int) -> int:
    return size_bytes // _BLOCK_BYTES + 1
