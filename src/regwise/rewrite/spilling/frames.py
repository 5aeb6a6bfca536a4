"""Dividing a pressure target between a kernel and the functions that it calls.

A call needs the callee's registers on top of those that are live across it. Callers go first,
since a value that only waits out a call is the cheapest to move; a callee gets what they leave.
"""

from collections.abc import Iterator, Sequence

from regwise.model.passes import Move
from regwise.ptx.types import type_bits
from regwise.rewrite.editing.callees import (
    callee_of,
    registers_named,
    rewritable_functions,
    source_name,
)
from regwise.rewrite.editing.editor import origin
from regwise.rewrite.spilling.lifetimes import Lifetimes
from regwise.rewrite.subject import Subject, source_of

_LEAST_FOR_A_CALLEE = 16


class Frames:
    def __init__(self, subject: Subject, target: int) -> None:
        self._subject, self._target = subject, target
        self._peaks: dict[str, int] = {}
        self._frames: list[Lifetimes] = []
        for function in reversed(rewritable_functions(subject)):
            self._frames.append(Lifetimes(function, self._peaks))
            self._peaks[function.name] = max(self._frames[-1].pressure)
        self._held_by_callers = dict.fromkeys(self._peaks, 0)

    @property
    def kernel(self) -> Lifetimes:
        return self._frames[-1]

    def __iter__(self) -> Iterator[tuple[Lifetimes, int]]:
        """Each function with its own target. Report each to `settle` before taking the next."""
        for lifetimes in reversed(self._frames):
            left = self._target - self._held_by_callers[lifetimes.steps.function.name]
            yield lifetimes, max(left, min(self._target, _LEAST_FOR_A_CALLEE))

    def settle(self, lifetimes: Lifetimes, pressure: Sequence[int]) -> None:
        """`pressure` is what is left at each step of the function."""
        held = self._held_by_callers
        for step, instruction in enumerate(lifetimes.steps.instructions):
            if (name := callee_of(instruction)) in self._peaks:
                across = pressure[step] - self._peaks[name]
                held[name] = max(held[name], held[lifetimes.steps.function.name] + across)

    def named(self, lifetimes: Lifetimes, names: Sequence[str]) -> set[int]:
        return lifetimes.named(registers_named(self._subject, lifetimes.steps.function, names))

    def move(self, action: str, lifetimes: Lifetimes, value: int) -> Move:
        register = lifetimes.steps.registers[value]
        definitions = (lifetimes.steps.instructions[step] for step in lifetimes.definitions[value])
        location = next((i.location for i in definitions if i and i.location), None)
        return Move(
            action=action,
            function=source_name(self._subject, lifetimes.steps.function),
            register=origin(register),
            size_bytes=(type_bits(register.type) or 0) // 8,
            source=source_of(location),
        )
