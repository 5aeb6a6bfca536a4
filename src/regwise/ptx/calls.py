"""What a kernel calls and refers to, and a module that holds no more than that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from regwise.ptx.syntax import (
    Alias,
    Arguments,
    Block,
    Function,
    Instruction,
    Module,
    ModuleItem,
    Operand,
    Section,
    Statement,
    Symbol,
    Targets,
    Variable,
    leaves,
)

Declaration = Function | Variable | Alias


class References(NamedTuple):
    """The module-level names in a declaration, each in order of first use."""

    named: tuple[str, ...] = ()
    called: tuple[str, ...] = ()  # directly, or through a `.calltargets` list
    as_values: tuple[str, ...] = ()  # anywhere but as the target of a direct call
    calls_indirectly: bool = False


class CallGraph:
    """Parses only the bodies it is asked about, until it meets a call through a pointer."""

    def __init__(self, module: Module) -> None:
        self.declarations: dict[str, list[Declaration]] = defaultdict(list)
        for item in module.items:
            if isinstance(item, Declaration):
                self.declarations[item.name].append(item)

    def callees(self, name: str) -> list[str]:
        """What a function may call. Through a pointer, that is any whose address is taken."""
        found: list[str] = []
        for references in map(_references, self.declarations.get(name, ())):
            found += references.called
            found += self.address_taken if references.calls_indirectly else ()
        return list(dict.fromkeys(found))

    def needed_by(self, name: str) -> list[str]:
        """`name`, then every function and variable it can reach, in order of first use."""
        order, seen = [name], {name}
        for user in order:
            named = [n for item in self.declarations[user] for n in _references(item).named]
            for used in (*named, *self.callees(user)):
                if used not in seen and used in self.declarations:
                    seen.add(used)
                    order.append(used)
        return order

    @cached_property
    def address_taken(self) -> list[str]:
        """Device functions that some body or initialiser uses as a value."""
        everything = [item for items in self.declarations.values() for item in items]
        values = {name for item in everything for name in _references(item).as_values}
        functions = (f.name for f in everything if isinstance(f, Function) and not f.is_kernel)
        return [name for name in dict.fromkeys(functions) if name in values]


def extract(module: Module, kernel_name: str) -> Module:
    """A module with one kernel, and the functions and variables that it needs.

    It assembles to the kernel's machine code in the whole module, except for the offsets of
    constants. Source lines are kept. DWARF is kept only if all that it describes is.
    """
    module.function(kernel_name)
    graph = CallGraph(module)
    needed = set(graph.needed_by(kernel_name))
    items = [
        item for item in module.items if not isinstance(item, Declaration) or item.name in needed
    ]
    if len(items) < len(module.items):
        items = [_without_dwarf(item) if isinstance(item, Section) else item for item in items]
    return replace(module, items=tuple(items))


def call_target(call: Instruction) -> Operand | None:
    """The function that a `call` names, or the register that holds its address."""
    return next((operand for operand in call.operands if not isinstance(operand, Arguments)), None)


def _without_dwarf(section: Section) -> ModuleItem:
    """`.loc` needs the names in `.debug_str`, and `.target debug` needs the others to exist."""
    return section if section.name == ".debug_str" else Section(section.name, Block(()))


_known_references: WeakKeyDictionary[Block[Statement], References] = WeakKeyDictionary()


def _references(item: Declaration) -> References:
    if isinstance(item, Alias):
        return References(named=(item.target,), called=(item.target,))
    if isinstance(item, Variable):
        names = tuple(_module_names(_initial_values(item)))
        return References(named=names, as_values=names)
    if item.body is None:
        return References()
    if item.body not in _known_references:
        _known_references[item.body] = _scan(item.body)
    return _known_references[item.body]


def _scan(body: Block[Statement]) -> References:
    named: list[str] = []
    called: list[str] = []
    as_values: list[str] = []
    calls_indirectly = False
    for statement in body:
        names = list(_module_names(_operands(statement)))
        named += names
        if isinstance(statement, Instruction) and statement.opcode == "call":
            target = call_target(statement)
            if isinstance(target, Symbol) and target.name in names:
                called.append(target.name)
                names.remove(target.name)
            else:
                calls_indirectly = True
        elif isinstance(statement, Targets):
            called += names
        as_values += names
    return References(_unique(named), _unique(called), _unique(as_values), calls_indirectly)


def _operands(statement: Statement) -> Iterable[Operand]:
    match statement:
        case Instruction():
            return statement.operands
        case Targets():
            return statement.targets
        case Variable():
            return _initial_values(statement)
    return ()


def _initial_values(variable: Variable) -> Iterable[Operand]:
    value = variable.initializer
    return value if isinstance(value, Block) else [value] if value else []


def _module_names(operands: Iterable[Operand]) -> Iterator[str]:
    for leaf in leaves(operands):
        if isinstance(leaf, Symbol) and leaf.scope is None:
            yield leaf.name


def _unique(names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
