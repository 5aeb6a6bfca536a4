"""PTX as immutable values.

Keywords are held without their dot: `global`, `f32`, `maxntid`. Constant expressions are folded.

A body is flat. Its `{ }` scopes are `Brace` statements, and every name carries the number of the
scope that declared it: 0 for the function's own, None for the module's. Two operands are thus
equal only if they mean the same thing, however inline assembly shadows names, and an analysis
need not follow scopes at all.

`line` is always a line of the PTX text, counted from 1; a `Location` is a place in the source.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cached_property
from typing import Generic, Literal, TypeAlias, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from regwise.model.errors import RegwiseError

Item = TypeVar("Item")


class Block(Generic[Item]):
    """What stands between a pair of braces, parsed when first used.

    Syntax errors inside it are raised then. A block is equal only to itself.
    """

    def __init__(self, items: Iterable[Item] | Callable[[], Iterable[Item]]) -> None:
        self._items = items if callable(items) else tuple(items)

    @property
    def items(self) -> tuple[Item, ...]:
        items = self._items
        if callable(items):
            items = self._items = tuple(items())
        return items

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items)


class Node(Struct, frozen=True, gc=False):
    """Nodes form trees, so the cycle collector need not visit the millions in a large module."""


# Operands


class Register(Node, frozen=True):
    name: str
    type: str  # `b32`, `pred`, `v4.f32`
    scope: int = 0


class Special(Node, frozen=True):
    """A predefined register, such as `%tid.x`."""

    name: str


class Symbol(Node, frozen=True):
    """A variable, parameter, function or label."""

    name: str
    scope: int | None = None


class Sink(Node, frozen=True):
    """`_`: a result that is thrown away."""


class Integer(Node, frozen=True):
    value: int
    unsigned: bool = False


class Float(Node, frozen=True):
    """Held as bits, so that NaNs and signed zeros survive. A decimal literal is a double."""

    bits: int
    width: Literal[32, 64]

    @property
    def value(self) -> float:
        layout = ">f" if self.width == 32 else ">d"
        return float(struct.unpack(layout, self.bits.to_bytes(self.width // 8))[0])


class Part(Node, frozen=True):
    """An element of a vector register, `%v.x`, or bytes of a scalar one, `%r1.b0`."""

    base: Operand
    selector: str


class Negated(Node, frozen=True):
    """`!%p1`, or the `-%r1` of video instructions."""

    base: Operand
    operator: Literal["!", "-"] = "!"


class Offset(Node, frozen=True):
    """`table+16`, outside brackets."""

    base: Operand
    offset: int


class GenericAddress(Node, frozen=True):
    """`generic(table)`, in an initialiser."""

    base: Operand


class Masked(Node, frozen=True):
    """`0xFF00(table)`: one byte of an address, in an initialiser."""

    base: Operand
    mask: int


class Field(Node, frozen=True):
    """`filter_mode = nearest`, in the initialiser of a texture or sampler."""

    base: Operand
    name: str


class Address(Node, frozen=True):
    """`[base+offset]`, or `[handle, coordinates]` for a texture, surface or tensor."""

    base: Operand
    offset: int = 0
    coordinates: tuple[Operand, ...] = ()
    unified: bool = False
    shows_offset: bool = False  # without optimisation, ptxas spends an add on `+0`


class Indexed(Node, frozen=True):
    """`table[%r1+2]`, counted in elements."""

    base: Operand
    element: Operand


class Pair(Node, frozen=True):
    """`%r1|%p1`: two results."""

    first: Operand
    second: Operand


class Difference(Node, frozen=True):
    """`end-begin`, between labels in debug data."""

    first: Operand
    second: Operand


class Vector(Node, frozen=True):
    """`{%f1, %f2}`."""

    elements: tuple[Operand, ...]


class Arguments(Node, frozen=True):
    """`(param0, param1)`: what a call passes, or what it gets back."""

    elements: tuple[Operand, ...]


Operand: TypeAlias = (
    Register | Special | Symbol | Sink | Integer | Float
    | Part | Negated | Offset | GenericAddress | Masked | Field
    | Address | Indexed | Pair | Difference | Vector | Arguments
)  # fmt: skip


def leaves(operands: Iterable[Operand]) -> Iterator[Operand]:
    """The names and constants in these operands, left to right."""
    for operand in operands:
        match operand:
            case Register() | Integer() | Symbol() | Float() | Special() | Sink():
                yield operand
            case Address():
                yield from leaves((operand.base, *operand.coordinates))
            case Vector() | Arguments():
                yield from leaves(operand.elements)
            case Pair() | Difference():
                yield from leaves((operand.first, operand.second))
            case Indexed():
                yield from leaves((operand.base, operand.element))
            case _:
                yield from leaves((operand.base,))


# Statements


class Location(Node, frozen=True):
    """A `.loc`. Inlined code names its function, by a label in `.debug_str`, and its call site."""

    file: int
    line: int
    column: int
    function: Operand | None = None
    inlined_at: Location | None = None


class Instruction(Node, frozen=True):
    opcode: str
    modifiers: tuple[str, ...] = ()
    operands: tuple[Operand, ...] = ()
    guard: Operand | None = None
    location: Location | None = None  # the `.loc` in force, which is also a statement
    line: int = 0


class Label(Node, frozen=True):
    symbol: Symbol
    line: int = 0


class Brace(Enum):
    OPEN = "{"
    CLOSE = "}"


class Directive(Node, frozen=True):
    """`.maxntid 256, 1, 1`, `.noreturn`, `.pragma "nounroll"`. Strings keep their quotes."""

    name: str
    arguments: tuple[int | str, ...] = ()


class Pointee(Node, frozen=True):
    """What `.ptr` promises about a kernel's parameter."""

    space: str | None
    align: int | None


