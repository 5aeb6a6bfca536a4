"""What each build computes: the real one by PTX register, the twin by source variable."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from regwise.interpreter.inputs import Inputs
from regwise.interpreter.machine import Frame, Routine, parameter_address
from regwise.interpreter.memory import STACK
from regwise.interpreter.slots import elements
from regwise.interpreter.steps import Step
from regwise.model.names import Definition
from regwise.naming.debug.layouts import Leaf
from regwise.naming.debug.scopes import DebugFunction, DebugInfo, DebugVariable, Site
from regwise.naming.twin.explorer import Explorer
from regwise.naming.twin.source_steps import SourceStep, source_steps
from regwise.ptx.effects import destination
from regwise.ptx.syntax import Address, Function, Instruction, Module, Register, leaves
from regwise.ptx.types import type_bits

_SAMPLES_ON_COURSE, _SAMPLES_ON_TRIPS = 5, 2  # of one instruction, in one run
_LARGEST_PARAMETER = 4096


class Sample(NamedTuple):
    """A value that the real build computed."""

    run: int
    value: int
    faithful: bool  # not on a side trip, nor after a loop was cut short


class Holder(NamedTuple):
    """A scalar of the source."""

    variable: DebugVariable
    leaf: Leaf

    @property
    def text(self) -> str:
        return self.variable.name + self.leaf.path


class Call(NamedTuple):
    """A call under way in the twin."""

    callee: str
    sites: tuple[Site, ...]  # inlined calls in the caller, and then this one
    caller: "Call | None"


class Holding(NamedTuple):
    """The first time in a run that a holder took a value."""

    time: int
    site: Site  # of the assignment
    call: Call  # to the function that has the variable


class _Tracer(Explorer):
    """Knows which frame's depot a store goes to."""

    def _watching_stores(
        self,
        routine: Routine,
        instruction: Instruction,
        step: Step,
        note: Callable[[int, int, int], None],
    ) -> Step:
        """`note` gets the frame's depth, the offset in its depot and the size."""
        address = instruction.operands[0]
        elsewhere = ("param", "global", "shared")
        if not isinstance(address, Address) or instruction.modifiers[0].startswith(elsewhere):
            return step
        base, frames = routine.slots.of(address.base), self.frames
        size = (type_bits(instruction.modifiers[-1]) or 0) // 8
        size *= len(elements(instruction.operands[1]))

        def run(r: list[int]) -> None:
            step(r)
            where = r[base] + address.offset
            if where >= STACK:
                depth = len(frames) - 1
                while frames[depth].address > where:
                    depth -= 1
                note(depth, where - _depot_address(frames[depth]), size)

        return run


