"""Shared memory of which each thread has a part to itself.

It is laid out in rows. A row has one slot of 4, 8 or 16 bytes for each thread, side by side, so
that a warp's access to it is free of bank conflicts. Threads do not run in step, so no byte ever
serves rows of two widths.
"""

import math

from regwise.model.errors import PlanError
from regwise.ptx.syntax import (
    Address,
    Function,
    Instruction,
    Module,
    Register,
    Special,
    Symbol,
    Variable,
)
from regwise.rewrite.editing.editor import Editor, make

# Dynamic shared memory follows the static, and programs count on more alignment than they declare.
_ALIGNMENT_BEFORE_DYNAMIC = 128
# The hardware swizzles a tile by the bits of its address, in patterns of up to this length. Triton
# declares 16, and counts on its tiles coming first.
_ALIGNMENT_OF_TILES = 1024
_WIDEST_SLOT = 16

BASE_STEM = "%slots"
"""How the registers that address slots are named, by which a report knows a parked value."""


def largest_block(kernel: Function) -> int:
    bound = kernel.directive("reqntid") or kernel.directive("maxntid")
    if not bound:
        raise PlanError("slots in shared memory need a bound on the size of a block")
    return math.prod(bound)


def granule_bytes(module: Module) -> int:
    """What a new array is aligned and rounded up to."""
    dynamic = (v for v in module.variables if v.space == "shared" and v.linkage == "extern")
    wanted = [max(variable.align or 1, _ALIGNMENT_BEFORE_DYNAMIC) for variable in dynamic]
    if any(_may_swizzle(each) for function in module.functions for each in function.instructions):
        wanted.append(_ALIGNMENT_OF_TILES)
    return max(wanted, default=_WIDEST_SLOT)


def _may_swizzle(instruction: Instruction) -> bool:
    return instruction.opcode in ("wgmma", "tcgen05") or "tensor" in instruction.modifiers


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


class ThreadSlots:
    """One function's array. Add the widest rows first, and none needs padding."""

    def __init__(self, editor: Editor, name: str, threads: int, granule: int) -> None:
        self._editor, self._name, self._threads, self._granule = editor, name, threads, granule
        self._used_bytes = 0
        self._bases: dict[int, Register] = {}
        self._thread_and_array: tuple[Register, Register] | None = None

    def add_row(self, width_bytes: int) -> Address:
        """The running thread's slot in a new row."""
        offset = round_up(self._used_bytes, width_bytes)
        self._used_bytes = offset + width_bytes * self._threads
        return Address(self._base(width_bytes), offset)

    @property
    def size_bytes(self) -> int:
        return round_up(self._used_bytes, self._granule)

    def variable(self) -> Variable:
        return Variable(
            "shared", "b8", self._name, dimensions=(self.size_bytes,), align=self._granule
        )

    def _base(self, width_bytes: int) -> Register:
        editor = self._editor
        if self._thread_and_array is None:
            self._thread_and_array = (_thread_index(editor), editor.register("b32", BASE_STEM))
            editor.at_entry(make("mov.u32", self._thread_and_array[1], Symbol(self._name)))
        if width_bytes not in self._bases:
            thread, array = self._thread_and_array
            base = self._bases[width_bytes] = editor.register("b32", BASE_STEM)
            editor.at_entry(make("mad.lo.s32", base, thread, width_bytes, array))
        return self._bases[width_bytes]


def _thread_index(editor: Editor) -> Register:
    """The thread's place in its block, in the order in which warps are formed.

    `.maxntid 256, 1, 1` bounds only the product, so every block is taken to have three dimensions.
    """

    def read(name: str) -> Register:
        register = editor.register("b32")
        editor.at_entry(make("mov.u32", register, Special(name)))
        return register

    index = read("%tid.z")
    for axis in "yx":
        outer, index = index, editor.register("b32", "%thread")
        editor.at_entry(
            make("mad.lo.s32", index, outer, read(f"%ntid.{axis}"), read(f"%tid.{axis}"))
        )
    return index
