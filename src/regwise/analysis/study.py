"""One kernel with its code read. Each part is worked out when it is first asked for."""

from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from regwise.analysis import local_memory
from regwise.analysis.call_sites import mend_call_sites
from regwise.analysis.holders import holders_at_peak
from regwise.analysis.listings import start_listings
from regwise.analysis.places import Places
from regwise.analysis.registers import (
    count_in_machine_code,
    count_in_ptx,
    count_virtual,
    with_callees,
)
from regwise.analysis.spills import SpillWeights
from regwise.analysis.subject import Subject
from regwise.analysis.values import Values
from regwise.analysis.values.ptx_graph import PtxGraph
from regwise.analysis.variables import locate_variables
from regwise.binary.cubin import Cubin, Resources
from regwise.binary.elf import damaged
from regwise.model.report import KernelReport, Launch
from regwise.naming.names import Names
from regwise.naming.twin.compiling import Twin
from regwise.ptx import syntax as ptx
from regwise.ptx.calls import CallGraph
from regwise.sass.program import Program

_SHARED_ACCESSES = frozenset({"LDS", "STS", "ATOMS", "LDSM", "STSM", "LDGSTS"})


class Study:
    """Without machine code it has only `kernel`, `module`, `places`, `names` and `report`."""

    def __init__(self, subject: Subject, twin: Twin | None) -> None:
        self.kernel, self.routines = subject.kernel, subject.routines
        self.outline = subject.outline
        """What the cubin states, which costs no disassembly."""
        self.places = Places(self.kernel)
        self.notes_on_linking = subject.notes_on_linking
        self.subject, self._twin = subject, twin

    @property
    def cubin(self) -> Cubin:
        assert self.subject.cubin is not None
        return self.subject.cubin

    @cached_property
    def resources(self) -> Resources:
        return self.cubin.resources(self.kernel.name)

    @property
    def module(self) -> ptx.Module | None:
        return self._ptx[0]

    @cached_property
    def program(self) -> Program:
        start_listings([self.subject])
        assert self.subject.listing
        listing, self.subject.listing = self.subject.listing.result(), None
        functions = [f for routine in self.routines for f in listing if f.section == routine.name]
        if not any(function.symbol == self.kernel.name for function in functions):
            raise damaged(f"nvdisasm finds no code for {self.kernel.name}")
        if self.module:
            functions = mend_call_sites(functions, self.module, self.ptx_functions)
        return Program(self.kernel.name, functions)

    @cached_property
    def accesses(self) -> list[local_memory.Access] | None:
        return local_memory.find_accesses(self.program, self.routines)

    @cached_property
    def names(self) -> Names | None:
        return Names(self.kernel, self.module, self._twin) if self.module else None

    @cached_property
    def graph(self) -> PtxGraph | None:
        return PtxGraph(self.ptx_functions) if self.module else None

    @cached_property
    def values(self) -> Values:
        base = self.cubin.parameter_base(self.kernel.name)
        return Values(self.program, self.accesses or (), self.graph, base, self.names)

    @cached_property
    def report(self) -> KernelReport:
        """Complete, but for its findings."""
        outline = self.outline
        if self.kernel.cubin is None:
            assert self.module is not None
            registers = count_in_ptx(self.module, self.kernel.name, self.places)
            return replace(outline, detailed=True, registers=registers)
        # What needs no machine code is worked out first, while nvdisasm runs.
        names, virtual = self.names, count_virtual(self.ptx_functions) if self.graph else None
        source_variables = names.variables if names else ()
        program, values, accesses = self.program, self.values, self.accesses
        is_crowded = any(a.kind != "other" and not a.is_save for a in accesses or ())
        unbounded = self.resources.stack_is_unbounded or program.recursive
        report = replace(
            outline,
            detailed=True,
            registers=count_in_machine_code(
                values, virtual, self.resources, self.places, spilled=is_crowded
            ),
            launch=self._launch(),
            stack_bytes=None if unbounded else self.resources.stack_bytes,
            holders=holders_at_peak(values, self.places),
            notes=(*outline.notes, *self._notes()),
        )
        if accesses is not None:
            report = self._with_spills(report, accesses)
        stack, slots = report.stack_bytes, report.spills.slot_bytes
        room = None if stack is None or not report.final else stack - (slots or 0)
        return replace(report, variables=locate_variables(source_variables, values, room))

    def _with_spills(
        self, report: KernelReport, accesses: list[local_memory.Access]
    ) -> KernelReport:
        weights = SpillWeights(self.values, accesses, self.places)
        spills = self.subject.as_logged(local_memory.spills_of(accesses, self.program))
        return replace(
            report,
            spills=replace(spills, impact=weights.impact, why=weights.why),
            traffic=local_memory.traffic_by_place(accesses, self.places),
            spilled=weights.by_name(),
        )

    @cached_property
    def _ptx(self) -> tuple[ptx.Module | None, list[str]]:
        return self.subject.read_ptx()

    @cached_property
    def ptx_functions(self) -> list[ptx.Function]:
        """The kernel's, then its callees'."""
        return with_callees(self.module, self.kernel.name) if self.module else []

    def _launch(self) -> Launch:
        launch = self.outline.launch
        assert launch is not None
        if launch.dynamic_shared_bytes or not self._uses_dynamic_shared():
            return launch
        return replace(launch, dynamic_shared_bytes=None)

    def _uses_dynamic_shared(self) -> bool:
        if self.module is None:
            opcodes = {step.instruction.opcode for step in self.values.steps()}
            return not self.resources.shared_bytes and not opcodes.isdisjoint(_SHARED_ACCESSES)
        if any(p.pointee and p.pointee.space == "shared" for p in self.ptx_functions[0].params):
            return True
        graph = CallGraph(self.module)
        return any(
            isinstance(item, ptx.Variable) and item.space == "shared" and item.linkage == "extern"
            for name in graph.needed_by(self.kernel.name)
            for item in graph.declarations[name]
        )

    def _notes(self) -> Iterator[str]:
        yield from self._ptx[1]
        yield from self.names.notes if self.names else ()
        if self.accesses is None:
            yield (
                f"ptxas {self.cubin.ptxas_version} does not mark which uses of the stack are "
                "spills; build with CUDA 12.6 or later"
            )
