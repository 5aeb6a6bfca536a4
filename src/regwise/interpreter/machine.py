"""One thread of a PTX module: its control flow, its calls and its variables.

Other threads do not exist. Shared memory that they would have written is made up, afresh after
each barrier. A shuffle or a matrix instruction gives a stand-in that depends on its inputs alone.

To watch or steer a run, derive from `Machine` and override `instrument`, `call` or `walk`.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from regwise.interpreter.inputs import Inputs
from regwise.interpreter.kinds import Kind, Kinds
from regwise.interpreter.memory import (
    DYNAMIC_SHARED,
    PARAMETER_BYTES,
    PARAMETERS,
    STACK,
    Layout,
    Memory,
)
from regwise.interpreter.slots import Slots, constant_bits, size_of
from regwise.interpreter.steps import Step, Steps
from regwise.ptx.calls import call_target
from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.syntax import (
    Alias,
    Arguments,
    Block,
    Float,
    Function,
    GenericAddress,
    Instruction,
    Integer,
    Masked,
    Module,
    Offset,
    Operand,
    Symbol,
    Variable,
    Vector,
)
from regwise.ptx.types import type_bits

MAX_CALL_DEPTH = 48


class ThreadExitError(Exception):
    """The thread ran `exit` or `trap`."""


class LimitError(Exception):
    """The thread ran too many instructions, or its calls went too deep."""


class BasicBlock(NamedTuple):
    steps: list[Step]
    size: int  # in instructions
    targets: tuple[int, ...]  # one past the last block stands for returning
    choose: Callable[[list[int]], int] | None  # a position in `targets`, if there are several


class Routine:
    """A function, ready to run."""

    def __init__(self, function: Function, slots: Slots) -> None:
        self.function = function
        self.slots = slots
        self.blocks: list[BasicBlock] = []
        self.labels: dict[Operand, int] = {}  # the position of the instruction that follows
        self.opaque: list[Instruction] = []  # those that are passed over or given stand-ins


class Frame(NamedTuple):
    routine: Routine
    registers: list[int]
    address: int


class Machine:
    """Without `fuses`, a multiply-add rounds twice, as the separate instructions would."""

    def __init__(self, module: Module, *, fuses: bool = True, step_limit: int = 10**7) -> None:
        self.fuses = fuses
        self.step_limit = step_limit
        self.steps_run = 0
        self.frames: list[Frame] = []
        self._functions = module.definitions
        self.kinds = Kinds(self._functions)
        aliases = (item for item in module.items if isinstance(item, Alias))
        self._aliases = {alias.name: alias.target for alias in aliases}
        self._variables = {variable.name: variable for variable in module.variables}
        self._routines: dict[str, Routine] = {}
        self._layout = Layout()
        self._initial: dict[int, int] = {}
        self._initialised: set[str] = set()
        self.reset(Inputs(0))

    def reset(self, inputs: Inputs) -> None:
        """Forget what earlier runs stored."""
        self.inputs = inputs
        self.memory = Memory(inputs, self._initial)
        self.steps_run = 0

    def run(self, kernel: str, arguments: Sequence[int] = ()) -> None:
        """`arguments` are the bits of the first parameters; the rest are made up."""
        routine = self.routine(kernel)
        function = routine.function
        declared = (*function.params, *function.returns)
        addresses = [parameter_address(index) for index in range(len(declared))]
        for address, parameter, value in zip(addresses, function.params, arguments, strict=False):
            self.memory.store(address, size_of(parameter), value)
        try:
            self.call(routine, addresses, None)
        except ThreadExitError:
            return

    def routine(self, name: str) -> Routine:
        if name not in self._routines:
            function = self._functions[name]
            self._routines[name] = routine = Routine(function, Slots(function, self._address))
            self._compile(routine)
        return self._routines[name]

    def instrument(
        self, routine: Routine, position: int, instruction: Instruction, step: Step
    ) -> Step:
        """The step to run for an instruction whose guard has passed."""
        return step

    def call(self, routine: Routine, passed: Sequence[int], site: Instruction | None) -> list[int]:
        """`passed` has the parameters and then the results: a register's value, or an address."""
        if len(self.frames) == MAX_CALL_DEPTH:
            raise LimitError
        slots, address = routine.slots, STACK
        if self.frames:
            caller = self.frames[-1]
            address = caller.address + (caller.routine.slots.frame_bytes | 127) + 1
        registers = slots.template.copy()
        for slot, offset in slots.in_frame:
            registers[slot] = address + offset
        for slot, name in slots.specials:
            registers[slot] = self.inputs.special(name)
        for slot, value in zip((*slots.parameters, *slots.returns), passed, strict=False):
            registers[slot] = value
        self.frames.append(Frame(routine, registers, address))
        try:
            self.walk(self.frames[-1])
        finally:
            self.frames.pop()
        return [registers[slot] for slot in slots.returns]

    def walk(self, frame: Frame) -> None:
        blocks, registers, number = frame.routine.blocks, frame.registers, 0
        while number < len(blocks):
            steps, size, targets, choose = blocks[number]
            self.steps_run += size
            if self.steps_run > self.step_limit:
                raise LimitError
            for step in steps:
                step(registers)
            number = targets[choose(registers) if choose else 0]

    def _compile(self, routine: Routine) -> None:
        flow, maker = ControlFlow(routine.function), Steps(routine.function, routine.slots, self)
        routine.labels = flow.labels
        numbers = {block.start: number for number, block in enumerate(flow.blocks)}
        end = len(flow.blocks)
        for number, block in enumerate(flow.blocks):
            made = (self._step(routine, maker, n, flow.instructions[n]) for n in block)
            steps = list(filter(None, made))
            last = flow.instructions[block[-1]]
            labels = flow.tables.get(last.operands[-1], last.operands) if last.operands else ()
            jumps = tuple(numbers.get(routine.labels.get(label, -1), end) for label in labels)
            if last.opcode not in ("bra", "brx"):
                jumps = (end,) if last.opcode == "ret" else ()
            targets, choose = _exit(routine.slots, maker, last, jumps, number + 1)
            routine.blocks.append(BasicBlock(steps, len(block), targets, choose))
        routine.opaque = maker.opaque

    def _step(
        self, routine: Routine, maker: Steps, position: int, instruction: Instruction
    ) -> Step | None:
        if instruction.opcode in ("bra", "brx", "ret"):
            return None
        if instruction.opcode in ("exit", "trap"):
            step: Step | None = _stop
        elif instruction.opcode == "call":
            step = self._calling(routine.slots, instruction)
        else:
            step = maker.make(instruction)
        step = step and self.instrument(routine, position, instruction, step)
        return maker.guarded(instruction.guard, step) if step and instruction.guard else step

    def _calling(self, slots: Slots, call: Instruction) -> Step:
        callee = call_target(call)
        assert callee is not None
        split = call.operands.index(callee)
        results, arguments = (
            [slots.of(e) for o in operands if isinstance(o, Arguments) for e in o.elements]
            for operands in (call.operands[:split], call.operands[split:])
        )
        target, passed = slots.of(callee), arguments + results

        def run(r: list[int]) -> None:
            name = self._layout.names.get(r[target], "")
            if name in self._functions:
                returned = self.call(self.routine(name), [r[slot] for slot in passed], call)
                for slot, value in zip(results, returned, strict=False):
                    r[slot] = value
            elif results and r[results[0]] >= STACK:
                # Its arguments may be stack addresses, which mean nothing in another build.
                self.memory.store(r[results[0]], 8, self.inputs.result((name,), 64, Kind.POINTER))

        return run

    def _address(self, symbol: Variable | str) -> int:
        if isinstance(symbol, str):
            name = self._aliases.get(symbol, symbol)
            if name not in self._variables:
                return self._layout.address(name, "global")
            symbol = self._variables[name]
        if symbol.space == "shared" and None in symbol.dimensions:
            return DYNAMIC_SHARED
        address = self._layout.address(symbol.name, symbol.space)
        if symbol.initializer is not None and symbol.name not in self._initialised:
            self._initialised.add(symbol.name)
            self._initialise(symbol, address)
        return address

    def _initialise(self, variable: Variable, address: int) -> None:
        assert variable.initializer is not None
        type = variable.type.rpartition(".")[2]
        size = (type_bits(type) or 64) // 8
        values = (self._initial_value(value, type) for value in _flattened(variable.initializer))
        content = b"".join((value % 256**size).to_bytes(size, "little") for value in values)
        for offset in range(0, max(len(content), size_of(variable)), 4):
            word = int.from_bytes(content[offset : offset + 4], "little")
            self._initial[(address + offset) >> 2] = word

    def _initial_value(self, value: Operand, type: str) -> int:
        match value:
            case Integer() | Float():
                return constant_bits(value, type)
            case Symbol(name):
                return self._address(name)
            case GenericAddress(base):
                return self._initial_value(base, "b64")
            case Offset(base, offset):
                return self._initial_value(base, "b64") + offset
            case Masked(base, mask):
                return (self._initial_value(base, "b64") & mask) // (mask & -mask)
        return 0


def parameter_address(index: int) -> int:
    """Of the function that a run starts in."""
    return PARAMETERS + index * PARAMETER_BYTES


def _exit(
    slots: Slots, maker: Steps, last: Instruction, jumps: tuple[int, ...], following: int
) -> tuple[tuple[int, ...], Callable[[list[int]], int] | None]:
    """Where a block may lead, and how it chooses."""
    if not jumps:
        return (following,), None
    if last.guard is None and last.opcode != "brx":
        return jumps, None
    slot, fails_on = maker.condition(last.guard or Integer(1))
    if last.opcode != "brx":
        return (following, *jumps), lambda r: r[slot] ^ fails_on
    index = slots.of(last.operands[0])
    targets = (following, *jumps) if last.guard else (jumps[0], *jumps)
    return targets, lambda r: 1 + r[index] % len(jumps) if r[slot] != fails_on else 0


def _stop(registers: list[int]) -> None:
    raise ThreadExitError


def _flattened(initializer: Operand | Block[Operand]) -> Iterator[Operand]:
    if isinstance(initializer, Block | Vector):
        for item in initializer if isinstance(initializer, Block) else initializer.elements:
            yield from _flattened(item)
    else:
        yield initializer
