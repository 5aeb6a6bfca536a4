"""Reading DWARF's encodings in order, never past the end."""

from regwise.binary.elf import damaged

_LONGEST_NUMBER_BITS = 256
"""A PTX register's number in DWARF is its name, a byte for each letter."""


class Cursor:
    """`what` names the data in errors."""

    def __init__(self, data: bytes, what: str) -> None:
        self.data = data
        self.position = 0
        self._what = what

    def skip(self, size: int) -> int:
        """Gives where the bytes passed over start."""
        start = self.position
        if start + size > len(self.data):
            raise damaged(f"{self._what} is cut short")
        self.position += size
        return start

    def fixed(self, size: int, *, signed: bool = False) -> int:
        return int.from_bytes(self.data[self.skip(size) : self.position], "little", signed=signed)

    def varying(self, *, signed: bool = False) -> int:
        """A LEB128."""
        value = 0
        for shift in range(0, _LONGEST_NUMBER_BITS, 7):
            byte = self.data[self.skip(1)]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value - (0x80 << shift if signed and byte & 0x40 else 0)
        raise damaged(f"a number in {self._what} does not end")

    def string(self) -> str:
        end = self.data.find(0, self.position)
        if end < 0:
            raise damaged(f"a name in {self._what} does not end")
        return self.data[self.skip(end + 1 - self.position) : end].decode(errors="replace")
