"""Machine code with names in place of the addresses that depend on the rest of its module."""

import struct

from regwise.binary.elf import ALLOCATE, Elf
from regwise.binary.encoding import constant_operands

_ADDRESS_BANK = 4
"""The constant bank with the addresses of globals, filled in the order of first use."""
_ADDRESS_BYTES = 8


class PortableCode:
    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        self._literal_pools = elf.attached(b".nv.constant2.", ALLOCATE)
        bank = elf.section(f".nv.constant{_ADDRESS_BANK}")
        self._address_slots = {
            at // _ADDRESS_BYTES: (symbol.name, addend)
            for at, _, symbol, addend in (elf.relocations(bank) if bank else ())
        }

    def of(self, section_number: int) -> bytes:
        """For comparing, not for running: the code, the names, then the literal pool."""
        section = self._elf.section_at(section_number)
        code = self._elf.content(section)
        portable = bytearray(code)
        names: list[object] = [
            (at, kind, symbol.name, addend)
            for at, kind, symbol, addend in self._elf.relocations(section)
        ]
        for operand in constant_operands(code, _ADDRESS_BANK) if self._address_slots else ():
            slot, byte = divmod(operand.address, _ADDRESS_BYTES)
            if slot in self._address_slots:
                struct.pack_into("<Q", portable, operand.offset, operand.without_address)
                names.append((operand.offset, self._address_slots[slot], byte))
        pool = self._elf.content_at(self._literal_pools.get(section_number))
        return bytes(portable) + repr(names).encode() + pool
