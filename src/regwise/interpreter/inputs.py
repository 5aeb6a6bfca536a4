"""Made-up parameters, memory and thread indices, such that a kernel computes something on them.

No one bit pattern is a good pointer, count and float. So what a word holds is chosen when it is
first read, by what the reader does with it, and then kept: every run on one `Inputs` sees the same.
"""

import hashlib
from typing import NamedTuple

from regwise.interpreter.floats import F32, F64, FORMATS
from regwise.interpreter.kinds import Kind


class Ranges(NamedTuple):
    """Where values are drawn from."""

    counts: tuple[int, int] = (5, 23)
    threads: tuple[int, int] = (1, 3)
    blocks: tuple[int, int] = (0, 1)
    floats: tuple[float, float] = (0.5, 1.5)
    negative_share: float = 0.0


class Inputs:
    def __init__(self, seed: int, ranges: Ranges | None = None) -> None:
        self._seed = seed
        self._ranges = ranges or Ranges()
        self._words: dict[int, int] = {}
        self._results: dict[tuple[object, ...], int] = {}

    def word(self, word: int, size: int, kind: Kind) -> int:
        """The initial contents at an address divided by four, for a load of `size` bytes."""
        if word not in self._words:
            if size == 8:
                value = self._value(word & ~1, 8, kind)
                self._words.setdefault(word & ~1, value & 0xFFFF_FFFF)
                self._words.setdefault(word | 1, value >> 32)
            else:
                size = min(size, 4)
                parts = (self._value((word, n), size, kind) << 8 * n for n in range(0, 4, size))
                self._words[word] = sum(parts)
        return self._words[word]

    def result(self, question: tuple[object, ...], bits: int, kind: Kind) -> int:
        """A stand-in for what cannot be computed: the same question has the same answer."""
        if question not in self._results:
            self._results[question] = self._value(question, max(1, bits // 8), kind)
        return self._results[question] & ((1 << bits) - 1)

    def special(self, name: str) -> int:
        stem, _, axis = name.partition(".")
        threads, blocks = self._ranges.threads, self._ranges.blocks
        if stem == "%laneid":
            return self.special("%tid.x") % 32
        # Most kernels are launched with small `y` and `z`, and may overflow otherwise.
        spans = {
            "%tid": threads if axis == "x" else (min(threads[0], 1), min(threads[1], 3)),
            "%ntid": (threads[1] + 1, 2 * threads[1] + 2),
            "%ctaid": blocks,
            "%nctaid": (blocks[1] + 1, blocks[1] + 4),
        }
        return _within(self._random(name), spans.get(stem, self._ranges.counts))

    def _value(self, key: object, size: int, kind: Kind) -> int:
        random = self._random(key)
        if kind == Kind.COUNT or size == 1:
            return _within(random, self._ranges.counts) % (1 << 8 * size)
        if kind == Kind.BITS:
            return random % (1 << 8 * size)
        lane = {Kind.HALVES: 2, Kind.SINGLES: 4}.get(kind, size)
        if lane < size:
            lanes = range(0, size, lane)
            return sum(self._value((key, n), lane, Kind.FLOAT) << 8 * n for n in lanes)
        if size == 8 and kind != Kind.FLOAT:
            return 0x1000_0000_0000 + random % 2**36 * 256
        low, high = self._ranges.floats
        number = low + (high - low) * (random % 2**53) / 2**53
        is_negative = (random >> 54) / 2**10 < self._ranges.negative_share
        form = {2: FORMATS["f16"], 4: F32}.get(size, F64)
        return form.encode(-number if is_negative else number)

    def _random(self, key: object) -> int:
        digest = hashlib.blake2b(repr((self._seed, key)).encode(), digest_size=8)
        return int.from_bytes(digest.digest())


def _within(random: int, span: tuple[int, int]) -> int:
    return span[0] + random % (span[1] - span[0] + 1)