class Variable(Node, frozen=True):
    """One declared name, in any state space: `reg` and `param` too."""

    space: str
    type: str
    name: str
    scope: int | None = None
    count: int | None = None  # `%r<count>`
    dimensions: tuple[int | None, ...] = ()
    align: int | None = None
    linkage: str | None = None
    attributes: tuple[str, ...] = ()  # `managed`, `unified(1,2)`
    pointee: Pointee | None = None
    initializer: Operand | Block[Operand] | None = None
    line: int = 0


class Prototype(Node, frozen=True):
    """`.callprototype`: the signature of an indirect call."""

    symbol: Symbol
    returns: tuple[Variable, ...]
    params: tuple[Variable, ...]
    directives: tuple[Directive, ...] = ()
    line: int = 0


class Targets(Node, frozen=True):
    """Where an indirect branch or call may go."""

    symbol: Symbol
    kind: str  # `branchtargets` or `calltargets`
    targets: tuple[Symbol, ...]
    line: int = 0


class Data(Node, frozen=True):
    """`.b8 1, 2`, in a section."""

    type: str
    values: tuple[Operand, ...]


class SourceFile(Node, frozen=True):
    """A `.file`. The path is as written between the quotes, escapes and all."""

    number: int
    path: str
    stamp: tuple[int, ...] = ()  # time and size


