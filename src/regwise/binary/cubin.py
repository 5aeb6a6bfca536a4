"""A cubin: its kernels, what each asks of the GPU, and what it calls.

ptxas lays out callees in two ways. In a whole program each kernel gets a private copy of every
function that it calls, in its own code section and under its own register count. In relocatable
code each function has a section, and `.nv.callgraph` joins them. Here a `Routine` is one section.
"""

from bisect import bisect_right
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct

from regwise.binary.attributes import Attribute, Attributes, Needs, read_needs, read_symbol_values
from regwise.binary.call_graph import CallGraph
from regwise.binary.elf import ALLOCATE, MAGIC, WRITE, Bytes, Elf, Symbol, damaged
from regwise.binary.encoding import INSTRUCTION_BYTES, Transfer, transfers_at
from regwise.binary.notes import ToolNote, read_tool_notes
from regwise.binary.portable_code import PortableCode
from regwise.binary.ptx_lines import ptx_lines
from regwise.model.errors import RegwiseError

_MACHINE_CUDA = 190
_SUPPLIED_BY_THE_DRIVER = frozenset({"vprintf", "malloc", "free", "__assertfail"})
_SYMBOL_IS_KERNEL = 0x10
_ANNOTATION_SPILL = 1
_LIBRARY_PREFIXES = ("__cuda_", "__internal_")
_PTX_SECTIONS = ".nv_debug_ptx_txt"
_MOST_REGISTERS, _MOST_BARRIERS = 255, 16

# An `a` target is marked in the ELF flags until CUDA 13, and in `.nv.compat` since.
_FLAG_ARCH_SPECIFIC = {7: 0x800, 8: 0x8}
_COMPAT_ARCH_SPECIFIC = 9

# From sm_90 a linked kernel's shared section starts with the kilobyte that the system reserves.
_RESERVED_SHARED_BYTES = 1024
_RESERVED_SHARED_SINCE = 90

_SPILLS_ANNOTATED_SINCE = 126
"""CUDA 12.6, as a cubin of ELF ABI 7 writes it."""


class Resources(Struct, frozen=True, kw_only=True, gc=False):
    registers: int
    stack_bytes: int
    """Of the deepest call chain. With recursion, only what is needed before it starts."""
    shared_bytes: int
    """The kernel's own static shared memory, without what the system reserves."""
    barriers: int
    max_threads: int | None = None
    """From `__launch_bounds__` or `.maxntid`."""
    required_threads: int | None = None
    """From `.reqntid`."""
    register_cap: int | None = None
    """What ptxas was held to, by launch bounds, `__maxnreg__` or `-maxrregcount`."""
    stack_is_unbounded: bool = False
    """The cubin says that the kernel recurses. ptxas 13.0 leaves this out of a whole program."""
    may_spill: bool = True
    """False if it has no stack, no marks, and no callee that might recurse without saying so."""


class Routine(Struct, frozen=True, kw_only=True, dict=True):
    """One section of machine code."""

    name: str
    symbol: int
    """Its number in the symbol table, by which nvdisasm selects it."""
    code: bytes
    private_callees: dict[str, int]
    """The offset of each function that was copied into it, by the name that ptxas reports."""
    marks: tuple[int, ...] | None
    """The offsets that are marked as spills, in order. None before ptxas 12.6, which marks none."""
    has_jump_table: bool

    @cached_property
    def spills(self) -> tuple[Transfer, ...] | None:
        """The stores and loads at the marks."""
        return None if self.marks is None else transfers_at(self.code, self.marks)

    def function_at(self, offset: int) -> str:
        before = bisect_right(self._callees_in_order, offset, key=itemgetter(0))
        return self._callees_in_order[before - 1][1] if before else self.name

    @cached_property
    def _callees_in_order(self) -> list[tuple[int, str]]:
        return sorted((start, name) for name, start in self.private_callees.items())


def is_cubin(head: bytes) -> bool:
    """By the first 20 bytes of a file."""
    return head.startswith(MAGIC) and int.from_bytes(head[18:20], "little") == _MACHINE_CUDA


@lru_cache(maxsize=1 << 13)
def _resources(
    registers: int,
    stack_bytes: int,
    shared_bytes: int,
    barriers: int,
    needs: Needs,
    unbounded: bool,
    has_own_callees: bool,
) -> Resources:
    """Like kernels share one, which is then built once and sent between processes once."""
    return Resources(
        registers=registers,
        stack_bytes=stack_bytes,
        shared_bytes=shared_bytes,
        barriers=barriers,
        max_threads=needs.max_threads,
        required_threads=needs.required_threads,
        register_cap=needs.register_cap,
        stack_is_unbounded=unbounded,
        may_spill=stack_bytes > 0 or unbounded or needs.marks_spills or has_own_callees,
    )


class _Tables(NamedTuple):
    """The first three are by symbol; the others give a section by that of the function's code."""

    registers: dict[int, int]
    frames: dict[int, int]
    stacks: dict[int, int]
    """Of linked kernels; -1 with recursion."""
    infos: dict[int, int]
    shared: dict[int, int]


