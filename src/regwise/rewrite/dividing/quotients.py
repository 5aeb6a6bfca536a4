"""Correctly rounded quotients, reciprocals and square roots, without a branch.

The reciprocal and the root are the very operations of ptxas's own fast paths. A quotient is three
more on the reciprocal. Each is right only for operands of ordinary size, or a zero that is divided
or rooted, so each adds its conditions to a flag. `checker.newton` states why they are right.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from regwise.interpreter.floats import F32, F64, Format
from regwise.ptx.syntax import Float, Instruction, Operand, Register, Sink, Vector
from regwise.rewrite.editing.editor import Editor, make


class _Precision(NamedTuple):
    form: Format
    # Each operand is between 2 to the minus this and 2 to this.
    alone: int
    divisor: int
    dividend: int


_PRECISIONS = {"f64": _Precision(F64, 960, 300, 700), "f32": _Precision(F32, 100, 60, 64)}
_SEED_OFFSETS = {"rcp": 0x300402, "rsqrt": -0x3500000}


def is_division(instruction: Instruction) -> bool:
    """Whether it is one that this file can expand, if its operands suit."""
    kinds = (("rn", "f64"), ("rn", "f32"), ("rn", "ftz", "f32"))
    return instruction.opcode in ("div", "rcp", "sqrt") and instruction.modifiers in kinds


def can_expand(type: str, operands: Sequence[Operand]) -> bool:
    """Not if all are literals, or one is of another precision or of no ordinary size."""
    form, _, divisor, dividend = _PRECISIONS[type]
    return any(isinstance(operand, Register) for operand in operands) and all(
        isinstance(operand, Register)
        or (
            isinstance(operand, Float)
            and operand.width == form.bits
            and 2.0**-limit <= abs(operand.value) < 2.0**limit
        )
        for operand, limit in zip(operands, (dividend, divisor), strict=False)
    )


class Quotients:
    """Writes instructions to `emit`. `flag` holds if all conditions so far do, or is None."""

    def __init__(self, editor: Editor, emit: Callable[[Instruction], None]) -> None:
        self._editor, self._emit = editor, emit
        self.flag: Register | None = None
        self._known: dict[tuple[object, ...], Register] = {}
        self._required: set[tuple[object, ...]] = set()

    def require(self, condition: Register) -> None:
        self.flag = self._new("and.pred", self.flag, condition) if self.flag else condition

    def expand(self, opcode: str, type: str, *operands: Operand) -> Register:
        if opcode == "div":
            return self._quotient(type, *operands)
        (value,) = operands
        limit = _PRECISIONS[type].alone
        if opcode == "rcp":
            self._require_size(type, value, limit)
            return self._reciprocal(type, value)
        self._require_size(type, value, limit, or_zero=True, is_positive=True)
        root = self._double_root(value) if type == "f64" else self._single_root(value)
        return self._new(f"selp.{type}", value, root, self._is_zero(type, value))

    def _quotient(self, type: str, top: Operand, bottom: Operand) -> Register:
        precision = _PRECISIONS[type]
        if not isinstance(top, Float):
            self._require_size(type, top, precision.dividend, or_zero=True)
        inverse: Operand
        if isinstance(bottom, Float):
            inverse = _literal(type, 1 / bottom.value)
        else:
            self._require_size(type, bottom, precision.divisor)
            inverse = self._reciprocal(type, bottom)
        fma = f"fma.rn.{type}"
        rough = self._new(f"mul.rn.{type}", top, inverse)
        # The remainder of a zero is +0 either way round. Times a negative number it is -0, and
        # adding that keeps the sign of the zero in `rough`.
        if isinstance(bottom, Float) and bottom.value > 0:
            excess = self._new(fma, rough, bottom, self._negative(type, top))
            return self._new(fma, excess, _literal(type, -1 / bottom.value), rough)
        rest = self._new(fma, rough, self._negative(type, bottom), top)
        quotient = self._new(fma, rest, inverse, rough)
        if isinstance(top, Float) or isinstance(bottom, Float):
            return quotient
        return self._new(f"copysign.{type}", rough, quotient)

    def _reciprocal(self, type: str, value: Operand) -> Register:
        fma, one = f"fma.rn.{type}", _literal(type, 1)
        if type == "f32":
            seed = self._new("rcp.approx.ftz.f32", value)
            excess = self._new(fma, value, seed, _literal(type, -1))
            return self._new(fma, seed, self._negative(type, excess), seed)
        seed, negative = self._seed("rcp", value), self._negative(type, value)
        error = self._new(fma, negative, seed, one)
        better = self._new(fma, seed, self._new(fma, error, error, error), seed)
        return self._new(fma, better, self._new(fma, negative, better, one), better)

    def _double_root(self, value: Operand) -> Register:
        fma, mul = "fma.rn.f64", "mul.rn.f64"
        seed = self._seed("rsqrt", value)
        square = self._negative("f64", self._new(mul, seed, seed))
        error = self._new(fma, value, square, _literal("f64", 1))
        series = self._new(fma, error, _literal("f64", 0.375), _literal("f64", 0.5))
        inverse = self._new(fma, series, self._new(mul, seed, error), seed)
        rough = self._new(mul, value, inverse)
        high = self._new("add.s32", self._word(inverse, 1), -0x100000)
        half = self._new("mov.b64", Vector((self._word(inverse, 0), high)))
        rest = self._new(fma, rough, self._negative("f64", rough), value)
        return self._new(fma, rest, half, rough)

    def _single_root(self, value: Operand) -> Register:
        seed = self._new("rsqrt.approx.ftz.f32", value)
        rough = self._new("mul.rn.f32", value, seed)
        half = self._new("mul.rn.f32", seed, _literal("f32", 0.5))
        rest = self._new("fma.rn.f32", rough, self._negative("f32", rough), value)
        return self._new("fma.rn.f32", rest, half, rough)

    def _seed(self, opcode: str, value: Operand) -> Register:
        """The hardware estimates the upper word. The lower is what ptxas happens to put there."""
        high = self._word(self._new(f"{opcode}.approx.ftz.f64", value), 1)
        low = self._new("add.s32", self._word(value, 1), _SEED_OFFSETS[opcode])
        return self._new("mov.b64", Vector((low, high)))

    def _require_size(
        self,
        type: str,
        value: Operand,
        limit: int,
        or_zero: bool = False,
        is_positive: bool = False,
    ) -> None:
        """A double's upper word is compared as a float, which spares the double-precision unit."""
        if (key := (value, limit, or_zero, is_positive)) in self._required:
            return
        self._required.add(key)
        form = _PRECISIONS[type].form
        least, most = (Float(form.encode(2.0**n) >> (form.bits - 32), 32) for n in (-limit, limit))
        size = self._word(value, 1) if type == "f64" else value
        size = size if is_positive else self._new("abs.f32", size)
        self.require(self._new("setp.lt.f32", size, most))
        is_large = self._new("setp.ge.f32", size, least)
        self.require(
            self._new("or.pred", is_large, self._is_zero(type, value)) if or_zero else is_large
        )

    def _is_zero(self, type: str, value: Operand) -> Register:
        return self._new(f"setp.eq.{type}", value, _literal(type, 0))

    def _negative(self, type: str, value: Operand) -> Operand:
        if isinstance(value, Float):
            return _literal(type, -value.value)
        return self._new(f"neg.{type}", value)

    def _word(self, value: Operand, lane: int) -> Register:
        if (key := (value, lane)) not in self._known:
            word = self._known[key] = self._editor.register("b32")
            self._emit(make("mov.b64", Vector((Sink(), word) if lane else (word, Sink())), value))
        return self._known[key]

    def _new(self, name: str, *operands: Operand | int) -> Register:
        """Operands are never written again, so an equal instruction's result serves."""
        if (key := (name, *operands)) not in self._known:
            type = "pred" if name.startswith("setp") else name.rpartition(".")[2]
            self._known[key] = self._editor.register("b32" if type == "s32" else type)
            self._emit(make(name, self._known[key], *operands))
        return self._known[key]


def _literal(type: str, value: float) -> Float:
    return Float(F64.encode(value), 64) if type == "f64" else Float(F32.encode(value), 32)
