"""A machine that reaches more of a kernel than its inputs would lead it to.

At a branch it makes a side trip: it runs the side not taken, up to where the sides meet, and then
takes back all that the trip did. Both builds are in the same state at the same branch of the
source, so their trips compute the same values. That gets into both arms of an `if`,
and to the values that the real build computes before it knows that they are needed.

A guard that would end the thread before it has stored anything is simply passed, in both builds.

A loop that has shown nothing new for too long is left at its next exit. Values after such a cut,
like those of a trip, may have no counterpart in the other build; they are not `faithful`.
"""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from regwise.flow.dominators import immediate_dominators
from regwise.flow.graph import predecessors
from regwise.flow.loops import loop_depths
from regwise.interpreter.inputs import Inputs
from regwise.interpreter.machine import Frame, LimitError, Machine, Routine, ThreadExitError
from regwise.interpreter.memory import space_of
from regwise.ptx.syntax import Module

_DEEPEST_TRIP = 12
_LONGEST_WAY_OUT = 16  # blocks that only jump
_ON_COURSE, _ON_TRIP = 1, 2


class _Map(NamedTuple):
    meeting: list[int]  # by block, where its sides join again
    depths: list[int]  # of loops


class Explorer(Machine):
    trips_per_side = 1

    def __init__(self, module: Module) -> None:
        super().__init__(module, fuses=False)
        self.trip_depth = 0
        self.was_cut = False
        self.left_a_loop = False  # on a trip too
        self._maps: dict[Routine, _Map] = {}
        self._seen: dict[Routine, bytearray] = {}
        self._trips: Counter[tuple[Routine, int]] = Counter()
        self._patience = self._give_up_at = self._spare = 0

    @property
    def faithful(self) -> bool:
        return not (self.trip_depth or self.was_cut)

    def explore(self, kernel: str, inputs: Inputs, patience: int, spare: int) -> None:
        """In instructions: `patience` with a loop, and `spare` for trips that repeat others."""
        self.reset(inputs)
        self.was_cut = self.left_a_loop = False
        self._seen.clear()
        self._trips.clear()
        self._patience, self._give_up_at, self._spare = patience, patience, spare
        self.step_limit = 6 * patience
        try:
            self.run(kernel)
        except LimitError:
            self.was_cut = self.left_a_loop = True

    def global_stores(self) -> dict[int, int]:
        written = self.memory.written
        return {word: value for word, value in written.items() if space_of(word << 2) == "global"}

    def explores(self, routine: Routine) -> bool:
        """Whether trips are worth making in a function."""
        return True

    def walk(self, frame: Frame, number: int = 0, stop: int = -1) -> None:
        routine, registers, _ = frame
        blocks, end = routine.blocks, len(routine.blocks)
        seen = self._seen.get(routine) or self._seen.setdefault(routine, bytearray(end + 1))
        mark = _ON_TRIP if self.trip_depth else _ON_COURSE
        while number != end and number != stop:
            steps, size, targets, choose = blocks[number]
            self.steps_run += size
            if not seen[number] & mark:
                seen[number] |= mark
                self._give_up_at = max(self._give_up_at, self.steps_run + self._allowance())
            if self.steps_run > self.step_limit:
                raise LimitError
            for step in steps:
                step(registers)
            taken = targets[choose(registers) if choose else 0]
            number = self._branch(frame, number, taken) if choose else taken

    def _allowance(self) -> int:
        """Late in a run, each further loop gets only a short turn."""
        return self._patience // (1 if self.steps_run < self._patience else 8)

    def _branch(self, frame: Frame, number: int, taken: int) -> int:
        """Make the trips from a block, and return the block to go on with."""
        routine = frame.routine
        meeting, depths = self._maps.get(routine) or self._map(routine)
        targets = routine.blocks[number].targets
        if self.steps_run > self._give_up_at:
            way_out = min(targets, key=depths.__getitem__)
            if depths[way_out] < depths[taken]:
                self.was_cut = self.was_cut or not self.trip_depth
                self.left_a_loop = True
                return way_out
        if self.trip_depth == _DEEPEST_TRIP or not self.explores(routine):
            return taken
        if len(targets) == 2 and not depths[number] and self._gives_up(routine, taken):
            return targets[1] if taken == targets[0] else targets[0]
        for other in targets:
            if other in (taken, meeting[number]):
                continue
            repeats = (
                not self.trip_depth
                and depths[other] == depths[taken]
                and self._spare > 0
                and self._trips[routine, other] < self.trips_per_side
            )
            if repeats or not self._seen[routine][other]:
                self._trips[routine, other] += 1
                self._trip(frame, other, meeting[number])
        return taken

    def _gives_up(self, routine: Routine, number: int) -> bool:
        """Whether going to this block ends the thread with nothing done."""
        if self.trip_depth or len(self.frames) > 1:
            return False
        for _ in range(_LONGEST_WAY_OUT):
            if number == len(routine.blocks):
                return not self.global_stores()
            block = routine.blocks[number]
            if block.steps or block.choose:
                break
            number = block.targets[0]
        return False

    def _trip(self, frame: Frame, start: int, stop: int) -> None:
        registers = frame.registers.copy()
        began, left = self.steps_run, self._give_up_at - self.steps_run
        self.trip_depth += 1
        self._give_up_at = began + self._allowance()
        with self.memory.undone(), suppress(ThreadExitError, LimitError):
            self.walk(frame, start, stop)
        self.trip_depth -= 1
        frame.registers[:] = registers
        self._give_up_at = self.steps_run + left
        if not self.trip_depth:
            self._spare -= self.steps_run - began

    def _map(self, routine: Routine) -> _Map:
        """A branch's sides meet at its post-dominator: its dominator in the reversed graph."""
        graph = [*(block.targets for block in routine.blocks), ()]
        end = len(graph) - 1
        turned = [[end - source for source in block] for block in reversed(predecessors(graph))]
        meeting = [end - (block or 0) for block in reversed(immediate_dominators(turned))]
        self._maps[routine] = _Map(meeting, loop_depths(graph))
        return self._maps[routine]
