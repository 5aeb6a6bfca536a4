"""One kernel under study: first what its cubin states, then what reading its code adds."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from regwise.analysis import local_memory
from regwise.analysis.launch import choose_launch
from regwise.analysis.places import Places
from regwise.analysis.ptxas_log import PtxasLog
from regwise.analysis.registers import count_in_machine_code, count_in_ptx
from regwise.binary.cubin import Cubin, Resources, Routine
from regwise.binary.elf import damaged
from regwise.hardware.occupancy import occupancy
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.model.report import KernelReport, Registers, Spills
from regwise.ptx.calls import CallGraph
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Module, Variable
from regwise.sass.program import Program
from regwise.sass.syntax import Function
from regwise.toolchain.demangle import short_name

_SUPPLIED_BY_THE_DRIVER = frozenset({"vprintf", "malloc", "free", "__assertfail"})
_SHARED_ACCESSES = frozenset({"LDS", "STS", "ATOMS", "LDSM", "STSM", "LDGSTS"})


class Readers:
    """The kernels of a file share a cubin, a module and a log; each is read once, when needed."""

    def __init__(self) -> None:
        self.cubin = cache(Cubin)
        self.module = cache(parse)
        self.log = cache(PtxasLog)


class Subject:
    def __init__(
        self, kernel: Kernel, readers: Readers, block: int | None, dynamic_shared_bytes: int
    ) -> None:
        self.kernel = kernel
        self._readers = readers
        self._cubin = readers.cubin(kernel.cubin) if kernel.cubin else None
        self.routines: list[Routine] = self._cubin.routines(kernel.name) if self._cubin else []
        self.ptxas_version = self._cubin.ptxas_version if self._cubin else None
        self.outline = KernelReport(
            name=kernel.name,
            demangled=kernel.demangled,
            short_name=short_name(kernel.name),
            arch=kernel.arch,
            detailed=False,
            registers=Registers(),
            notes=kernel.notes,
        )
        if self._cubin:
            self.outline = self._with_resources(self._cubin, block, dynamic_shared_bytes)

    def in_detail(self, sections: Mapping[str, Sequence[Function]]) -> KernelReport:
        """`sections` has the listing of at least this kernel's routines."""
        name, places = self.kernel.name, Places(self.kernel)
        module, complaints = self._read_ptx()
        if self._cubin is None:
            assert module is not None
            return replace(
                self.outline, detailed=True, registers=count_in_ptx(module, name, places)
            )
        functions = [f for routine in self.routines for f in sections.get(routine.name, ())]
        if not any(function.symbol == name for function in functions):
            raise damaged(f"nvdisasm finds no code for {name}")
        program = Program(name, functions)
        resources = self._cubin.resources(name)
        accesses = local_memory.find_accesses(program, self.routines)
        spills = self.outline.spills
        if accesses is not None:
            spills = self._as_logged(local_memory.spills_of(accesses, program))
        launch = self.outline.launch
        assert launch is not None
        if not launch.dynamic_shared_bytes and _uses_dynamic_shared(program, module, resources):
            launch = replace(launch, dynamic_shared_bytes=None)
        unbounded = resources.stack_is_unbounded or program.recursive
        is_crowded = any(a.kind not in ("save", "other") for a in accesses or ())
        report = replace(
            self.outline,
            detailed=True,
            registers=count_in_machine_code(program, module, resources, places, spilled=is_crowded),
            spills=spills,
            launch=launch,
            stack_bytes=None if unbounded else resources.stack_bytes,
            traffic=None if accesses is None else local_memory.traffic_by_place(accesses, places),
        )
        notes = self._notes_on_code(report, program)
        return replace(report, notes=(*report.notes, *complaints, *notes))

    def _read_ptx(self) -> tuple[Module | None, list[str]]:
        """With machine code in hand, PTX that does not parse costs only the virtual count."""
        if self.kernel.ptx is None:
            return None, []
        try:
            module = self._readers.module(self.kernel.ptx)
            module.function(self.kernel.name)
            CallGraph(module).needed_by(self.kernel.name)  # bodies are parsed on first use
        except RegwiseError as error:
            if self._cubin is None:
                raise
            return None, [f"its virtual registers are not counted: {error.message}"]
        return module, []

    def _with_resources(
        self, cubin: Cubin, block: int | None, dynamic_shared_bytes: int
    ) -> KernelReport:
        resources = cubin.resources(self.kernel.name)
        launch, objection = choose_launch(cubin.arch, resources, block, dynamic_shared_bytes)
        unsure = resources.stack_is_unbounded or local_memory.may_hide_recursion(self.routines[0])
        return replace(
            self.outline,
            final=not cubin.relocatable,
            registers=Registers(allocated=resources.registers, cap=resources.register_cap),
            spills=self._as_logged(local_memory.spills_without_listing(self.routines)),
            stack_bytes=None if unsure else resources.stack_bytes,
            shared_bytes=resources.shared_bytes,
            launch=launch,
            occupancy=occupancy(
                cubin.arch,
                resources.registers,
                launch.block,
                resources.shared_bytes + dynamic_shared_bytes,
                barriers=resources.barriers,
            ),
            notes=(*self.kernel.notes, *filter(None, [objection]), *self._notes_on_build(cubin)),
        )

    def _as_logged(self, spills: Spills) -> Spills:
        """ptxas's own words, where there are any, come before what is read from the code."""
        logged = self._readers.log(self.kernel.ptxas_log or "").spill_bytes(self.routines)
        return replace(spills, store_bytes=logged[0], load_bytes=logged[1]) if logged else spills

    def _notes_on_build(self, cubin: Cubin) -> Iterator[str]:
        if cubin.relocatable:
            yield (
                "the counts are not final: this is relocatable code, and the linker raises them "
                "to what the callees need; explain the cubin that `nvcc -dlink -cubin` makes"
            )
            outside = set(cubin.external_callees(self.kernel.name)) - _SUPPLIED_BY_THE_DRIVER
            if outside:
                names = ", ".join(sorted(map(short_name, outside)))
                yield f"callees in other files are not counted: {names}"
        options = self.kernel.recipe.options if self.kernel.recipe else cubin.ptxas_options or ()
        if {"-g", "--device-debug"}.intersection(options):
            yield "this is a debug build (-G), whose counts say little about an optimised one"

    def _notes_on_code(self, report: KernelReport, program: Program) -> Iterator[str]:
        if program.recursive:
            names = ", ".join(
                short_name(program.bodies[s].function.name) for s in program.recursive
            )
            yield f"the stack has no fixed size, because of recursion in {names}"
        if report.traffic is None:
            yield (
                f"ptxas {self.ptxas_version} does not mark which uses of the stack are spills; "
                "build with CUDA 12.6 or later"
            )


def prepare_subjects(
    kernels: Sequence[Kernel], block: int | None, dynamic_shared_bytes: int
) -> list[Subject]:
    readers = Readers()
    return [Subject(kernel, readers, block, dynamic_shared_bytes) for kernel in kernels]


def _uses_dynamic_shared(program: Program, module: Module | None, resources: Resources) -> bool:
    if module is None:
        opcodes = {step.instruction.opcode for step in program.steps()}
        return not resources.shared_bytes and not opcodes.isdisjoint(_SHARED_ACCESSES)
    graph = CallGraph(module)
    return any(
        isinstance(item, Variable) and item.space == "shared" and item.linkage == "extern"
        for name in graph.needed_by(program.kernel)
        for item in graph.declarations[name]
    )
