"""Which registers are in use at each instruction of a kernel and its callees.

A register is in use if the instruction reads or writes it, or if it holds a value that is read
later. That is how `nvdisasm -plr` counts. Unlike there, a call is followed into its callee, and
what the callers keep across the call is in use throughout it.

Guards matter, since ptxas turns most short branches into them: `@P0 LDG R4` ends the life of
R4's old value if R4 is next read only under the same `@P0`, or is also written under `@!P0`.
That is followed within a block. Across blocks a guarded write is taken to keep the old value, if
any path has given the register one.
"""

from functools import reduce
from operator import or_
from typing import NamedTuple

from regwise.flow.liveness import live_out
from regwise.sass.effects import Effects, effects
from regwise.sass.program import Body, Call, Program
from regwise.sass.registers import PREDICATES, STACK_POINTER, register, span
from regwise.sass.saves import CALLER_SAVED

_ARGUMENTS = span("R", 4, 12)
_RETURN_ADDRESS = span("R", 20, 2)
_STANDARD_CLOBBERS = CALLER_SAVED | PREDICATES | span("UR", 4, 32)


class Lives(NamedTuple):
    """One function's sets of registers, a set for each instruction."""

    effects: list[Effects]
    """A call reads its callee's arguments, and writes whatever that may overwrite."""
    before: list[int]
    after: list[int]
    in_use: list[int]
    """With those that the callers keep."""
    caller: Call | None
    """The call across which the callers keep most."""


def find_lives(program: Program) -> dict[str, Lives]:
    """By function symbol."""
    solvers = {symbol: _Solver(body) for symbol, body in program.bodies.items()}
    _settle_clobbers(program, solvers)
    _settle_calls(program, solvers)
    lives: dict[str, Lives] = {}
    held: dict[str, int] = {}
    for symbol in program.order:
        solver = solvers[symbol]
        kept_by_callers = (
            (held[c.caller] | (solvers[c.caller].live_out[c.block] & ~solver.clobbers), c)
            for c in program.callers(symbol)
            if c.caller in held
        )
        kept, caller = max(kept_by_callers, key=lambda k: k[0].bit_count(), default=(0, None))
        held[symbol] = STACK_POINTER | kept
        lives[symbol] = solver.lives(held[symbol], caller, is_kernel=symbol == program.kernel)
    return lives


