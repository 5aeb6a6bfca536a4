"""The table of rules, and the order in which their findings are given."""

from regwise.analysis.findings.context import Context
from regwise.model.finding import Finding


def find_all(context: Context) -> tuple[Finding, ...]:
    """The most costly first. Safe to call for several kernels at once."""
    return ()
