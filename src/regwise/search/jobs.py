"""Waiting for an analysis that the search can do without."""

import time
from concurrent.futures import Future, wait
from typing import TypeVar

Found = TypeVar("Found")

FAULTS = (ArithmeticError, AssertionError, LookupError, TypeError, ValueError)
"""What a mistake in a pass or an analysis raises. It must not cost the whole run."""


class Jobs:
    def __init__(self) -> None:
        self._faults: dict[str, None] = {}
        self.was_late = False

    def result(self, job: Future[Found], deadline: float) -> Found | None:
        """None if it is late, or failed."""
        if not wait([job], max(deadline - time.monotonic(), 0)).done:
            self.was_late = True
            return None
        try:
            return job.result()
        except FAULTS as fault:
            self._faults[repr(fault)] = None
            return None

    def notes(self) -> list[str]:
        return [
            f"some variants were not tried, through a fault in regwise: {f}" for f in self._faults
        ]
