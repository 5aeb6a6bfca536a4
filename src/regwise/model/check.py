"""Budgets, the baseline, and what `check` found."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from regwise.model.diff import Cause
from regwise.model.display import Displayed
from regwise.model.kernel import Arch
from regwise.model.report import KernelReport, Place

BASELINE_FORMAT = 1

Limited = Literal["blocks", "spills", "stack", "registers"]
"""The measures that a budget can limit, in order of consequence."""

_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Registers = Annotated[int, Meta(ge=0, le=255)]
_Threads = Annotated[int, Meta(ge=1, le=1024)]


class Budget(Struct, frozen=True, kw_only=True):
    """One `[[budget]]` table. `blocks` is a least value, and the other limits are greatest ones."""

    kernel: str
    arch: str | None = None
    registers: _Registers | None = None
    spills: _Count | None = None
    stack: _Count | None = None
    blocks: _Count | None = None
    threads: _Threads | None = None
    dynamic_shared: _Count | None = None


class Figures(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that a verdict on a kernel rests on."""

    name: str
    """Mangled, without the parts that change with the build folder."""
    arch: Arch
    registers: _Registers
    spills: _Count | None
    """Bytes stored and loaded."""
    stack: _Count | None
    shared: _Count
    blocks: _Count
    threads: _Threads | None = None
    """The block size that `blocks` is for. None if it was assumed."""
    is_bounded: bool = False
    """Its launch bounds allow no more than `threads`."""
    dynamic_shared: _Count = 0
    recurses: bool = False
    """Then `stack` is None for having no bound, rather than for not being known."""


class Recorded(Figures, frozen=True, kw_only=True, omit_defaults=True):
    files: tuple[str, ...] = ()
    """Where in a folder or an archive it is. This tells static kernels of one name apart."""


class Baseline(Struct, frozen=True, kw_only=True):
    format: int
    ptxas_version: str | None
    kernels: tuple[Recorded, ...]


class Violation(Struct, frozen=True, kw_only=True):
    measure: Limited
    value: int | None
    """None if it has no bound, or the build does not tell."""
    limit: int | None
    budget: str | None
    """The glob of the budget that sets the limit. None if the baseline does."""
    message: str


class Failure(Struct, frozen=True, kw_only=True):
    name: str
    demangled: str
    short_name: str
    arch: str
    file: str
    """The input that holds the kernel."""
    summary: str
    place: Place | None
    """The line to blame, if lines are known."""
    violations: tuple[Violation, ...]
    causes: tuple[Cause, ...] | None
    """None if none were looked for."""
    report: KernelReport
    notes: tuple[str, ...] = ()


class Check(Displayed, frozen=True, kw_only=True):
    schema: int = 1
    passed: bool
    budgets: str | None
    """This and the next are the files that were used."""
    baseline: str | None
    checked: int
    """The kernels that a budget or the baseline covers, once for each architecture."""
    excused: int
    """Those that pass only because the baseline shows them over budget already."""
    failures: tuple[Failure, ...]
    """Those of most consequence first."""
    notes: tuple[str, ...] = ()