class RealTracer(_Tracer):
    """Keeps the first few values of each definition, and of each word of a depot."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.samples: dict[Definition, list[Sample]] = {}
        self.stored: dict[tuple[str, int], list[Sample]] = defaultdict(list)  # by depot offset
        self._run = -1
        self._taken: dict[tuple[int, bool], int] = {}

    def trace(self, kernel: str, inputs: Inputs, patience: int, spare: int) -> None:
        self._run += 1
        self._taken.clear()
        self.explore(kernel, inputs, patience, spare)

    def instrument(
        self, routine: Routine, position: int, instruction: Instruction, step: Step
    ) -> Step:
        if instruction.opcode == "st":
            return self._watching_stores(routine, instruction, step, self._note_store)
        line, taken = instruction.line, self._taken
        watched = [
            (
                routine.slots.of(r),
                self.samples.setdefault(Definition(routine.function.name, r.name, line), []),
            )
            for r in _results(instruction)
        ]

        def run(r: list[int]) -> None:
            step(r)
            key = line, self.trip_depth > 0
            count = taken.get(key, 0)
            if count < (_SAMPLES_ON_TRIPS if self.trip_depth else _SAMPLES_ON_COURSE):
                taken[key] = count + 1
                for slot, samples in watched:
                    samples.append(Sample(self._run, r[slot], self.faithful))

        return run if watched else step

    def _note_store(self, depth: int, offset: int, size: int) -> None:
        frame = self.frames[depth]
        for start in range(offset, offset + size, 4):
            samples = self.stored[frame.routine.function.name, start]
            if len(samples) < _SAMPLES_ON_COURSE * (self._run + 1):
                # Whether the element is a word or two is not known here.
                for width in {min(size, 4), min(size, 8)}:
                    value = self.memory.load(_depot_address(frame) + start, width)
                    samples.append(Sample(self._run, value, self.faithful))


class TwinTracer(_Tracer):
    """Keeps every value of every variable. Holders go by their index in `holders`."""

    # The real build may have unrolled a loop, and then has a copy of a branch for each turn.
    trips_per_side = 64

    def __init__(self, module: Module, info: DebugInfo) -> None:
        super().__init__(module)
        self.holders: list[Holder] = []
        self.held: list[dict[int, dict[int, Holding]]] = []  # by run, value and holder's number
        self.reached: list[set[int]] = []  # by run, the holders that were assigned on its course
        self.computed: list[dict[int, set[SourceStep]]] = []  # by run and value
        self.wide_arguments: dict[tuple[str, int], set[int]] = defaultdict(set)
        """The values of 64-bit parameters, by function and index."""
        self._info = info
        self._steps = cache(source_steps)
        self._calls: list[Call] = []
        self._call_sites: dict[int, tuple[Site, ...]] = {}
        self._time = 0
        self.number = cache(self._number)
        self._in_depot = cache(self._holders_in_depot)

    def trace(self, kernel: str, inputs: Inputs, patience: int, spare: int) -> None:
        self.held.append({})
        self.computed.append(defaultdict(set))
        self.reached.append(set())
        self.explore(kernel, inputs, patience, spare)
        described, call = self._info.function(kernel), Call(kernel, (), None)
        if described and len(described.parameters) == len(described.function.params):
            self._time = 0
            for index, variable in enumerate(described.parameters):
                site = variable.file or "", variable.line or 0
                for leaf in variable.layout.leaves(0, _LARGEST_PARAMETER):
                    value = self.memory.load(parameter_address(index) + leaf.offset, leaf.size)
                    self._hold(self.number(variable, leaf), value, site, call)

    def explores(self, routine: Routine) -> bool:
        return self._info.function(routine.function.name) is not None

    def call(self, routine: Routine, passed: Sequence[int], site: Instruction | None) -> list[int]:
        sites = self._call_sites.get(site.line, ()) if site else ()
        self._calls.append(Call(routine.function.name, sites, self._calls[-1] if site else None))
        if site and self.explores(routine):
            self._note_arguments(routine.function, passed)
        try:
            return super().call(routine, passed, site)
        finally:
            self._calls.pop()

    def instrument(
        self, routine: Routine, position: int, instruction: Instruction, step: Step
    ) -> Step:
        described = self._info.function(routine.function.name)
        site = described.site_of(instruction.location) if described else ("", 0)
        if instruction.opcode == "st":

            def note(depth: int, offset: int, size: int) -> None:
                self._note_store(depth, offset, size, site)

            return self._watching_stores(routine, instruction, step, note)
        if described is None:
            return step
        if instruction.opcode == "call":
            self._call_sites[instruction.line] = (*described.sites_at(position), site)
        if source_step := self._steps(described).get(position):
            step = self._watching_result(routine, instruction, step, source_step)
        watched = [
            (routine.slots.of(register), self.number(variable, leaf))
            for register in _results(instruction)
            for variable in described.in_registers.get(register.name, ())
            for leaf in _sole_leaf(variable)
        ]

        def run(r: list[int]) -> None:
            step(r)
            for slot, holder in watched:
                self._hold(holder, r[slot], site, self._calls[-1])

        return run if watched else step

    def _watching_result(
        self, routine: Routine, instruction: Instruction, step: Step, source_step: SourceStep
    ) -> Step:
        slot, computed = routine.slots.of(elements(instruction.operands[0])[0]), self.computed

        def run(r: list[int]) -> None:
            step(r)
            computed[-1][r[slot]].add(source_step)

        return run

    def _note_arguments(self, function: Function, passed: Sequence[int]) -> None:
        for index, (parameter, address) in enumerate(zip(function.params, passed, strict=False)):
            if parameter.space == "param" and type_bits(parameter.type) == 64:
                self.wide_arguments[function.name, index].add(self.memory.load(address, 8))

    def _note_store(self, depth: int, offset: int, size: int, site: Site) -> None:
        frame = self.frames[depth]
        for holder, start, width in self._in_depot(frame.routine.function.name, offset, size):
            value = self.memory.load(_depot_address(frame) + start, width)
            self._hold(holder, value, site, self._calls[depth])

    def _holders_in_depot(
        self, function: str, offset: int, size: int
    ) -> list[tuple[int, int, int]]:
        """Those that a store completes: a struct may be copied a byte at a time."""
        described: DebugFunction | None = self._info.function(function)
        found = described.in_depot(offset) if described else None
        if found is None:
            return []
        start, variable = found
        return [
            (self.number(variable, leaf), start + leaf.offset, leaf.size)
            for leaf in variable.layout.leaves(offset - start, offset - start + size)
            if start + leaf.offset + leaf.size <= offset + size
        ]

    def _hold(self, holder: int, value: int, site: Site, call: Call) -> None:
        holders = self.held[-1].setdefault(value, {})
        if holder not in holders:
            self._time += 1
            holders[holder] = Holding(self._time, site, call)
        if not self.trip_depth:
            self.reached[-1].add(holder)

    def _number(self, variable: DebugVariable, leaf: Leaf) -> int:
        self.holders.append(Holder(variable, leaf))
        return len(self.holders) - 1


def _results(instruction: Instruction) -> list[Register]:
    """Predicates are left out: one bit tells nothing."""
    result = destination(instruction)
    found = leaves((result,)) if result else ()
    return [r for r in found if isinstance(r, Register) and r.type != "pred"]


def _sole_leaf(variable: DebugVariable) -> list[Leaf]:
    """A register that stands for anything larger holds its address."""
    found = list(variable.layout.leaves()) if variable.layout.size <= 8 else []
    return found if len(found) == 1 else []


def _depot_address(frame: Frame) -> int:
    return frame.address + next(iter(frame.routine.slots.frame_offsets.values()), 0)
