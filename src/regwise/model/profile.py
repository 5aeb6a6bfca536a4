"""What `record` reports. Its JSON is these records as they stand."""

from msgspec import Struct

from regwise.model.recording import ShapeUse


class Payoff(Struct, frozen=True, kw_only=True):
    """How a kernel with a plan fared in a later run of the program."""

    planned_speedup: float
    speedup: float | None
    """The mean launch of the tuned recording over this one's; None if the launches differ."""


class KernelProfile(Struct, frozen=True, kw_only=True):
    name: str
    demangled: str
    registers: int | None
    launches: int
    seconds: float
    share: float
    shapes: tuple[ShapeUse, ...]
    snapshots: int
    reason: str | None
    """Why it cannot be tuned from this recording."""
    outcome: Payoff | None
    jit_options: tuple[str, ...] = ()
    """As `CU_JIT_MAX_REGISTERS=40`, if the driver compiled it."""


class Profile(Struct, frozen=True, kw_only=True):
    schema: int = 1
    recording: str
    size_bytes: int
    exit_status: int | None
    gpu_seconds: float
    kernels: tuple[KernelProfile, ...]
    notes: tuple[str, ...]
