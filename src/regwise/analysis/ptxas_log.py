"""The spill figures in what `ptxas -v` printed."""

import re
from collections.abc import Sequence

from regwise.binary.cubin import Routine

_RECORD = re.compile(
    r"Compiling entry function '(?P<entry>[^']+)'"
    r"|Function properties for (?P<function>\S+)\s+\d+ bytes stack frame, "
    r"(?P<stores>\d+) bytes spill stores, (?P<loads>\d+) bytes spill loads"
)


class PtxasLog:
    """ptxas reports each function alone: a kernel shows no spills while its callee spills.

    A callee is reported once if it has a section of its own, and otherwise after each kernel that
    has a copy of it, with different figures each time.
    """

    def __init__(self, text: str) -> None:
        self._anywhere: dict[str, tuple[int, int]] = {}
        self._after_kernel: dict[tuple[str, str], tuple[int, int]] = {}
        kernel = ""
        for record in _RECORD.finditer(text):
            if record["entry"]:
                kernel = record["entry"]
            else:
                figures = int(record["stores"]), int(record["loads"])
                self._anywhere[record["function"]] = figures
                self._after_kernel.setdefault((kernel, record["function"]), figures)

    def spill_bytes(self, routines: Sequence[Routine]) -> tuple[int, int] | None:
        """Stored and loaded. ptxas says nothing of its own small routines, such as division's."""
        if routines[0].name not in self._anywhere:
            return None
        figures = [self._anywhere.get(routine.name, (0, 0)) for routine in routines]
        figures += [
            self._after_kernel.get((routine.name, callee), (0, 0))
            for routine in routines
            for callee in routine.private_callees
        ]
        return sum(stores for stores, _ in figures), sum(loads for _, loads in figures)
