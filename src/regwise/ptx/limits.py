"""Declarations that would cost ptxas gigabytes, found before it is run.

ptxas spends 8 bytes on each name of `%r<N>`, used or not, and writes out every byte of an array
that has any initial value. Bodies are parsed late or never, so this searches the text itself.
"""

import math
import re
from collections.abc import Iterator

from regwise.ptx.constants import literal
from regwise.ptx.lexer import without_comments

MAX_NUMBERED_NAMES = 2**24
MAX_ALIGNMENT_BYTES = 2**20
MAX_STORED_BYTES = 2**30

# Each starts with a literal, which makes the search fast, and passes over what is too short.
_COUNT = re.compile(r"<\s*+(\d\w{7,})\s*+>")
_ALIGNMENT = re.compile(r"\.align\s++(\d\w{6,})")
_ARRAY = re.compile(r"\.[bsuf](\d{1,3})\s++[\w$%]++\s*+((?:\[\s*+\d\w*+\s*+\]\s*+){1,32}+)(=?)")


def refuse_huge_declarations(text: str, origin: str = "the PTX") -> None:
    if any(_excesses(text)):
        span = without_comments(text, origin)
        for start, cause in _excesses(span.text):
            raise span.error(span.text.count("\n", 0, start) + 1, cause, help="declare less")


def _excesses(text: str) -> Iterator[tuple[int, str]]:
    for found in _COUNT.finditer(text):
        if _value(found[1]) > MAX_NUMBERED_NAMES:
            yield (
                found.start(),
                f"this declares more names than the limit of {MAX_NUMBERED_NAMES:,}",
            )
    for found in _ALIGNMENT.finditer(text):
        if _value(found[1]) > MAX_ALIGNMENT_BYTES:
            yield (
                found.start(),
                f"the alignment is past the limit of {MAX_ALIGNMENT_BYTES >> 20} MiB",
            )
    for found in _ARRAY.finditer(text):
        bits = int(found[1]) * math.prod(map(_value, re.findall(r"\w+", found[2])))
        if bits > 8 * MAX_STORED_BYTES and (found[3] or _is_constant(text, found.start())):
            limit = f"the limit of {MAX_STORED_BYTES >> 30} GiB"
            yield found.start(), f"an initialised or constant array is larger than {limit}"


def _is_constant(text: str, position: int) -> bool:
    return ".const" in text[text.rfind(";", 0, position) + 1 : position]


def _value(token: str) -> float:
    """What is no number is for the parser or ptxas to refuse."""
    try:
        return literal(token).value
    except ValueError:
        return 0
