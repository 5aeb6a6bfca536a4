"""What a rule hands back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from regwise.analysis.findings.sites import Site
from regwise.model.finding import Remedy, Severity


class Draft(NamedTuple):
    """A finding, but for its code."""

    severity: Severity
    message: str
    site: Site
    remedies: Sequence[Remedy]
    names: Sequence[str] = ()
    context: Sequence[str] = ()
    loop_depth: int = 0


Pending = Callable[[], Draft | None]
"""A draft that waits for its trials, and is None if they refute it.

Every rule runs before any of these is called, so that all the trials compile side by side.
"""
