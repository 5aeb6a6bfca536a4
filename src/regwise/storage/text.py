"""Bytes to text, the same way for every file that a user may have saved.

Text is UTF-8, with or without a BOM. Every line end becomes "\\n", and nothing else ends a line:
compilers count lines so too, whereas `str.splitlines` also breaks at a form feed and at U+2028.
"""

import io
import os
from pathlib import Path
from typing import Literal

from regwise.storage.sizes import read_at_most

TEXT_LIMIT_BYTES = 256 << 20

Errors = Literal["replace", "surrogateescape"]
"""Bytes that are not UTF-8 become U+FFFD, for showing, or are kept, for names and for copies."""

_UNSAFE = (
    *(code for code in range(0x20) if chr(code) not in "\n\t"),
    *range(0x7F, 0xA0),
    *range(0x202A, 0x202F),  # these and the next reorder the text around them
    *range(0x2066, 0x206A),
    *range(0xD800, 0xE000),  # bytes of a file name that are not UTF-8
)
_HARMLESS = dict.fromkeys(_UNSAFE, "\N{REPLACEMENT CHARACTER}")


def decode(content: bytes, errors: Errors = "replace") -> str:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors).read()


def read_text(path: Path, errors: Errors = "replace") -> str:
    with path.open("rb") as file:
        return decode(read_at_most(file, TEXT_LIMIT_BYTES), errors)


def printable(name: str | os.PathLike[str]) -> str:
    """A path, or text with bytes that were kept, as JSON and a terminal can take it."""
    return os.fspath(name).encode(errors="surrogateescape").decode(errors="replace")


def harmless(text: str) -> str:
    """Without any character that could steer a terminal."""
    return text.translate(_HARMLESS)
