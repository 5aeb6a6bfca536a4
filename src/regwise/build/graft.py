"""A kernel that was rewritten alone, put back among the other kernels of its module."""

from collections import defaultdict

from msgspec.structs import replace

from regwise.ptx.syntax import Declaration, Function, Module, ModuleItem

_Identity = tuple[str, bool]


def graft(whole: Module, rewritten: Module, name: str) -> Module:
    """`whole` with the kernel of `rewritten`, and with the items that its passes added.

    PTX needs a name declared before its use, so each added item goes before the one that follows
    it in `rewritten`.
    """
    present = {_identity(item) for item in whole.items if isinstance(item, Declaration)}
    before: dict[_Identity, list[ModuleItem]] = defaultdict(list)
    waiting: list[ModuleItem] = []
    for item in (item for item in rewritten.items if isinstance(item, Declaration)):
        if _identity(item) in present:
            before[_identity(item)] += waiting
            waiting = []
        else:
            waiting.append(item)
    items: list[ModuleItem] = []
    for own in whole.with_function(rewritten.function(name)).items:
        items += before.pop(_identity(own), ()) if isinstance(own, Declaration) else ()
        items.append(own)
    version = max(filter(None, (whole.version, rewritten.version)), default=None)
    return replace(whole, version=version, items=(*items, *waiting))


def _identity(item: Declaration) -> _Identity:
    """A function may be both declared and defined."""
    return item.name, isinstance(item, Function) and item.body is not None
