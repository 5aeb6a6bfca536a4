"""How many virtual registers a function has."""

from collections import Counter

from msgspec import Struct

from regwise.ptx.effects import accesses
from regwise.ptx.syntax import Function, Variable


class VirtualRegisters(Struct, frozen=True):
    """Counts by type, predicates included."""

    declared: dict[str, int]
    """What the `.reg` lines add up to. nvcc declares many that it then optimises away."""
    used: dict[str, int]
    """Those that an instruction names. An excerpt may use some that it never declares."""

    @property
    def total(self) -> int:
        """The figure that a reader of the PTX arrives at: declared, or else used."""
        return sum((Counter(self.declared) | Counter(self.used)).values())


def virtual_registers(function: Function) -> VirtualRegisters:
    declared: Counter[str] = Counter()
    for statement in (*function.returns, *function.params, *function.statements):
        if isinstance(statement, Variable) and statement.space == "reg":
            declared[statement.type] += 1 if statement.count is None else statement.count
    used = dict.fromkeys(
        register
        for reads, writes, _ in map(accesses, function.instructions)
        for register in writes + reads
    )
    return VirtualRegisters(dict(declared), dict(Counter(register.type for register in used)))
