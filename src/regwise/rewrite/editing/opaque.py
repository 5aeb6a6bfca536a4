"""A zero that ptxas cannot see, and copies of values that it cannot tell are equal.

ptxas merges instructions that compute the same value and folds constants into their uses, which
undoes recomputing and pinning. A grid is at most 65,535 blocks deep on every GPU, so the upper
half of `%nctaid.z` is zero; ptxas does not use that fact.
"""

from regwise.ptx.syntax import Instruction, Operand, Register, Special
from regwise.rewrite.editing.editor import Editor, make

DISGUISED_TYPES = frozenset({"b32", "s32", "u32", "b64", "s64", "u64"})


class OpaqueZero:
    """The zero is computed once, as the function starts, and only if it is asked for."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._zeros: dict[int, Register] = {}
        self._disguises = 0

    def register(self, bits: int = 32) -> Register:
        """The zero as a `b32` or a `b64`."""
        if bits not in self._zeros:
            zero = self._editor.register(f"b{bits}", "%zero")
            if bits == 64:
                # ptxas knows the upper half of what is merely widened.
                low = self._editor.register("b64")
                self._editor.at_entry(
                    make("cvt.u64.u32", low, self.register()),
                    make("mul.lo.s64", zero, low, 2**32 + 1),
                )
            else:
                depth = self._editor.register("b32")
                self._editor.at_entry(
                    make("mov.u32", depth, Special("%nctaid.z")), make("shr.u32", zero, depth, 16)
                )
            self._zeros[bits] = zero
        return self._zeros[bits]

    def disguise(self, copy: Register, value: Operand) -> Instruction:
        """`copy = zero * n + value`, with a new `n` each time, for one of `DISGUISED_TYPES`."""
        self._disguises += 1
        # An odd factor is no shift, so the whole stays one multiply-add.
        factor = 2 * self._disguises + 1
        name = "mad.wide.u32" if copy.type.endswith("64") else "mad.lo.s32"
        return make(name, copy, self.register(), factor, value)
