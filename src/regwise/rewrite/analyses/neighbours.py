"""The pointers whose alignment would let ptxas join accesses into wider ones."""

from collections import defaultdict
from collections.abc import Collection

from regwise.ptx.arguments import Slot
from regwise.ptx.linear import Algebra
from regwise.ptx.syntax import Function
from regwise.ptx.types import access_bytes
from regwise.rewrite.analyses.integers import Integers
from regwise.rewrite.analyses.pointers import Pointers


def worth_aligning(kernel: Function, algebra: Algebra, slots: Collection[Slot]) -> list[Slot]:
    """Those through which one block reads, or writes, both halves of an aligned pair."""
    integers, pointers = Integers(kernel, algebra), Pointers(kernel, slots)
    offsets: dict[tuple[object, ...], set[int]] = defaultdict(set)
    found = set()
    for place in integers.order:
        access, address = integers.flow.instructions[place], integers.address(place)
        if address is None or access.opcode not in ("ld", "st"):
            continue
        size, (origin, *others) = access_bytes(access.modifiers), pointers.of(access)
        # The pointer is the one term whose factor may be odd.
        odd = [factor for _, factor in address.terms if factor % (2 * size)]
        if isinstance(origin, Slot) and not others and size < 16 and odd == [1]:
            seen = offsets[integers.block_of[place], access.opcode, size, address.terms]
            seen.add(address.constant)
            if address.constant ^ size in seen:
                found.add(origin)
    return sorted(found)
