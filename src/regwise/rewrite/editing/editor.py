"""Editing a function by the places of its instructions, with new registers and labels."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from regwise.ptx.syntax import (
    Address,
    Arguments,
    Function,
    Indexed,
    Instruction,
    Integer,
    Label,
    Negated,
    Offset,
    Operand,
    Pair,
    Part,
    Register,
    Statement,
    Symbol,
    Variable,
    Vector,
)

_COPY = re.compile(r"\$rw(\d+)$")


class Editor:
    """Edits are collected, so places always mean the function as it was given."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._declared: list[Statement] = []
        self._entry: list[Statement] = []
        self._before: dict[int, list[Statement]] = defaultdict(list)
        self._after: dict[int, list[Statement]] = defaultdict(list)
        self._instead: dict[int, tuple[Statement, ...]] = {}
        names = (
            statement.name if isinstance(statement, Variable) else statement.symbol.name
            for statement in function.statements
            if isinstance(statement, Variable | Label)
        )
        self._count = max((int(m[1]) for name in names if (m := _COPY.search(name))), default=0)

    def register(self, type: str, stem: str = "%t") -> Register:
        name = self._name(stem)
        self._declared.append(Variable("reg", type, name, scope=0))
        return Register(name, type)

    def declare(self, variable: Variable) -> None:
        self._declared.append(variable)

    def copy_of(self, register: Register) -> Register:
        """A new register, from which `origin` gives the old one's name."""
        return self.register(register.type, origin(register))

    def label(self) -> Label:
        return Label(Symbol(self._name("$L"), 0))

    def at_entry(self, *statements: Statement) -> None:
        """Run once, before all else, even if the function starts with a loop."""
        self._entry += statements

    def before(self, place: int, *statements: Statement) -> None:
        """After any label of the instruction, so on every path to it."""
        self._before[place] += statements

    def after(self, place: int, *statements: Statement) -> None:
        """Before any label of the next instruction, so only on the path that falls through."""
        self._after[place] += statements

    def replace(self, place: int, *statements: Statement) -> None:
        self._instead[place] = statements

    def finish(self) -> Function:
        statements = self.function.statements
        heading = next(
            (n for n, s in enumerate(statements) if not isinstance(s, Variable)), len(statements)
        )
        body = [*statements[:heading], *self._declared, *self._entry]
        place = 0
        for statement in statements[heading:]:
            if isinstance(statement, Instruction):
                body += self._before.get(place, ())
                body += self._instead.get(place, (statement,))
                body += self._after.get(place, ())
                place += 1
            else:
                body.append(statement)
        return self.function.with_statements(body)

    def _name(self, stem: str) -> str:
        self._count += 1
        return f"{stem}$rw{self._count}"


def origin(register: Register) -> str:
    """The name, in the compiler's PTX, of the register that this one is or copies."""
    return _COPY.sub("", register.name)


def make(name: str, *operands: Operand | int, guard: Operand | None = None) -> Instruction:
    """`make("add.s32", total, total, 1)`."""
    opcode, *modifiers = name.split(".")
    values = tuple(Integer(o) if isinstance(o, int) else o for o in operands)
    return Instruction(opcode, tuple(modifiers), values, guard)


def renamed(
    operands: Iterable[Operand], rename: Callable[[Register], Operand]
) -> tuple[Operand, ...]:
    return tuple(_renamed(operand, rename) for operand in operands)


def _renamed(operand: Operand, rename: Callable[[Register], Operand]) -> Operand:
    match operand:
        case Register():
            return rename(operand)
        case Address():
            coordinates = renamed(operand.coordinates, rename)
            return replace(operand, base=_renamed(operand.base, rename), coordinates=coordinates)
        case Vector() | Arguments():
            return replace(operand, elements=renamed(operand.elements, rename))
        case Pair():
            return Pair(_renamed(operand.first, rename), _renamed(operand.second, rename))
        case Indexed():
            return Indexed(_renamed(operand.base, rename), _renamed(operand.element, rename))
        case Part() | Negated() | Offset():
            return replace(operand, base=_renamed(operand.base, rename))
    return operand