class Cubin:
    def __init__(self, data: Bytes) -> None:
        self._data = data
        self._elf = Elf(data)
        if self._elf.machine != _MACHINE_CUDA:
            raise RegwiseError(
                "this is a program, library or object file for the host, not a cubin",
                help="`regwise scan` lists the kernels in it",
            )
        if self._elf.abi_version not in _FLAG_ARCH_SPECIFIC:
            raise RegwiseError(
                f"this cubin has ELF ABI version {self._elf.abi_version}; regwise reads 7 and 8",
                help="give its PTX or source instead",
            )
        self.relocatable = self._elf.relocatable
        self._generation = self._elf.flags >> (8 if self._elf.abi_version == 8 else 0) & 0xFF
        is_reserving = not self.relocatable and self._generation >= _RESERVED_SHARED_SINCE
        self._reserved_bytes = _RESERVED_SHARED_BYTES if is_reserving else 0
        self._functions = {s.name: s for s in self._elf.functions() if s.section}
        self.kernels = tuple(
            name for name, symbol in self._functions.items() if symbol.other & _SYMBOL_IS_KERNEL
        )
        self._elf.check_apart([self._functions[name].section for name in self.kernels])
        self._private_callees = self._find_private_callees()
        self._sections_with_own_callees = {
            section
            for section, callees in self._private_callees.items()
            if not all(name.startswith(_LIBRARY_PREFIXES) for name in callees)
        }
        self._callee_routines: dict[int, Routine] = {}
        self._tables: _Tables | None = None

    @cached_property
    def data(self) -> bytes:
        return bytes(self._data)

    @cached_property
    def arch(self) -> str:
        """As `sm_90`, `sm_90a` or `sm_100f`."""
        plain = f"sm_{self._generation}"
        if any(f"{plain}f" in note.options for note in self._notes):
            return f"{plain}f"
        flagged = self._elf.flags & _FLAG_ARCH_SPECIFIC[self._elf.abi_version]
        if flagged or self._attributes(".nv.compat").number(_COMPAT_ARCH_SPECIFIC):
            return f"{plain}a"
        return plain

    @property
    def ptxas_version(self) -> str | None:
        """As `13.0.88`; as `12.4` for ELF ABI 7, which records no more."""
        if self._elf.abi_version == 7:
            return "{}.{}".format(*divmod(self._elf.version, 10))
        return next((note.version for note in self._notes if note.tool == "ptxas"), None)

    @property
    def ptxas_options(self) -> tuple[str, ...] | None:
        """As ptxas respelled them. None if unrecorded, or if the linked objects disagree."""
        lines = {note.options for note in self._notes if note.tool == "ptxas"}
        return lines.pop() if len(lines) == 1 else None

    @cached_property
    def embedded_ptx(self) -> tuple[str, ...]:
        """The PTX that `-lineinfo` and `-G` keep, one module for each linked object.

        Comments and `.loc` lines are left blank, so line numbers are those of the original.
        """
        sections = [each for each in self._elf.sections if each.name.startswith(_PTX_SECTIONS)]
        self._elf.check_apart(section.number for section in sections)
        texts = (self._elf.content(section).replace(b"\0", b"\n") for section in sections)
        return tuple(text.decode(errors="replace") for text in texts)

    def resources(self, name: str) -> Resources:
        symbol, tables = self._function(name), self._tables or self._read_tables()
        info, shared = tables.infos.get(symbol.section), tables.shared.get(symbol.section)
        needs = read_needs(b"" if info is None else self._elf.view_at(info))
        registers, barriers = tables.registers.get(symbol.number), needs.barriers
        if registers is None or barriers is None:
            # Older and hand-written cubins keep these counts in the header of the code section.
            _, _, flags, _, _, _, packed = self._elf.header_at(symbol.section)
            registers, barriers = registers or packed >> 24, barriers or flags >> 20 & 0x1F
        if not registers:
            raise damaged(f"it gives no register count for {name}")
        if not (0 < registers <= _MOST_REGISTERS and barriers <= _MOST_BARRIERS):
            raise damaged(f"it gives {name} {registers} registers and {barriers} barriers")
        stack_bytes, unbounded = tables.stacks.get(symbol.number, -1), False
        if stack_bytes < 0:
            stack_bytes, unbounded = self._unstated_stack(symbol, tables)
        return _resources(
            registers,
            stack_bytes,
            0 if shared is None else max(self._elf.sizes[shared] - self._reserved_bytes, 0),
            barriers,
            needs,
            unbounded,
            symbol.section in self._sections_with_own_callees,
        )

    def constant_at(self, address: int) -> str | None:
        """The `__constant__` variable at this address of bank 3."""
        bank = self._elf.section(".nv.constant3")
        symbols = (s for s in self._elf.symbols if bank and s.section == bank.number)
        return next((s.name for s in symbols if s.value <= address < s.value + s.size), None)

    def routines(self, name: str) -> list[Routine]:
        """The kernel's own code, then that of every function in the file that it may reach."""
        own, *callees = (symbol for symbol in self._reach(name) if symbol.section)
        for symbol in callees:
            if symbol.number not in self._callee_routines:
                self._callee_routines[symbol.number] = self._routine(symbol)
        return [self._routine(own), *(self._callee_routines[s.number] for s in callees)]

    def ptx_lines(self, name: str) -> dict[int, int]:
        """By offset, each line of PTX that starts there. Empty without line information."""
        return ptx_lines(self._elf, name)

    def parameter_base(self, name: str) -> int | None:
        """Where the kernel's parameters start in constant bank 0. None if it has none."""
        records = self._attributes_of(self._function(name)).pairs(Attribute.PARAM_CBANK)
        return records[0][1] & 0xFFFF if records else None

    def unlinked_callees(self, name: str) -> list[str]:
        """What the kernel may call that the linker is yet to supply."""
        lacking = (symbol.name for symbol in self._reach(name) if not symbol.section)
        return [callee for callee in lacking if callee not in _SUPPLIED_BY_THE_DRIVER]

    def code_digest(self, name: str) -> str:
        """Equal for two builds of a kernel when they would run alike.

        It covers the instructions and literal pools of the kernel and its callees, and its
        registers, stack, shared memory and barriers. Launch bounds and line tables are left out.
        Other kernels matter only where they move a `__constant__` variable or a shared one.
        """
        import hashlib  # slow to import, and `scan` needs no digest

        resources = self.resources(name)
        needs = resources.registers, resources.stack_bytes, resources.shared_bytes
        digest = hashlib.sha256(repr((self._generation, *needs, resources.barriers)).encode())
        for symbol in self._reach(name):
            if symbol.section:
                digest.update(self._portable_code.of(symbol.section))
        return digest.hexdigest()

    def _routine(self, symbol: Symbol) -> Routine:
        code, marks = self._elf.content(self._elf.section_at(symbol.section)), None
        attributes = self._attributes_of(symbol)
        if self._elf.abi_version > 7 or self._elf.version >= _SPILLS_ANNOTATED_SINCE:
            pairs = attributes.pairs(Attribute.ANNOTATIONS)
            marks = tuple(
                sorted([at for kind, at in pairs if kind == _ANNOTATION_SPILL and at >= 0])
            )
            if marks and marks[-1] + INSTRUCTION_BYTES > len(code):
                raise damaged("the machine code is cut short")
        return Routine(
            name=symbol.name,
            symbol=symbol.number,
            code=code,
            private_callees=self._private_callees.get(symbol.section, {}),
            marks=marks,
            has_jump_table=attributes.has(Attribute.INDIRECT_BRANCH_TARGETS),
        )

    def _find_private_callees(self) -> dict[int, dict[str, int]]:
        """By section. Their symbols are spelled `$KERNEL$CALLEE`."""
        callees: dict[int, dict[str, int]] = {}
        for symbol in self._functions.values():
            if symbol.value:
                name = symbol.name.split("$", 2)[-1]
                callees.setdefault(symbol.section, {})[name] = symbol.value
        return callees

    def _unstated_stack(self, kernel: Symbol, tables: _Tables) -> tuple[int, bool]:
        deepest = self._call_graph.deepest_stack(kernel.number, tables.frames)
        if deepest is None:
            return tables.frames.get(kernel.number, 0), True
        return deepest, kernel.number in tables.stacks

    def _reach(self, name: str) -> list[Symbol]:
        return list(map(self._elf.symbol_at, self._call_graph.reach(self._function(name).number)))

    def _function(self, name: str) -> Symbol:
        if name not in self._functions:
            raise RegwiseError(f"the cubin has no kernel named {name}")
        return self._functions[name]

    def _attributes(self, section: str) -> Attributes:
        return Attributes(self._elf.content(self._elf.section(section)))

    def _attributes_of(self, function: Symbol) -> Attributes:
        tables = self._tables or self._read_tables()
        return Attributes(self._elf.content_at(tables.infos.get(function.section)))

    def _read_tables(self) -> _Tables:
        values = read_symbol_values(self._elf.content(self._elf.section(".nv.info")))
        self._tables = _Tables(
            registers=values[Attribute.REGCOUNT],
            frames=values[Attribute.FRAME_SIZE],
            stacks=values[Attribute.MIN_STACK_SIZE],
            infos=self._elf.attached(b".nv.info.", 0),
            shared=self._elf.attached(b".nv.shared.", WRITE | ALLOCATE),
        )
        self._elf.check_apart(self._tables.infos.values())
        return self._tables

    @cached_property
    def _call_graph(self) -> CallGraph:
        return CallGraph(self._elf)

    @cached_property
    def _portable_code(self) -> PortableCode:
        return PortableCode(self._elf)

    @cached_property
    def _notes(self) -> list[ToolNote]:
        return read_tool_notes(self._elf.content(self._elf.section(".note.nv.tkinfo")))
