"""A kernel's machine code together with that of everything it calls."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from regwise.sass.control import ControlFlow, control_flow, is_call
from regwise.sass.saves import Saves, find_saves, moves_stack_pointer
from regwise.sass.syntax import Function, Instruction


class Body(NamedTuple):
    function: Function
    flow: ControlFlow
    has_frame: bool
    """It is a callee with a stack frame of its own. A private copy shares its kernel's."""
    saves: Saves


class Call(NamedTuple):
    caller: str
    block: int
    callee: str | None
    """None through a pointer, and for a function outside the file, such as `vprintf`."""


class Step(Struct, frozen=True, gc=False):
    """An instruction in its setting."""

    body: Body
    number: int
    instruction: Instruction
    loop_depth: int
    """Loops around the calls that lead here count too."""
    call: Instruction | None
    """Of the calls that lead here, the one deepest in loops. None in the kernel's own code."""


class Program:
    def __init__(self, kernel: str, functions: Sequence[Function]) -> None:
        self.kernel = kernel
        self.bodies: dict[str, Body] = {}
        for function in functions:
            flow = control_flow(function)
            has_frame = function.symbol != kernel and moves_stack_pointer(function)
            saves = find_saves(function, flow) if has_frame else Saves()
            self.bodies[function.symbol] = Body(function, flow, has_frame, saves)
        self.calls_in = {symbol: list(self._calls_in(body)) for symbol, body in self.bodies.items()}
        self.calls = [call for calls in self.calls_in.values() for call in calls]
        self._callers = self._find_callers()
        reached, self.recursive = self._order_callers_first()
        self.unreached = self.bodies.keys() - reached
        """No call leads to these. ptxas counts them, since the kernel takes their addresses."""
        self.order = [*reached, *filter(self.unreached.__contains__, self.bodies)]

    def callers(self, symbol: str) -> list[Call]:
        return self._callers[symbol]

    def instruction_of(self, call: Call) -> Instruction:
        function, flow, *_ = self.bodies[call.caller]
        return function.instructions[flow.blocks[call.block].start]

    def steps(self) -> list[Step]:
        """Every instruction that can run, the kernel's first."""
        return self._steps

    @cached_property
    def _steps(self) -> list[Step]:
        steps: list[Step] = []
        depths: dict[str, int] = {}
        for symbol in self.order:
            body = self.bodies[symbol]
            depths[symbol], call = max(
                (
                    self._setting(call, depths[call.caller])
                    for call in self._callers[symbol]
                    if call.caller in depths
                ),
                key=lambda setting: setting[0],
                default=(0, None),
            )
            code = body.function.instructions
            for block in body.flow.reachable:
                depth = depths[symbol] + body.flow.loop_depths[block]
                steps += [Step(body, n, code[n], depth, call) for n in body.flow.blocks[block]]
        return steps

    def _setting(self, call: Call, caller_depth: int) -> tuple[int, Instruction | None]:
        depth = caller_depth + self.bodies[call.caller].flow.loop_depths[call.block]
        return depth, self.instruction_of(call)

    def _calls_in(self, body: Body) -> Iterator[Call]:
        function = body.function
        for block in body.flow.reachable:
            instruction = function.instructions[body.flow.blocks[block].start]
            if is_call(function, instruction):
                # After a register, the symbol is only what the pointer is relative to.
                named = instruction.targets[0] if instruction.targets else None
                is_direct = named in self.bodies and instruction.operands[-1].startswith("`")
                yield Call(function.symbol, block, named if is_direct else None)

    def _find_callers(self) -> dict[str, list[Call]]:
        """A function that nothing calls by name is here because a pointer may lead to it."""
        callers: dict[str, list[Call]] = {symbol: [] for symbol in self.bodies}
        for call in self.calls:
            if call.callee:
                callers[call.callee].append(call)
        # A private copy is called relative to its kernel, and `malloc` or `vprintf` never is.
        by_pointer: dict[bool, list[Call]] = {True: [], False: []}
        for call in self.calls:
            instruction = self.instruction_of(call)
            if call.callee is None and not instruction.operands[0].startswith("`"):
                by_pointer["REL" in instruction.modifiers].append(call)
        for symbol, calls in callers.items():
            if symbol != self.kernel and all(call.caller == symbol for call in calls):
                calls.extend(by_pointer[self.bodies[symbol].function.is_private_copy])
        return callers

    def _order_callers_first(self) -> tuple[list[str], list[str]]:
        """Also the functions that a chain of calls by name leads back to."""
        callees: dict[str, dict[str, bool]] = {symbol: {} for symbol in self.bodies}
        for symbol, calls in self._callers.items():
            for call in calls:
                by_name = callees[call.caller].get(symbol, False) or call.callee is not None
                callees[call.caller][symbol] = by_name
        finished: dict[str, None] = {}
        recursive: dict[str, None] = {}
        path = {self.kernel: iter(callees[self.kernel].items())}
        while path:
            caller = next(reversed(path))
            for callee, by_name in path[caller]:
                if callee in path:
                    if by_name:
                        recursive[callee] = None
                elif callee not in finished:
                    path[callee] = iter(callees[callee].items())
                    break
            else:
                del path[caller]
                finished[caller] = None
        return [*reversed(finished)], list(recursive)