class _Solver:
    """One function, with each call standing for what is so far known of its callee."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._guards = [instruction.guard for instruction in body.function.instructions]
        self._effects = list(map(effects, body.function.instructions))
        for index, instruction in enumerate(body.function.instructions):
            if instruction.opcode == "STL" and instruction.offset in body.saves.offsets:
                # The caller may have nothing there, so a save is no reason to think it live.
                self._effects[index] = Effects(STACK_POINTER, 0)
        self._writes = [self._written(block) for block in body.flow.blocks]
        self._summaries = [self._summarise(block) for block in range(len(body.flow.blocks))]
        self._preserved = body.saves.registers | STACK_POINTER
        self.clobbers = reduce(or_, self._writes) & ~self._preserved
        self.results = 0
        self.arguments = body.saves.registers & _RETURN_ADDRESS
        self.live_out = [0] * len(body.flow.blocks)

    def absorb_clobbers(self, clobbers: int) -> bool:
        added = clobbers & ~self._preserved & ~self.clobbers
        self.clobbers |= added
        return bool(added)

    def standard_arguments(self, block: int) -> int:
        """Of a call to unknown code: the argument registers that were set just before it."""
        before = self._writes[block - 1] if block else 0
        return before & (_ARGUMENTS | _RETURN_ADDRESS)

    def describe_call(self, block: int, arguments: int, clobbers: int) -> None:
        span_of_call = self._body.flow.blocks[block]
        named = effects(self._body.function.instructions[span_of_call.start]).reads
        self._effects[span_of_call.start] = Effects(named | arguments, clobbers)
        self._writes[block] = clobbers
        self._summaries[block] = self._summarise(block)

    def solve(self) -> None:
        """A last, empty block stands for the callers, who read the results."""
        flow, instructions = self._body.flow, self._body.function.instructions
        callers = len(flow.blocks)
        successors = [
            [*following, callers] if instructions[block[-1]].opcode == "RET" else following
            for block, following in zip(flow.blocks, flow.successors, strict=True)
        ]
        uses, kills = zip(*self._summaries, (self.results, 0), strict=True)
        self.live_out = live_out([*successors, []], uses, kills)
        self.arguments |= uses[0] | (self.live_out[0] & ~kills[0])

    def lives(self, held: int, caller: Call | None, *, is_kernel: bool) -> Lives:
        flow, instructions = self._body.flow, self._body.function.instructions
        given = self._given_a_value(0 if is_kernel else self.arguments)
        count = len(self._effects)
        result = Lives(self._effects, [0] * count, [0] * count, [held] * count, caller)
        for number in flow.reachable:
            block = flow.blocks[number]
            lives = self._walk_back(block, self.live_out[number])
            result.before[block.start : block.stop] = lives[:0:-1]
            result.after[block.start : block.stop] = lives[-2::-1]
            has_value, is_call = given[number], instructions[block.start].opcode == "CALL"
            for index in block:
                reads, writes = self._effects[index]
                before, after = result.before[index], result.after[index]
                if is_call:
                    writes &= after
                has_value |= writes
                result.in_use[index] = held | ((before | after) & has_value) | reads | writes
        return result

    def _given_a_value(self, at_entry: int) -> list[int]:
        """For each block, the registers that some path to it has written."""
        flow = self._body.flow
        given = [at_entry] * len(flow.blocks)
        changed = True
        while changed:
            changed = False
            for number in flow.reachable:
                leaving = given[number] | self._writes[number]
                for target in flow.successors[number]:
                    if leaving & ~given[target]:
                        given[target] |= leaving
                        changed |= target <= number
        return given

    def _summarise(self, number: int) -> tuple[int, int]:
        """What the block reads before writing it, and what it is sure to overwrite."""
        block, written = self._body.flow.blocks[number], self._writes[number]
        uses = self._walk_back(block, 0)[-1]
        if not any(self._guards[index] and self._effects[index].writes for index in block):
            return uses, written & ~uses
        return uses, written & ~self._walk_back(block, written)[-1]

    def _walk_back(self, block: range, at_end: int) -> list[int]:
        """What is live after the block, then before each instruction from the last to the first."""
        always = at_end
        only_if: dict[str, int] = {}
        lives = [always]
        for index in reversed(block):
            reads, writes = self._effects[index]
            guard = self._guards[index]
            if guard is None and not only_if:
                always = (always & ~writes) | reads
                lives.append(always)
                continue
            if only_if and writes & PREDICATES:
                for stale in [g for g in only_if if register(g.lstrip("!")) & writes]:
                    always |= only_if.pop(stale)
            if guard is None:
                always = (always & ~writes) | reads
                only_if = {g: rest for g, live in only_if.items() if (rest := live & ~writes)}
            else:
                predicate = register(guard.lstrip("!"))
                opposite = guard[1:] if guard[0] == "!" else f"!{guard}"
                only_if[opposite] = only_if.get(opposite, 0) | (always & writes)
                only_if[guard] = (only_if.get(guard, 0) & ~writes) | reads
                always = (always & ~writes) | predicate
            lives.append(reduce(or_, only_if.values(), always))
        return lives

    def _written(self, block: range) -> int:
        return reduce(or_, [each.writes for each in self._effects[block.start : block.stop]])


def _clobbers(call: Call, solvers: dict[str, _Solver]) -> int:
    return solvers[call.callee].clobbers if call.callee else _STANDARD_CLOBBERS


def _settle_clobbers(program: Program, solvers: dict[str, _Solver]) -> None:
    changed = True
    while changed:
        changed = False
        for call in program.calls:
            changed |= solvers[call.caller].absorb_clobbers(_clobbers(call, solvers))


def _settle_calls(program: Program, solvers: dict[str, _Solver]) -> None:
    """Arguments flow up to callers and results down to callees; both only ever grow."""
    changed = True
    while changed:
        for symbol in reversed(program.order):
            solver = solvers[symbol]
            for call in program.calls_in[symbol]:
                known = solvers[call.callee] if call.callee else None
                arguments = known.arguments if known else solver.standard_arguments(call.block)
                solver.describe_call(call.block, arguments, _clobbers(call, solvers))
            solver.solve()
        changed = False
        for symbol, solver in solvers.items():
            for call in program.callers(symbol):
                wanted = solvers[call.caller].live_out[call.block] & solver.clobbers
                changed |= bool(wanted & ~solver.results)
                solver.results |= wanted
