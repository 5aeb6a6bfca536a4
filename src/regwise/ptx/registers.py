"""How many virtual registers a function has."""

from collections import Counter
from weakref import WeakKeyDictionary

from msgspec import Struct

from regwise.ptx.effects import Accesses, accesses
from regwise.ptx.syntax import Block, Function, Statement, Variable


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


_known: WeakKeyDictionary[Block[Statement], list[Accesses]] = WeakKeyDictionary()


def accesses_in(function: Function) -> list[Accesses]:
    """Those of each of its `instructions`, worked out once for all who ask."""
    if function.body is None:
        return []
    if function.body not in _known:
        _known[function.body] = list(map(accesses, function.instructions))
    return _known[function.body]


def virtual_registers(function: Function) -> VirtualRegisters:
    declared: Counter[str] = Counter()
    for statement in (*function.returns, *function.params, *function.statements):
        if isinstance(statement, Variable) and statement.space == "reg":
            declared[statement.type] += 1 if statement.count is None else statement.count
    used = dict.fromkeys(
        register for reads, writes, _ in accesses_in(function) for register in writes + reads
    )
    return VirtualRegisters(dict(declared), dict(Counter(register.type for register in used)))
