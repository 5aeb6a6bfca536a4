"""What `tune` reports. Its JSON is these records as they stand."""

from typing import Literal

from msgspec import Struct

from regwise.model.display import Displayed
from regwise.model.kernel import Language
from regwise.model.passes import Move
from regwise.model.plan import Plan

Route = Literal["nvcc", "triton", "cubin", "ptx"]
"""What built a kernel, and so how a plan can reach it. `cubin`: the program loads one, which may
be NVRTC's or a linker's. `ptx`: the program gives the driver PTX."""


class Build(Struct, frozen=True, kw_only=True):
    registers: int
    stack_bytes: int
    shared_bytes: int
    blocks: int
    """Resident on one multiprocessor, at the launch shape that took most time."""
    largest_block: int
    microseconds: float | None = None
    """The mean replayed launch."""
    spill_bytes: int | None = None
    """What its spill instructions store to local memory."""


class Speedup(Struct, frozen=True, kw_only=True):
    value: float
    low: float
    high: float
    """The 95% interval."""
    warm: float
    cold: float
    noise: float
    """The furthest from 1 that the interval of the original against itself reached."""


class Trial(Struct, frozen=True, kw_only=True):
    plan: Plan
    registers: int | None = None
    speedup: float | None = None
    """From the race, so neither confirmed nor free of the winner's luck."""
    rejected: str | None = None


class Rivals(Struct, frozen=True, kw_only=True):
    """The confirmed speed-up of the best of each kind, timed side by side, gain or not.

    None if no variant of that kind was verified.
    """

    shared_spilling: float | None = None
    """NVIDIA's `enable_smem_spilling`, at its best occupancy step."""
    stock: float | None = None
    """Any setting, with no rewrite."""
    exact: float | None = None
    """Settings and exact rewrites."""
    assumed: float | None = None
    """With assumptions too."""


class Promise(Struct, frozen=True, kw_only=True):
    """What the recording suggests but cannot prove, and what it would be worth."""

    title: str
    fact: str
    change: str
    """The change to the source that would earn it."""
    plan: Plan
    speedup: float
    """Over the original."""
    gain: float
    """Over the best that assumes nothing."""


class Verdict(Displayed, frozen=True, kw_only=True):
    name: str
    demangled: str
    share: float
    result: Literal["faster", "no gain", "not tuned"]
    language: Language = "cuda"
    reason: str | None = None
    before: Build | None = None
    after: Build | None = None
    plan: Plan | None = None
    speedup: Speedup | None = None
    verification: str | None = None
    notes: tuple[str, ...] = ()
    trials: tuple[Trial, ...] = ()
    seconds: float = 0.0
    rivals: Rivals | None = None
    moves: tuple[Move, ...] = ()
    """What the plan's rewrites did."""
    assumptions: tuple[Promise, ...] = ()
    """Those that gained, the best first. The plan rests on them only with `--assume`."""
    route: Route | None = None
    """For a plan that went into the plan file."""


class Tuning(Displayed, frozen=True, kw_only=True):
    schema: int = 1
    recording: str
    gpu: str
    arch: str
    kernels: tuple[Verdict, ...]
    gpu_seconds: float
    gpu_seconds_after: float
    """A prediction: each kernel's recorded time over its speed-up."""
    plan_file: str | None
    notes: tuple[str, ...]