class Function(Node, frozen=True):
    """A kernel or a device function; with no body, a declaration of one."""

    kind: str  # `entry` or `func`
    name: str
    params: tuple[Variable, ...] = ()
    returns: tuple[Variable, ...] = ()
    directives: tuple[Directive, ...] = ()
    body: Block[Statement] | None = None
    linkage: str | None = None
    attributes: tuple[str, ...] = ()
    line: int = 0

    @property
    def is_kernel(self) -> bool:
        return self.kind == "entry"

    @property
    def statements(self) -> tuple[Statement, ...]:
        return self.body.items if self.body else ()

    @property
    def instructions(self) -> list[Instruction]:
        return [statement for statement in self.statements if isinstance(statement, Instruction)]

    @property
    def location(self) -> Location | None:
        """Its first line record, which nvcc gives to its heading."""
        return next((s for s in self.statements if isinstance(s, Location)), None)

    def directive(self, name: str) -> tuple[int, ...] | None:
        """The numbers after a header directive such as `maxntid`; None if it is absent."""
        for directive in reversed(self.directives):
            if directive.name == name:
                return tuple(value for value in directive.arguments if isinstance(value, int))
        return None

    def with_directive(self, name: str, arguments: Iterable[int] | None) -> Function:
        """A copy with this header directive set, or removed if `arguments` is None."""
        kept = tuple(directive for directive in self.directives if directive.name != name)
        added = () if arguments is None else (Directive(name, tuple(arguments)),)
        return replace(self, directives=kept + added)

    def with_statements(self, statements: Iterable[Statement]) -> Function:
        return replace(self, body=Block(statements))

    def with_pragma(self, text: str) -> Function:
        """A copy whose body starts with `.pragma "text";`."""
        return self.with_statements((Directive("pragma", (f'"{text}"',)), *self.statements))


Statement: TypeAlias = (
    Instruction | Label | Location | Variable | Brace | Directive
    | Prototype | Targets | Data | SourceFile | Function
)  # fmt: skip


# Modules


class Alias(Node, frozen=True):
    name: str
    target: str


class Section(Node, frozen=True):
    name: str  # with its dot, as data refers to it: `.debug_info`
    contents: Block[Statement]


Declaration: TypeAlias = Function | Variable | Alias
ModuleItem: TypeAlias = Declaration | Section | SourceFile | Directive


class Module(Node, frozen=True, dict=True, gc=True):
    """A PTX file. A pasted fragment has no version, and may have no target.

    Its lists and tables are made once, since each of its kernels asks for them. Do not change them.
    """

    version: tuple[int, int] | None
    target: tuple[str, ...]  # `sm_90a`, `debug`, ...
    address_size: int | None
    items: tuple[ModuleItem, ...]

    @property
    def arch(self) -> str | None:
        names = (name for name in self.target if name.startswith(("sm_", "compute_")))
        return next((name.replace("compute_", "sm_") for name in names), None)

    @cached_property
    def declarations(self) -> dict[str, list[Declaration]]:
        """By name. A function may be declared before it is defined."""
        found: dict[str, list[Declaration]] = {}
        for item in self.items:
            if isinstance(item, Declaration):
                found.setdefault(item.name, []).append(item)
        return found

    @cached_property
    def definitions(self) -> dict[str, Function]:
        """`functions`, by name."""
        return {function.name: function for function in self.functions}

    @cached_property
    def functions(self) -> list[Function]:
        """Those that have a body, kernels included."""
        return [item for item in self.items if isinstance(item, Function) and item.body]

    @cached_property
    def kernels(self) -> list[Function]:
        return [function for function in self.functions if function.is_kernel]

    @cached_property
    def variables(self) -> list[Variable]:
        return [item for item in self.items if isinstance(item, Variable)]

    @cached_property
    def files(self) -> dict[int, str]:
        """Source paths, by the number that a `Location` gives."""
        return {item.number: item.path for item in self.items if isinstance(item, SourceFile)}

    @cached_property
    def paths(self) -> dict[int, str]:
        """`files`, with the escapes undone that compilers write for bytes outside ASCII."""
        return {
            number: os.fsdecode(
                path.encode().decode("unicode_escape", "replace").encode("latin-1", "replace")
            )
            for number, path in self.files.items()
        }

    def function(self, name: str) -> Function:
        if name in self.definitions:
            return self.definitions[name]
        kernels = [kernel.name for kernel in self.kernels]
        shown = ", ".join(kernels[:8]) + (", ..." if len(kernels) > 8 else "")
        raise RegwiseError(
            f"the PTX defines no function named {name}",
            help=f"its kernels are: {shown}" if kernels else "it has no kernels",
        )

    def with_function(self, function: Function) -> Module:
        """A copy in which `function` replaces the definition of the same name."""
        old = self.function(function.name)
        return replace(self, items=tuple(function if item is old else item for item in self.items))
