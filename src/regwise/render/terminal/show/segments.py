"""Lines as lists of segments, since rich takes fifty times as long to lay out a `Text`."""

import sys
import textwrap
from collections.abc import Iterable
from itertools import chain

from rich.segment import Segment, Segments
from rich.style import Style

from regwise.render.console import stdout

Line = list[Segment]

BOLD = Style(bold=True)
DIM = Style(dim=True)
LABEL = Style(color="cyan")
ENDLESS = sys.maxsize
"""The width of a page that is piped."""

_CUT = "..."


def print_lines(lines: Iterable[Line]) -> None:
    end = [Segment.line()]
    stdout.print(Segments(chain.from_iterable(line + end for line in lines)), end="")


def wrap(words: str, width: int) -> list[str]:
    if len(words) <= width:
        return [words]
    return textwrap.wrap(words, width, break_on_hyphens=False)


def cut_middle(text: str, limit: int) -> str:
    """Keeps both ends, since a mangled name and a list of operands differ late."""
    if len(text) <= limit:
        return text
    tail = (limit - len(_CUT)) // 3
    return f"{text[: limit - len(_CUT) - tail]}{_CUT}{text[len(text) - tail :]}"
