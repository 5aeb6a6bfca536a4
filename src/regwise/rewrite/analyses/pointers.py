"""Which pointer argument each access to memory derives from."""

from collections import defaultdict
from collections.abc import Collection
from enum import Enum
from typing import TypeAlias

from regwise.ptx.arguments import ArgumentReads, Slot
from regwise.ptx.effects import Effect, accesses, effects
from regwise.ptx.linear import integer_bits
from regwise.ptx.syntax import Address, Function, Instruction, Operand, Register, Symbol, leaves

_OTHER_SPACES = ("shared", "local", "param", "const")
_PLAIN = frozenset({"global", "weak", "v2", "v4", "v8", "ca", "cg", "cs"})


class Other(Enum):
    NUMBER = "no pointer that is known: an offset, or a pointer from memory"
    MIXED = "made of several pointers"
    PRIVATE = "an address in local or shared memory"
    VARIABLE = "the address of a variable of the module"


Origin: TypeAlias = Slot | Other
_NUMBER: frozenset[Origin] = frozenset({Other.NUMBER})


class Pointers:
    """`pointers` are the slots that are known to hold one. The order of instructions is ignored."""

    def __init__(self, kernel: Function, pointers: Collection[Slot]) -> None:
        self._pointers = pointers
        self._arguments = ArgumentReads(kernel)
        self._origins: dict[Operand, frozenset[Origin]] = defaultdict(frozenset)
        readers: dict[Register, list[Instruction]] = defaultdict(list)
        pending = [
            i for i in reversed(kernel.instructions) if any(map(_is_wide, accesses(i).writes))
        ]
        for instruction in pending:
            for register in accesses(instruction).reads:
                readers[register].append(instruction)
        while pending:
            instruction = pending.pop()
            for register in filter(_is_wide, accesses(instruction).writes):
                origins = self._result(instruction, register)
                if not origins <= self._origins[register]:
                    self._origins[register] |= origins
                    pending += readers[register]

    def of(self, access: Instruction) -> frozenset[Origin]:
        """Each is what its address derives from on some path."""
        addresses = [operand for operand in access.operands if isinstance(operand, Address)]
        is_simple = access.opcode in ("ld", "st", "atom", "red") and len(addresses) == 1
        return (self._operand(addresses[0].base) or _NUMBER) if is_simple else _NUMBER

    def _operand(self, operand: Operand) -> frozenset[Origin]:
        if any(isinstance(leaf, Symbol) for leaf in leaves((operand,))):
            return frozenset({Other.VARIABLE})
        return self._origins[operand] if _is_wide(operand) else _NUMBER

    def _result(self, instruction: Instruction, register: Register) -> frozenset[Origin]:
        if slot := self._arguments.of(instruction).get(register):
            return frozenset({slot}) if slot in self._pointers else _NUMBER
        sources = list(map(self._operand, instruction.operands[1:]))
        match instruction.opcode, sources:
            case "cvta", _ if _is_elsewhere(instruction):
                return frozenset({Other.PRIVATE})
            case "cvta" | "mov", [only] if instruction.operands[0] == register:
                return only
            case "selp", [one, other, _]:
                return one | other
            case ("add" | "and" | "or", [one, other]) | ("mad", [_, one, other]):
                return frozenset(_sum(a, b) for a in one for b in other)
            case "sub", [one, other]:
                return frozenset(
                    a if b == Other.NUMBER else Other.MIXED for a in one for b in other
                )
        # A loaded value does not derive from its address.
        is_mixed = not effects(instruction) and any(each - _NUMBER for each in sources)
        return frozenset({Other.MIXED}) if is_mixed else _NUMBER


def is_plain_load(instruction: Instruction) -> bool:
    """Of global memory, with nothing said about it that `.nc` would contradict."""
    *manner, _ = instruction.modifiers or ("",)
    return instruction.opcode == "ld" and "global" in manner and _PLAIN.issuperset(manner)


def may_write_global(instruction: Instruction) -> bool:
    """By an address of its own: a barrier, a fence and a call are not counted."""
    if instruction.opcode in ("bar", "barrier", "fence", "membar", "call"):
        return False
    if instruction.opcode == "ld" or Effect.WRITES_MEMORY not in effects(instruction):
        return False
    # A copy names its destination's space first.
    spaces = (m for m in instruction.modifiers if m == "global" or m.startswith(_OTHER_SPACES))
    is_wait = instruction.opcode in ("cp", "wgmma") and not any(
        isinstance(operand, Address) for operand in instruction.operands
    )
    return not is_wait and next(spaces, "global") == "global"


def _is_elsewhere(instruction: Instruction) -> bool:
    return any(modifier.startswith(_OTHER_SPACES) for modifier in instruction.modifiers)


def _is_wide(operand: Operand) -> bool:
    return isinstance(operand, Register) and integer_bits(operand) == 64


def _sum(one: Origin, other: Origin) -> Origin:
    return other if one == Other.NUMBER else one if other == Other.NUMBER else Other.MIXED
