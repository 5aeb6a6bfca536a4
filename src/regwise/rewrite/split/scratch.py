"""The buffer that carries values from the first half to the second.

Each 32 threads of the grid have a tile, with one row for each value, so a warp's access is to
consecutive bytes. The rows of wider values come first, which keeps all of them aligned.
"""

from collections.abc import Sequence

from regwise.ptx.syntax import Address, Instruction, Register, Special, Symbol, Variable
from regwise.ptx.types import type_bits
from regwise.rewrite.editing.editor import Editor, make
from regwise.rewrite.split.cuts import slot_bytes

TILE_THREADS = 32
PARAMETER = Variable("param", "u64", "regwise_scratch", scope=0)
_FROM_SLOWEST = [(index, axis) for index in ("ctaid", "tid") for axis in "zyx"]


class Scratch:
    """One half's accesses. Both halves must give the same values, in the same order."""

    def __init__(self, editor: Editor, values: Sequence[Register]) -> None:
        self._editor = editor
        self._rows: dict[Register, int] = {}
        self.thread_bytes = 0
        for register in sorted(values, key=slot_bytes, reverse=True):
            self._rows[register] = TILE_THREADS * self.thread_bytes
            self.thread_bytes += slot_bytes(register)
        sizes = sorted(set(map(slot_bytes, values)))
        self._bases = {size: editor.register("b64", "%scratch") for size in sizes}
        if values:
            editor.at_entry(*self._find_bases())

    def address(self, value: Register) -> Address:
        return Address(self._bases[slot_bytes(value)], self._rows[value])

    def store(self, value: Register) -> list[Instruction]:
        if value.type != "pred":
            return [make(f"st.global.b{type_bits(value.type)}", self.address(value), value)]
        word = self._editor.register("b32")
        return [
            make("selp.b32", word, 1, 0, value),
            make("st.global.b32", self.address(value), word),
        ]

    def load(self, value: Register) -> list[Instruction]:
        if value.type != "pred":
            return [make(f"ld.global.nc.b{type_bits(value.type)}", value, self.address(value))]
        word = self._editor.register("b32")
        return [
            make("ld.global.nc.b32", word, self.address(value)),
            make("setp.ne.b32", value, word, 0),
        ]

    def _find_bases(self) -> list[Instruction]:
        code: list[Instruction] = []

        def emit(name: str, *operands: Register | Special | Address | int) -> Register:
            result = self._editor.register("b32" if name == "mov.u32" else "b64")
            code.append(make(name, result, *operands))
            return result

        def special(name: str) -> Register:
            return emit("cvt.u64.u32", emit("mov.u32", Special(name)))

        thread = special("%ctaid.z")
        for index, axis in _FROM_SLOWEST[1:]:
            size, own = special(f"%n{index}.{axis}"), special(f"%{index}.{axis}")
            thread = emit("mad.lo.u64", thread, size, own)
        buffer = emit(
            "cvta.to.global.u64", emit("ld.param.u64", Address(Symbol(PARAMETER.name, 0)))
        )
        tile = emit(
            "mad.lo.u64", emit("shr.u64", thread, 5), TILE_THREADS * self.thread_bytes, buffer
        )
        lane = emit("and.b64", thread, TILE_THREADS - 1)
        code += (make("mad.lo.u64", base, lane, size, tile) for size, base in self._bases.items())
        return code
