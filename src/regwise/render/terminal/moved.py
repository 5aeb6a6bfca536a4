"""The values that `fit` moved, by where they went."""

from collections.abc import Sequence
from itertools import groupby

from regwise.hardware.terms import in_terms
from regwise.model.fit import Moved
from regwise.model.kernel import Language
from regwise.render.console import stdout
from regwise.render.terminal.page import INDENT, hanging, page_width, print_row
from regwise.render.terminal.rows import cut_rows, name_a_lot, name_row
from regwise.render.words.units import counted

_ROWS = 6
_SIZE_WIDTH = len("0,000 B")
_DESTINATIONS = {
    "shared": "to shared memory",
    "local": "to local memory",
    "register": "to registers",
    "function": "to functions",
    "scratch": "through the scratch buffer",
}


def print_moved(
    moved: Sequence[Moved], made_again: str = "at each use", language: Language = "cuda"
) -> None:
    margin = INDENT + _SIZE_WIDTH + 2
    width = page_width() - margin
    for (action, to), own in groupby(moved, lambda row: (row.action, row.to)):
        rows = list(own)
        by_whom = "by ptxas, " if action == "spilled" else ""
        values = counted(sum(row.count for row in rows), "part" if to == "function" else "value")
        where = in_terms(language, _DESTINATIONS[to]) if to else made_again
        print_row(action, f"{by_whom}{where}: {values}")
        shown, lots = cut_rows(rows, _ROWS)
        lines = [(row.size_bytes, [name_row(row, width)]) for row in shown]
        lines += [(sum(row.size_bytes for row in lot), name_a_lot(lot, width)) for lot in lots]
        for size, names in lines:
            amount = f"{size:,} B" if size else ""
            stdout.print(f"{amount:>{margin - 2}}  " + hanging(names, margin))
