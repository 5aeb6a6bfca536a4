"""One flat memory for every state space, in which what was never written is made up when read.

Shared memory lies below 2^32, so an address is the same number in any space and `cvta` is a move.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from regwise.interpreter.inputs import Inputs
from regwise.interpreter.kinds import Kind

STACK = 0x7000_0000_0000
PARAMETERS = 0x6800_0000_0000
PARAMETER_BYTES = 2**16
DYNAMIC_SHARED = 0x0800_0000

# Start, number of slots, bytes in each. A slot is chosen by name, so two builds of a source agree.
_REGIONS = {
    "shared": (0x1000_0000, 2**12, 2**18),
    "const": (0x5000_0000_0000, 2**20, 2**20),
    "global": (0x6000_0000_0000, 2**14, 2**28),
}


def space_of(address: int) -> str:
    if address >= PARAMETERS:
        return "local" if address >= STACK else "param"
    if address < 2**32:
        return "shared"
    return "const" if _REGIONS["const"][0] <= address < _REGIONS["global"][0] else "global"


class Layout:
    """The addresses of a module's variables and functions."""

    def __init__(self) -> None:
        self._addresses: dict[str, int] = {}
        self.names: dict[int, str] = {}

    def address(self, name: str, space: str) -> int:
        if name not in self._addresses:
            start, slots, size = _REGIONS.get(space, _REGIONS["global"])
            slot = zlib.crc32(name.encode())
            probes = (start + (slot + probe) % slots * size for probe in range(slots))
            address = next((a for a in probes if a not in self.names), start)
            self._addresses[name], self.names[address] = address, name
        return self._addresses[name]


class Memory:
    """Held as 32-bit words, by address divided by four."""

    def __init__(self, inputs: Inputs, initial: dict[int, int]) -> None:
        self.written: dict[int, int] = {}
        self.barriers = 0  # passed so far
        self._inputs = inputs
        self._initial = initial
        self._journal: list[tuple[int, int | None]] | None = None

    def load(self, address: int, size: int, kind: Kind = Kind.FLOAT) -> int:
        first = address >> 2
        if not address & 3:
            low = self.written.get(first)
            if low is not None and size == 4:
                return low
            if low is not None and size == 8 and (high := self.written.get(first + 1)) is not None:
                return high << 32 | low
        value = 0
        for word in range((address + size - 1) >> 2, first - 1, -1):
            value = value << 32 | self._word(word, size, kind)
        return value >> 8 * (address & 3) & ((1 << 8 * size) - 1)

    def store(self, address: int, size: int, value: int) -> None:
        first = address >> 2
        count = size >> 2
        if (address | size) & 3:
            shift = 8 * (address & 3)
            count = ((address + size - 1) >> 2) - first + 1
            field = ((1 << 8 * size) - 1) << shift
            value = self.load(first << 2, 4 * count, Kind.BITS) & ~field | (value << shift) & field
        written, journal = self.written, self._journal
        for word in range(first, first + count):
            if journal is not None:
                journal.append((word, written.get(word)))
            written[word] = value & 0xFFFF_FFFF
            value >>= 32

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Whatever is stored inside is taken back at the end."""
        journal: list[tuple[int, int | None]] = []
        outer, self._journal, barriers = self._journal, journal, self.barriers
        try:
            yield
        finally:
            for word, old in reversed(journal):
                if old is None:
                    del self.written[word]
                else:
                    self.written[word] = old
            self._journal, self.barriers = outer, barriers

    def _word(self, word: int, size: int, kind: Kind) -> int:
        value = self.written.get(word)
        if value is None:
            value = self._initial.get(word)
        if value is None and word < 2**30:
            # Other threads fill shared memory anew between barriers.
            value = self._inputs.word(word + (self.barriers << 64), size, kind)
        if value is None:
            # Two builds lay out their stacks differently, so neither may decide for the other.
            value = 0 if word >= STACK >> 2 else self._inputs.word(word, size, kind)
        return value
