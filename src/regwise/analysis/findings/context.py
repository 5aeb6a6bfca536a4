"""What the rules read: one kernel's report, and the code that it was made from."""

from collections.abc import Sequence
from dataclasses import dataclass

from regwise.analysis.findings.trials import Trials
from regwise.analysis.local_memory import Access
from regwise.analysis.places import Places
from regwise.binary.cubin import Cubin
from regwise.model.kernel import Kernel
from regwise.model.report import KernelReport
from regwise.ptx.syntax import Module
from regwise.sass.program import Program


@dataclass(frozen=True, kw_only=True)
class Context:
    """Rules judge machine code, so a kernel that has none has no context and no findings."""

    kernel: Kernel
    report: KernelReport
    """Complete, but for its findings."""
    cubin: Cubin
    program: Program
    module: Module | None
    accesses: Sequence[Access] | None
    places: Places
    trials: Trials
