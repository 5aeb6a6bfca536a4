"""What `explain` found. Every renderer reads this, and its JSON is these fields as they stand.

What is not known is None, never 0. Sizes are for one thread, but shared memory is a block's.
"""

from typing import Literal

from msgspec import Struct

from regwise.model.display import Displayed
from regwise.model.finding import Finding
from regwise.model.kernel import Language
from regwise.model.occupancy import Occupancy

TrafficKind = Literal["spill", "save", "shared-spill", "builtin-spill", "other"]
"""`save`: a callee keeps its caller's registers. `other`: arrays and the like, and no spill."""

Home = Literal["register", "uniform", "spilled", "local", "shared", "constant"]

Impact = Literal["likely", "possible", "unlikely"]
"""Whether spills cost time, judged by their share of the instructions, with loops weighted."""


class Place(Struct, frozen=True, kw_only=True):
    """Where in the user's code some machine code comes from."""

    function: str
    """The kernel or the callee. Inlined code counts as its caller's."""
    file: str | None = None
    line: int | None = None
    text: str | None = None
    """That line, if regwise compiled the file itself."""
    loop_depth: int = 0
    """In the machine code, with the loops around the calls that lead here."""

    @property
    def is_in_library(self) -> bool:
        """Whether the function is one of CUDA's own routines, such as division."""
        return self.function.startswith(("__cuda_", "__internal_"))


class Registers(Struct, frozen=True, kw_only=True):
    virtual: int | None = None
    """The registers that the PTX of the kernel and its callees declares, of any width."""
    live: int | None = None
    """The most 32-bit registers in use at once: in the machine code, or else in the PTX."""
    allocated: int | None = None
    """What the cubin asks for."""
    cap: int | None = None
    """What ptxas was held to, if less than the hardware's 255."""
    peak: Place | None = None
    why: str | None = None
    """Why the three counts differ, a sentence to a line."""


class Traffic(Struct, frozen=True, kw_only=True):
    """The bytes that the instructions at one place name, however often they run."""

    kind: TrafficKind
    place: Place
    store_bytes: int
    load_bytes: int


class Spills(Struct, frozen=True, kw_only=True):
    store_bytes: int | None = None
    """To local memory, by the kernel and its callees, saves included: the sum of `ptxas -v`."""
    load_bytes: int | None = None
    shared_store_bytes: int | None = None
    """To shared memory, under `enable_smem_spilling`. `ptxas -v` leaves these out."""
    shared_load_bytes: int | None = None
    builtin_store_bytes: int | None = None
    """To local memory, in ptxas's own routines, such as division. It leaves these out too."""
    builtin_load_bytes: int | None = None
    slot_bytes: int | None = None
    """The part of the stack that holds spills. None if callees have frames of their own."""
    impact: Impact | None = None
    """An estimate. None without spills, and where the code was not read."""
    why: str | None = None
    """The figures behind that estimate, as a sentence."""


class Row(Struct, frozen=True, kw_only=True):
    """One value, or several like ones."""

    label: str
    """For people: "`acc[0..23]`", "address of `rates[INDEX(…)]`", "constants"."""
    names: tuple[str, ...]
    """Each variable or expression, as written."""
    kind: Literal["variable", "expression", "unnamed"]
    certain: bool
    """False if any of the names is a guess."""
    count: int
    """Of its names, or of its values if they have none."""
    guesses: int = 0
    """How many of that count are guessed."""
    ptx: tuple[str, ...] = ()
    """The PTX registers that they are."""
    made: Place | None
    """Where the first of them is computed."""


class Holder(Row, frozen=True, kw_only=True):
    """Part of what is live at the peak. The sizes add up to `Registers.live`."""

    registers: int
    machine: tuple[str, ...]
    type: str | None
    """In PTX, as `f64`, if they all have the same."""
    next_read: Place | None
    """Where the first of them is next computed with."""


class DepthTraffic(Struct, frozen=True, kw_only=True):
    """The spill instructions at one loop depth, each counted once."""

    loop_depth: int
    stores: int
    loads: int


class Spilled(Row, frozen=True, kw_only=True):
    store_bytes: int
    load_bytes: int
    by_depth: tuple[DepthTraffic, ...]
    """The deepest first."""
    share: float
    """Of all the spills' weight, in which a loop counts for eight passes."""
    reloaded: Place | None
    """What reads the refill that is deepest in loops."""


class Variable(Struct, frozen=True, kw_only=True):
    """A variable of the source, or a member or an element of one."""

    name: str
    function: str | None
    file: str | None
    line: int | None
    size_bytes: int | None
    places: tuple[Home, ...] | None
    """Empty if it is optimised away. None if it could not be followed."""
    certain: bool
    lines: tuple[int, int] | None = None
    """The first and last lines of `file` that make or read it in a register."""
    spilled_lines: tuple[int, int] | None = None
    """The first and last that store or refill it."""
    ptx: tuple[str, ...] = ()
    machine: tuple[str, ...] = ()


class Launch(Struct, frozen=True):
    """The launch that the occupancy is for."""

    block: int
    block_from: Literal["option", "bounds", "assumption", "recording"]
    dynamic_shared_bytes: int | None
    """None if the kernel uses some and no size was given; the occupancy then counts none."""


class KernelReport(Struct, frozen=True, kw_only=True):
    name: str
    demangled: str
    short_name: str
    arch: str
    language: Language = "cuda"
    """Sentences are in its terms. Keys and fixed values, such as `shared_bytes`, are in CUDA's."""
    final: bool = True
    """False for relocatable code, whose registers and stack the linker may raise."""
    detailed: bool = True
    """False in an overview, for a kernel whose code was not read."""
    registers: Registers
    spills: Spills = Spills()
    stack_bytes: int | None = None
    """Of the deepest call chain. None with recursion."""
    traffic: tuple[Traffic, ...] | None = None
    """Spills and other use of the stack by line, those deepest in loops first."""
    spilled: tuple[Spilled, ...] | None = None
    """The same spills by name, the most costly first."""
    holders: tuple[Holder, ...] | None = None
    """What is live at the peak, the largest first."""
    variables: tuple[Variable, ...] | None = None
    """None if nothing is known of the source's variables."""
    findings: tuple[Finding, ...] | None = None
    """None if none were looked for."""
    shared_bytes: int | None = None
    """Static, without what the system reserves."""
    launch: Launch | None = None
    occupancy: Occupancy | None = None
    notes: tuple[str, ...] = ()
    """What is missing or assumed, and what would supply it."""


class Report(Displayed, frozen=True, kw_only=True):
    schema: int = 1
    file: str
    ptxas_version: str | None
    framework: str | None = None
    """The package of the object that was given, if it was no file."""
    kernels: tuple[KernelReport, ...]
    """Those that cannot launch, then by spills, then by registers."""
