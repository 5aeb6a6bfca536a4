"""The settings of each rewrite, as a plan stores them, and what a rewrite says that it did.

A value is named by its PTX register: `%fd12` in the kernel, `CALLEE:%fd12` in a function that it
calls, CALLEE being the stable name. Labels are never named, since their numbers change when a file
gains a kernel.
"""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

Registers = Annotated[int, Meta(ge=1, le=1024)]
SharedBytes = Annotated[int, Meta(ge=0, le=48 * 1024)]
Blocks = Annotated[int, Meta(ge=1, le=2**31 - 1)]
SlotName = Annotated[str, Meta(pattern=r"\A[0-9]{1,9}\+[0-9]{1,9}:[0-9]{1,9}\Z")]
"""Part of the arguments: `3+16:8` is the 8 bytes at offset 16 of argument 3, counted from 0."""


class _Pass(
    Struct,
    frozen=True,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    tag_field="pass",
):
    pass


class Restrict(_Pass, frozen=True, kw_only=True, tag="restrict"):
    pointers: tuple[SlotName, ...]
    """Nothing writes what is read through these while the kernel runs."""


class Launches(_Pass, frozen=True, kw_only=True):
    """What the launches of a kernel have in common."""

    inputs: tuple[str, ...] = ()
    """Slots, and launch sizes such as `%ntid.x`."""
    cases: Annotated[tuple[tuple[int, ...], ...], Meta(max_length=8)] = ()
    """Each has a value for every input."""
    grid: tuple[Blocks, Blocks, Blocks] | None = None
    """The largest. It shows that indices do not wrap."""

    def __post_init__(self) -> None:
        if any(len(case) != len(self.inputs) for case in self.cases):
            raise ValueError("each case needs one value for each input")


class Unreached(Launches, frozen=True, kw_only=True, tag="unreached"):
    pointers: tuple[SlotName, ...]
    """What is read through one of these is written through no other pointer."""
    ahead: Registers
    """How many registers' worth of loads to start early."""


class Specialise(Launches, frozen=True, kw_only=True, tag="specialise"):
    """Each case gets its own copy of the body."""

    aligned: tuple[SlotName, ...] = ()
    """Pointers that the copies take to be multiples of 16."""


class Outline(_Pass, frozen=True, kw_only=True, tag="outline"):
    parts: Annotated[int, Meta(ge=2, le=16)] | None = None
    """How many to make of the longest stretch of code. With None, branches are outlined instead."""


class Promote(_Pass, frozen=True, kw_only=True, tag="promote"):
    shared_bytes: SharedBytes = 0
    """How much a block may spend on it."""
    registers: Annotated[int, Meta(ge=0, le=64)] = 0
    """Arrays that fit in so many go there instead."""


class Share(_Pass, frozen=True, kw_only=True, tag="share"):
    shortest: Annotated[int, Meta(ge=8, le=1024)] = 32
    """The fewest machine instructions worth a call. `exp` of a double has about 60."""


class Divide(_Pass, frozen=True, kw_only=True, tag="divide"):
    group: Annotated[int, Meta(ge=1, le=64)] = 4
    """How many divisions and rare branches share one test. More overlap, and hold registers."""
    branches: bool = True
    """Whether to go straight through the tests for unusual numbers in `exp`, `log` and the like."""


class Coalesce(_Pass, frozen=True, kw_only=True, tag="coalesce"):
    pass


class Widen(_Pass, frozen=True, kw_only=True, tag="widen"):
    pass


class Prefetch(_Pass, frozen=True, kw_only=True, tag="prefetch"):
    level: Literal[1, 2] = 2
    """The cache to fill."""


class Pin(_Pass, frozen=True, kw_only=True, tag="pin"):
    registers: Annotated[int, Meta(ge=0, le=255)]
    """How many may be spent across each outermost loop."""
    keep: tuple[str, ...] = ()
    """Pinned first, and even beyond `registers`, where a loop reads but never changes them."""


class Recompute(_Pass, frozen=True, kw_only=True, tag="recompute"):
    pressure: Registers
    """The most registers' worth of values to leave live at once."""
    keep: tuple[str, ...] = ()


class Reload(_Pass, frozen=True, kw_only=True, tag="reload"):
    pressure: Registers
    keep: tuple[str, ...] = ()


class Park(_Pass, frozen=True, kw_only=True, tag="park"):
    pressure: Registers
    shared_bytes: SharedBytes
    keep: tuple[str, ...] = ()
    park: tuple[str, ...] = ()
    """Parked whatever the pressure."""
    overflow: bool = False
    """What finds no room goes to local memory, so that ptxas need not choose what to spill."""


class Tabulate(_Pass, frozen=True, kw_only=True, tag="tabulate"):
    pass


Pass: TypeAlias = (
    Restrict
    | Unreached
    | Specialise
    | Outline
    | Promote
    | Share
    | Divide
    | Coalesce
    | Widen
    | Prefetch
    | Pin
    | Recompute
    | Reload
    | Park
    | Tabulate
)


Relief: TypeAlias = Recompute | Reload | Park
"""The passes that lower pressure."""


def name_of(settings: Pass) -> str:
    return str(settings.__struct_config__.tag)


def is_assumption(settings: Pass) -> bool:
    """Whether it rests on what a recording showed, and so is applied only on request."""
    return isinstance(settings, Restrict | Unreached | Specialise)


class Move(Struct, frozen=True, kw_only=True):
    """One thing that a pass did."""

    action: str
    """A past participle: `parked`, `recomputed`, `reloaded`, `pinned`, `promoted`."""
    function: str
    register: str | None = None
    """The value's register in the PTX that the compiler wrote."""
    depot_offset: int | None = None
    """Where it began in the function's local memory, if it is an array."""
    size_bytes: int = 0
    source: tuple[int, int] | None = None
    """The `.file` number and line."""
    text: str | None = None
    """What it is, if neither a register nor an offset says."""
