"""Binary floating point on bit patterns, in every format and rounding mode that PTX has.

Python's own doubles do the work when they give the right bits: for `+ - * /` and `sqrt`, rounding
first to a double and then to a narrower format is the same as rounding once. The rest is exact.
"""

import math
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

ROUNDINGS = ("rn", "rz", "rm", "rp", "rna")


class Format(NamedTuple):
    bits: int
    fraction_bits: int
    nan: int  # the one that the GPU makes; payloads are not carried through
    decode: Callable[[int], float]
    encode: Callable[[float], int]  # to the nearest

    @property
    def sign(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def infinity(self) -> int:
        return self.sign - (1 << self.fraction_bits)

    def flushed(self, pattern: int) -> int:
        return pattern if pattern & self.infinity else pattern & self.sign

    def rounded(self, value: Fraction, mode: str) -> int:
        """A value that is not zero, rounded once."""
        negative, top, bottom = value < 0, abs(value.numerator), value.denominator
        bias = (1 << (self.bits - self.fraction_bits - 2)) - 1
        exponent = top.bit_length() - bottom.bit_length()
        exponent -= top << max(0, -exponent) < bottom << max(0, exponent)
        exponent = max(exponent, 1 - bias)
        shift = self.fraction_bits - exponent
        divisor = bottom << max(0, -shift)
        whole, rest = divmod(top << max(0, shift), divisor)
        outwards = mode == ("rm" if negative else "rp")
        if mode in ("rn", "rna"):
            whole += 2 * rest > divisor or (2 * rest == divisor and (mode == "rna" or whole & 1))
        else:
            whole += outwards and rest > 0
        # The leading bit of `whole` adds one to the exponent, as does a carry out of it.
        pattern = ((exponent + bias - 1) << self.fraction_bits) + whole
        largest = self.infinity - (not outwards and mode not in ("rn", "rna"))
        return min(pattern, largest) | (self.sign if negative else 0)


def _native(bits: int, fraction_bits: int, nan: int, as_float: str, as_integer: str) -> Format:
    floating, integer = struct.Struct(as_float), struct.Struct(as_integer)
    pack_float, unpack_float = floating.pack, floating.unpack
    pack_integer, unpack_integer = integer.pack, integer.unpack

    def decode(pattern: int) -> float:
        return unpack_float(pack_integer(pattern))[0]  # type: ignore[no-any-return]

    def encode(value: float) -> int:
        try:
            return unpack_integer(pack_float(value))[0] if value == value else nan
        except OverflowError:
            return encode(math.copysign(math.inf, value))

    return Format(bits, fraction_bits, nan, decode, encode)


def _encode_bfloat(value: float) -> int:
    if value and math.isfinite(value):
        return FORMATS["bf16"].rounded(Fraction(value), "rn")
    return F32.encode(value) >> 16


F32 = _native(32, 23, 0x7FFF_FFFF, "<f", "<I")
F64 = _native(64, 52, 0xFFF8 << 48, "<d", "<Q")
FORMATS = {
    "f16": _native(16, 10, 0x7FFF, "<e", "<H"),
    "bf16": Format(16, 7, 0x7FFF, lambda pattern: F32.decode(pattern << 16), _encode_bfloat),
    "f32": F32,
    "f64": F64,
}


def divide(top: float, bottom: float) -> float:
    if bottom:
        return top / bottom
    return math.nan if top == 0 else top * math.copysign(math.inf, bottom)


def square_root(value: float) -> float:
    return math.sqrt(value) if value >= 0 else math.nan


def exact_fma(form: Format, mode: str, a: float, b: float, c: float) -> int:
    """`a * b + c`, rounded once. Sums and products are cases of it."""
    if not (math.isfinite(a) and math.isfinite(b)):
        return form.encode(a * b + c)
    if not math.isfinite(c):
        return form.encode(c)
    if total := Fraction(a) * Fraction(b) + Fraction(c):
        return form.rounded(total, mode)
    signs = (math.copysign(1, a) * math.copysign(1, b) < 0, math.copysign(1, c) < 0)
    return form.sign if (any(signs) if mode == "rm" else all(signs)) else 0


def exact_quotient(form: Format, mode: str, top: float, bottom: float) -> int:
    if top and bottom and math.isfinite(top) and math.isfinite(bottom):
        return form.rounded(Fraction(top) / Fraction(bottom), mode)
    return form.encode(divide(top, bottom))


def exact_root(form: Format, mode: str, value: float) -> int:
    if not 0 < value < math.inf:
        return form.encode(square_root(value))
    scale = 640  # makes every double a whole number, with bits to spare
    scaled = int(Fraction(value) * 4**scale)
    root = math.isqrt(scaled)
    return form.rounded(Fraction(2 * root + (root * root != scaled), 2 ** (scale + 1)), mode)
