"""What a rewrite may do to a module outside the bodies of the functions that it changes."""

from typing import NamedTuple

from msgspec.structs import replace

from regwise.checker.addresses import alignment_of, size_of
from regwise.checker.claim import Claim, UnprovenError
from regwise.ptx.printer import Printer, print_module
from regwise.ptx.syntax import (
    Function,
    Module,
    ModuleItem,
    Prototype,
    Special,
    Targets,
    Variable,
    leaves,
)

# Programs count on this much for dynamic shared memory, whatever they declare.
_LEAST_DYNAMIC_ALIGNMENT = 16
_LONGEST_SWIZZLE = 1024
_SHARED_SIZES = frozenset({Special("%total_smem_size"), Special("%aggr_smem_size")})


class Changes(NamedTuple):
    edited: list[str]
    """The kernel, and those of its own copies of callees that are not as they were."""
    arrays: dict[str, Variable]
    """New, in shared memory."""


def changes(claim: Claim) -> Changes:
    """Proves that all else is as it was. New functions are left for whoever meets their calls."""
    before, after = claim.before, claim.after
    if replace(before, items=()) != replace(after, items=()):
        raise UnprovenError("it changes the module's header")
    known = {item.name for item in before.items if isinstance(item, Function | Variable)}
    kept, arrays = [], {}
    for item in after.items:
        if not isinstance(item, Function | Variable) or item.name in known:
            kept.append(item)
        elif not _may_be_added(item, claim.name):
            raise UnprovenError(f"it adds {item.name} to the module")
        elif isinstance(item, Variable):
            arrays[item.name] = item
    if len(kept) != len(before.items):
        raise UnprovenError("it adds something to the module, or takes something from it")
    edited = [claim.name]
    for old, new in zip(before.items, kept, strict=True):
        if _are_versions(old, new, claim.name) or _text(old) == _text(new):
            continue
        name = old.name if isinstance(old, Function | Variable) else "a directive"
        if not (name.startswith(f"{claim.name}$") and _are_versions(old, new, name)):
            raise UnprovenError(f"it changes {name}, which is not the kernel's own")
        edited.append(name)
    if arrays:
        _require_same_shared_memory(after, list(arrays.values()))
    return Changes(edited, arrays)


def require_same_declarations(before: Function, after: Function) -> None:
    """The two have one heading, and declare the same things but for registers."""
    if _declarations(before) != _declarations(after):
        raise UnprovenError(f"{after.name} is not declared as {before.name} is")


def _declarations(function: Function) -> list[str]:
    printer = Printer()
    linkage = function.linkage if function.is_kernel else None
    heading = printer.function(replace(function, name="", body=None, linkage=linkage))
    inner = (
        f"{printer.statement(statement)} {getattr(statement, 'scope', '')}"
        for statement in function.statements
        if isinstance(statement, Prototype | Function)
        or (isinstance(statement, Variable) and statement.space != "reg")
        or (isinstance(statement, Targets) and statement.kind == "calltargets")
    )
    return [heading, *sorted(inner)]


def _may_be_added(item: Function | Variable, kernel: str) -> bool:
    if not item.name.startswith(kernel) or item.linkage:
        return False
    if isinstance(item, Function):
        return not item.is_kernel
    return item.space == "shared" and 0 < size_of(item) <= 2**18


def _are_versions(old: ModuleItem, new: ModuleItem, name: str) -> bool:
    return all(
        isinstance(item, Function) and item.body and item.name == name for item in (old, new)
    )


def _text(item: ModuleItem) -> str:
    return print_module(Module(None, (), None, (item,)))


def _require_same_shared_memory(module: Module, arrays: list[Variable]) -> None:
    """Dynamic shared memory starts where the rest ends."""
    instructions = [i for function in module.functions for i in function.instructions]
    if not _SHARED_SIZES.isdisjoint(leaves(o for i in instructions for o in i.operands)):
        raise UnprovenError("it adds shared memory to a kernel that asks how much it has")
    has_tiles = any(
        i.opcode in ("wgmma", "tcgen05") or "tensor" in i.modifiers for i in instructions
    )
    if has_tiles and any(size_of(array) % _LONGEST_SWIZZLE for array in arrays):
        raise UnprovenError("a tile in shared memory could move within its swizzling pattern")
    dynamic = [v for v in module.variables if v.space == "shared" and None in v.dimensions]
    if dynamic:
        alignment = max(_LEAST_DYNAMIC_ALIGNMENT, *map(alignment_of, dynamic))
        if any(size_of(array) % alignment for array in arrays):
            raise UnprovenError(f"dynamic shared memory would lose its alignment of {alignment}")
