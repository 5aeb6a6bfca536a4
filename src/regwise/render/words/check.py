"""What every form of `check` says of its outcome."""

from regwise.model.check import Check
from regwise.render.words.units import counted

HOW_TO_ACCEPT = "`regwise explain` has remedies; if this is meant, run again with --update-baseline"
MOST_FAILURES = 50
"""Beyond this a list for people is cut short."""


def describe_outcome(check: Check) -> str:
    against = " and ".join(filter(None, (check.budgets, check.baseline)))
    kernels = counted(check.checked, "kernel")
    outcome = (
        f"passed: {kernels}" if check.passed else f"failed: {len(check.failures)} of {kernels}"
    )
    excused = f"; {check.excused} over budget, as in the baseline" if check.excused else ""
    return f"{outcome}, against {against}{excused}"
