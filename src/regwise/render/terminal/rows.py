"""Values by name, as `explain` and `fit` list them: a row each, and the rest in lots."""

import textwrap
from collections.abc import Sequence
from typing import TypeVar

from regwise.model.report import Row
from regwise.render.words.lengths import shorten

AnyRow = TypeVar("AnyRow", bound=Row)
_LINES_OF_NAMES = 2


def cut_rows(
    rows: Sequence[AnyRow], limit: int | None
) -> tuple[Sequence[AnyRow], list[list[AnyRow]]]:
    """The rows to show, and the rest in two lots: the variables, and everything else."""
    if limit is None or len(rows) <= limit + 2:
        return rows, []
    variables = [row for row in rows[limit:] if row.kind == "variable"]
    others = [row for row in rows[limit:] if row.kind != "variable"]
    return rows[:limit], [lot for lot in (variables, others) if lot]


def name_row(row: Row, width: int) -> str:
    is_spelled_out = row.kind == "variable" and "…" not in row.label
    remark = "" if row.count == 1 or is_spelled_out else f" ×{row.count}"
    if row.guesses:
        remark += " ?" if row.guesses == row.count else f" ({row.guesses} ?)"
    if row.ptx and not row.names:
        return shorten(f"{row.label}{remark}: {' '.join(row.ptx)}", width)
    return _fit(row.label, width - len(remark)) + remark


def name_a_lot(rows: Sequence[Row], width: int) -> list[str]:
    count = sum(row.count for row in rows)
    if rows[0].kind != "variable":
        return ["1 other value" if count == 1 else f"{count} expressions and temporaries"]
    names = ", ".join(row.label.replace("`", "") + "?" * bool(row.guesses) for row in rows)
    return textwrap.wrap(
        f"{count} more: {names}",
        max(width, 40),
        max_lines=_LINES_OF_NAMES,
        placeholder=" ...",
        break_on_hyphens=False,
    )


def _fit(label: str, width: int) -> str:
    cut = shorten(label, width)
    return f"{cut}`" if cut.count("`") % 2 else cut
