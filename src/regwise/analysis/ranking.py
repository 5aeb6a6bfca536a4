"""The order of kernels in a report: those that cannot launch, then by spills and registers."""

from regwise.model.report import KernelReport

FEW_KERNELS = 3
"""An overview of more than these reads the code of only the first."""


def rank(report: KernelReport) -> tuple[bool, int, int, int, str]:
    spills, registers = report.spills, report.registers
    # Where spills are unknown, the stack is the best sign of them.
    if spills.store_bytes is None or spills.load_bytes is None:
        local = report.stack_bytes or 0
    else:
        local = spills.store_bytes + spills.load_bytes
    return (
        report.occupancy is None or report.occupancy.blocks > 0,
        -local - (spills.shared_store_bytes or 0) - (spills.shared_load_bytes or 0),
        -(registers.allocated or registers.live or 0),
        -(report.stack_bytes or 0),
        report.short_name,
    )
