"""The layout that the commands share: the page's width, and rows with a label on the left."""

import textwrap
from collections.abc import Iterable

from rich.text import Text

from regwise.render.console import stdout
from regwise.render.words.lengths import shorten

INDENT = 12

_PIPED_WIDTH = 120
_NARROWEST = 60


def with_excerpt(place: str, text: str | None, margin: int) -> str:
    room = page_width() - margin - len(place) - len(" | ")
    return f"{place} | {shorten(text, max(room, 24))}" if text else place


def page_width() -> int:
    return max(stdout.width, _NARROWEST) if stdout.is_terminal else _PIPED_WIDTH


def labelled(label: str, words: str | Text) -> Text:
    return Text.assemble((label, "cyan"), words)


def wrapped(words: str, indent: int) -> str:
    """For text that starts at column `indent`. If it is piped it stays on one line, for grep."""
    if not stdout.is_terminal:
        return words
    width = page_width() - indent
    lines = textwrap.wrap(words, width, break_long_words=False, break_on_hyphens=False)
    return hanging(lines, indent)


def hanging(lines: Iterable[str], indent: int) -> str:
    """All but the first line indented."""
    return f"\n{'':{indent}}".join(lines)


def print_wrapped(label: str, words: str) -> None:
    stdout.print(labelled(label, wrapped(words, len(label))))


def print_row(label: str, words: str) -> None:
    print_wrapped(label.ljust(INDENT), words)


def print_rows(label: str, rows: Iterable[str]) -> None:
    """Only the first has the label."""
    for number, words in enumerate(rows):
        print_row("" if number else label, words)


def print_notes(notes: Iterable[str], indent: int = 0) -> None:
    for note in notes:
        print_wrapped(f"{'':{indent}}note: ", note)


def print_indented(table: Text, indent: int) -> None:
    for line in table.split():
        stdout.print(Text(" " * indent) + line)
