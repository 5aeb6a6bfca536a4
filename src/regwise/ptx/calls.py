"""What a kernel calls and refers to, and a module that holds no more than that."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from regwise.ptx.syntax import (
    Alias,
    Arguments,
    Block,
    Declaration,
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


class References(NamedTuple):
    """The module-level names in a declaration, each in order of first use."""

    named: tuple[str, ...] = ()
    called: tuple[str, ...] = ()  # directly, or through a `.calltargets` list
    as_values: tuple[str, ...] = ()  # anywhere but as the target of a direct call
    calls_indirectly: bool = False


class CallGraph:
    """Parses only the bodies it is asked about, until it meets a call through a pointer."""

    def __init__(self, module: Module) -> None:
        self.declarations = module.declarations

    def callees(self, name: str) -> list[str]:
        """What a function may call. Through a pointer, that is any whose address is taken."""
        found: list[str] = []
        for references in map(_references, self.declarations.get(name, ())):
            found += references.called
            found += self.address_taken if references.calls_indirectly else ()
        return list(dict.fromkeys(found))

    def needed_by(self, *names: str) -> list[str]:
        """These, then every function and variable they can reach, in order of first use."""
        order, seen = list(dict.fromkeys(names)), set(names)
        for user in order:
            named = [n for item in self.declarations.get(user, ()) for n in _references(item).named]
            for used in (*named, *self.callees(user)):
                if used not in seen and used in self.declarations:
                    seen.add(used)
                    order.append(used)
        return order

    def functions_as_values(self, name: str) -> list[str]:
        """The device functions whose address a body or an initialiser takes."""
        values = (n for item in self.declarations[name] for n in _references(item).as_values)
        return [value for value in values if self._is_device_function(value)]

    def uses_function_pointers(self, name: str) -> bool:
        calls = any(_references(item).calls_indirectly for item in self.declarations[name])
        return calls or bool(self.functions_as_values(name))

    @cached_property
    def address_taken(self) -> list[str]:
        return list(
            dict.fromkeys(f for n in self.declarations for f in self.functions_as_values(n))
        )

    def _is_device_function(self, name: str) -> bool:
        declarations = self.declarations.get(name, ())
        return any(isinstance(item, Function) and not item.is_kernel for item in declarations)


def extract(module: Module, kernel_name: str) -> Module:
    """The least of a module that gives a kernel the machine code it has in the whole.

    That is the kernel with the functions and variables it needs; only the offsets of constants
    move. Source lines are kept, and DWARF is not. The result may hold other kernels too:

    - those that this one launches;
    - if it uses function pointers, those that take a function's address, and at least one other.
      ptxas numbers such functions across the module, and only if it has several kernels;
    - all of them in a debug build, whose machine code depends on the DWARF that describes them.
    """
    module.function(kernel_name)
    if "debug" in module.target:
        return module
    graph = CallGraph(module)
    needed = set(graph.needed_by(kernel_name))
    if any(map(graph.uses_function_pointers, needed)):
        takers = [name for name in graph.declarations if graph.functions_as_values(name)]
        others = [kernel for kernel in module.kernels if kernel.name != kernel_name]
        if others:
            takers.append(min(others, key=lambda kernel: len(kernel.statements)).name)
        needed.update(graph.needed_by(*takers))
    if needed.issuperset(graph.declarations):
        return module
    return replace(module, items=tuple(item for item in module.items if _is_kept(item, needed)))


def call_target(call: Instruction) -> Operand | None:
    """The function that a `call` names, or the register that holds its address."""
    return next((operand for operand in call.operands if not isinstance(operand, Arguments)), None)


def _is_kept(item: ModuleItem, needed: set[str]) -> bool:
    if isinstance(item, Section):
        return item.name == ".debug_str"  # `.loc` names inlined functions there
    return not isinstance(item, Declaration) or item.name in needed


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
