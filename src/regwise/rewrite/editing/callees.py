"""Rewriting the functions that a kernel calls, on copies that no other kernel sees."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter

from msgspec.structs import replace

from regwise.ptx.calls import CallGraph, call_target
from regwise.ptx.fingerprint import stable_name
from regwise.ptx.syntax import (
    Function,
    Instruction,
    Module,
    ModuleItem,
    Statement,
    Symbol,
    Variable,
)
from regwise.rewrite.subject import Subject

_COPY = "$copy$"


def rewritable_functions(subject: Subject) -> list[Function]:
    """The kernel and the callees that a pass may change, each before those that it calls.

    A thread is in each of them at most once at a time. Left out, with all that only they call, are
    functions that may recurse, are called through a pointer, or own a variable that a copy would
    not share.
    """
    defined = {f.name: f for f in subject.module.functions if not f.is_kernel}
    graph = CallGraph(subject.module)
    callers: dict[str, list[str]] = {subject.name: []}
    found = [subject.kernel]
    for function in found:
        for name in dict.fromkeys(map(callee_of, function.instructions)):
            if name and name not in callers and name in defined:
                may_recurse = name in graph.needed_by(*graph.callees(name))
                if not may_recurse and not _owns_a_variable(defined[name]):
                    callers[name] = []
                    found.append(defined[name])
            if name in callers:
                callers[name].append(function.name)
    by_name = {function.name: function for function in found}
    return [by_name[name] for name in TopologicalSorter(callers).static_order()]


def with_rewritten(
    subject: Subject, changed: Mapping[str, Function], variables: Sequence[Variable] = ()
) -> Module:
    """The module with `changed` in use: callees are copied, and so are those that call them."""
    new_names: dict[str, str] = {}
    finished: dict[str, Function] = {}
    for old in reversed(rewritable_functions(subject)):
        function = changed.get(old.name, old)
        if any(callee_of(instruction) in new_names for instruction in function.instructions):
            function = function.with_statements(_calling(s, new_names) for s in function.statements)
        if function is not old:
            if not (old.is_kernel or old.name.startswith(subject.name + _COPY)):
                new_names[old.name] = subject.name + _COPY + old.name
                function = replace(function, name=new_names[old.name], linkage=None)
            finished[old.name] = function

    # A copy follows its original, where all that it names has been declared.
    items: list[ModuleItem] = []
    copies = [finished[name] for name in finished if name in new_names]
    ahead: list[ModuleItem] = [*variables, *(replace(copy, body=None) for copy in copies)]
    for item in subject.module.items:
        if not (isinstance(item, Function) and item.body and item.name in finished):
            items.append(item)
        elif item.name in new_names:
            items += [item, *ahead, finished[item.name]]
            ahead = []
        else:
            items += [*ahead, finished[item.name]]
            ahead = []
    return replace(subject.module, items=tuple(items))


def source_name(subject: Subject, function: Function) -> str:
    """What the compiler called the function that this one is or copies."""
    return function.name.removeprefix(subject.name + _COPY)


def registers_named(subject: Subject, function: Function, names: Sequence[str]) -> set[str]:
    """Of the values that a plan names, the registers of this function."""
    own = "" if function.is_kernel else stable_name(source_name(subject, function))
    parts = (name.rpartition(":") for name in names)
    return {register for owner, _, register in parts if owner == own}


def callee_of(instruction: Instruction | None) -> str | None:
    target = call_target(instruction) if instruction and instruction.opcode == "call" else None
    return target.name if isinstance(target, Symbol) else None


def _owns_a_variable(function: Function) -> bool:
    declared = (s for s in function.statements if isinstance(s, Variable))
    return any(variable.space not in ("reg", "param", "local") for variable in declared)


def _calling(statement: Statement, new_names: Mapping[str, str]) -> Statement:
    if not isinstance(statement, Instruction):
        return statement
    old = call_target(statement) if statement.opcode == "call" else None
    if not isinstance(old, Symbol) or old.name not in new_names:
        return statement
    new = Symbol(new_names[old.name])
    return replace(statement, operands=tuple(new if o is old else o for o in statement.operands))
