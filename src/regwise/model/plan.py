"""A plan for building one kernel, and `regwise.toml`, which holds those that won."""

from typing import Annotated

from msgspec import Meta, Struct, field

from regwise.model.kernel import Arch, Symbol
from regwise.model.passes import Pass

FORMAT = 2


class Plan(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Settings that replace the kernel's own. The empty plan is the stock build."""

    max_registers: Annotated[int, Meta(ge=16, le=255)] | None = None
    max_threads: Annotated[int, Meta(ge=1, le=1024)] | None = None
    min_blocks: Annotated[int, Meta(ge=1, le=32)] | None = None
    shared_spilling: bool = False
    usage_level: Annotated[int, Meta(ge=0, le=10)] | None = None
    """ptxas's --register-usage-level, which holds for every kernel of a file."""
    carve_out: Annotated[int, Meta(ge=0, le=100)] | None = None
    """The percentage of L1 to prefer as shared memory. It is set by the host, at launch."""
    passes: tuple[Pass, ...] = ()
    """Rewrites of the PTX, in the order in which they run."""


class Choice(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A plan, with what it gave when it was chosen."""

    settings: Plan
    registers: int
    stack_bytes: int
    code: str
    """The digest of the machine code."""
    speedup: float | None = None
    """None if it was never run: `fit` chooses without a GPU."""


class TunedKernel(
    Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """The first five fields are the key: a build that differs in any of them gets no plan."""

    name: Symbol
    ptx: str
    """The fingerprint of the kernel's PTX and its callees'."""
    arch: Arch
    ptxas: str
    options: tuple[str, ...]
    gpu: str | None = None
    """This and the next three describe the run that was tuned. A plan of `fit` has none."""
    recording: str | None = None
    """Relative to the plan file."""
    launches: int | None = None
    microseconds: float | None = None
    """The mean time of a launch in the recorded program."""
    best: Choice
    in_source: Choice | None = None
    """The fastest plan that source code can express, if `best` is not one and it also gained."""

    @property
    def choices(self) -> tuple[Choice, ...]:
        return (self.best, self.in_source) if self.in_source else (self.best,)

    def gives(self, code: str) -> bool:
        return any(choice.code == code for choice in self.choices)


class PlanFile(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int
    kernels: tuple[TunedKernel, ...] = field(default=(), name="kernel")
