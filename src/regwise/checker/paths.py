"""The paths through a function, an instruction at a time."""

from collections.abc import Sequence

from regwise.checker.claim import UnprovenError
from regwise.ptx.effects import Accesses, accesses, reads_carry
from regwise.ptx.syntax import Function, Instruction, Label, Operand, Register, Targets

ENDS = ("ret", "exit", "trap")
CARRY = Register("the carry flag", "pred")


def accesses_with_carry(instruction: Instruction) -> Accesses:
    reads, writes, kills = accesses(instruction)
    if reads_carry(instruction):
        reads += (CARRY,)
    if "cc" in instruction.modifiers:
        return Accesses(reads, (*writes, CARRY), kills and (*kills, CARRY))
    return Accesses(reads, writes, kills)


class Paths:
    """A function's instructions, and which may follow which. One past the last is its end."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.code: list[Instruction] = []
        labels: dict[Operand, int] = {}
        tables: dict[Operand, Sequence[Operand]] = {}
        for statement in function.statements:
            if isinstance(statement, Instruction):
                self.code.append(statement)
            elif isinstance(statement, Label):
                labels[statement.symbol] = len(self.code)
            elif isinstance(statement, Targets):
                tables[statement.symbol] = statement.targets
        self.end = len(self.code)
        self.next: list[list[int]] = []
        """Where a branch leads, then where it does not."""
        for place, instruction in enumerate(self.code):
            if instruction.opcode in ("bra", "brx"):
                last = instruction.operands[-1]
                if not labels.keys() >= set(targets := tables.get(last, (last,))):
                    raise UnprovenError(f"{function.name} branches to a label that it lacks")
                taken = [labels[target] for target in targets]
            else:
                taken = [self.end] * (instruction.opcode in ENDS)
            self.next.append(taken + [place + 1] * (not taken or instruction.guard is not None))
        self.next.append([])
        self.previous: list[list[int]] = [[] for _ in self.next]
        for place, targets_of_place in enumerate(self.next):
            for target in targets_of_place:
                self.previous[target].append(place)

    def reach(self, starts: Sequence[int], *, backward: bool = False, avoid: int = -1) -> set[int]:
        edges = self.previous if backward else self.next
        seen = {start for start in starts if start != avoid}
        pending = list(seen)
        while pending:
            for target in edges[pending.pop()]:
                if target not in seen and target != avoid:
                    seen.add(target)
                    pending.append(target)
        return seen - {self.end}

    def certainly(self, start: int, gains: dict[int, int], losses: dict[int, int]) -> list[int]:
        """Before each instruction, the facts (bits) that hold on every path to it."""
        facts = [start, *[-1] * self.end]
        pending, seen = [0], {0}
        while pending:
            place = pending.pop()
            after = facts[place] & ~losses.get(place, 0) | gains.get(place, 0)
            for target in self.next[place]:
                if target not in seen or facts[target] & ~after:
                    facts[target] &= after
                    seen.add(target)
                    pending.append(target)
        return facts
