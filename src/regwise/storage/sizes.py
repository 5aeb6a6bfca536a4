"""Reading a whole file, if it is no larger than a limit."""

import os
from typing import BinaryIO

from regwise.model.errors import RegwiseError

_PIECE_BYTES = 1 << 20


def too_large(what: object, limit_bytes: int, help: str | None = None) -> RegwiseError:
    limit = f"{limit_bytes >> 30} GiB" if limit_bytes >> 30 else f"{limit_bytes >> 20} MiB"
    return RegwiseError(f"{what} is larger than the limit of {limit}", help)


def read_at_most(file: BinaryIO, limit_bytes: int, help: str | None = None) -> bytes:
    """A file past the limit is refused unread; a pipe or a device, on getting there."""
    size, pieces = os.fstat(file.fileno()).st_size, []
    if size <= limit_bytes:
        pieces.append(file.read(size))
        while size <= limit_bytes and (piece := file.read(_PIECE_BYTES)):
            pieces.append(piece)
            size += len(piece)
    if size > limit_bytes:
        raise too_large(file.name, limit_bytes, help)
    return b"".join(pieces)
