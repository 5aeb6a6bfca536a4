"""Declarations that would cost ptxas gigabytes, found before it is run.

ptxas spends 8 bytes on each name of `%r<N>`, used or not, and writes out every byte of an array
that has any initial value. Bodies are parsed late or never, so this searches the text itself.
"""

import math
import re
from collections.abc import Iterator

from regwise.ptx.constants import literal
from regwise.ptx.lexer import without_comments
from regwise.ptx.syntax import Integer

MAX_NUMBERED_NAMES = 2**24
MAX_ALIGNMENT_BYTES = 2**20
MAX_STORED_BYTES = 2**30

# Each starts with a literal, which makes the search fast.
_COUNT = re.compile(r"<\s*+(\d\w{7,})\s*+>")
_ALIGNMENT = re.compile(r"\.align\s++(\d\w{6,})")
_SIZE = r"\[\s*+\d\w*+\s*+\]\s*+"
_ARRAY = re.compile(rf"({_SIZE}(?:{_SIZE})*+)(=?)")
_SMALLEST_HUGE_ARRAY = MAX_STORED_BYTES // 64
"""In elements, of the widest type."""
_MOST_DIMENSIONS = 64
_TYPE = re.compile(r"(?:\.v([248])\s*+)?\.[bsuf](8|16|32|64|128)")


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
        elements = math.prod(map(_value, re.findall(r"\w+", found[1])[:_MOST_DIMENSIONS]))
        if elements > _SMALLEST_HUGE_ARRAY and _stored_bytes(found, elements) > MAX_STORED_BYTES:
            limit = f"the limit of {MAX_STORED_BYTES >> 30} GiB"
            yield found.start(), f"an initialised or constant array is larger than {limit}"


def _stored_bytes(array: re.Match[str], elements: int) -> int:
    declaration = array.string[array.string.rfind(";", 0, array.start()) + 1 : array.start()]
    types = _TYPE.findall(declaration)
    if not (types and (array[2] or ".const" in declaration)):
        return 0
    lanes, bits = types[-1]
    return elements * int(lanes or 1) * int(bits) // 8


def _value(token: str) -> int:
    """What is no number is for the parser or ptxas to refuse."""
    try:
        number = literal(token)
    except ValueError:
        return 0
    return number.value if isinstance(number, Integer) else 0
