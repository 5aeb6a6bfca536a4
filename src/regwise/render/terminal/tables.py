"""Aligned columns as plain lines, so that a long last column is never cut or wrapped."""

from collections.abc import Iterable, Sequence

from rich.text import Text

from regwise.render.words.places import on_one_line


def columns(headings: Sequence[str], rows: Iterable[Sequence[str]], *, right_aligned: int) -> Text:
    """The first `right_aligned` columns hold figures; the others are aligned to the left."""
    lines = [headings, *([*map(on_one_line, row)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]

    def aligned(cells: Sequence[str]) -> str:
        return "  ".join(
            cell.rjust(width) if index < right_aligned else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(cells, widths, strict=True))
        ).rstrip()

    return Text("\n").join(
        [Text(aligned(headings), "dim"), *(Text(aligned(row)) for row in lines[1:])]
    )
