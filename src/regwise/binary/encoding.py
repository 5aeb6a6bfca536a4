"""The few fields of a machine instruction that are worth reading without the disassembler.

nvdisasm takes about a second for 7,000 instructions, too slow for ranking a whole file. NVIDIA does
not publish the encoding; these fields have stood still from sm_75 to sm_121, and the tests compare
them with nvdisasm on each generation.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from regwise.binary.elf import unpack, unpack_table

INSTRUCTION_BYTES = 16

_INSTRUCTION = struct.Struct("<QQ")
_OPERATION = 0x1FF
_OPERATION_AND_FORM = 0xFFF

# By operation: whether it stores, and whether the memory is shared rather than local.
_TRANSFERS = {
    0x183: (False, False),
    0x187: (True, False),
    0x184: (False, True),
    0x188: (True, True),
}
_WIDTHS = (1, 1, 2, 2, 4, 8, 16, 16)

_FORMS_WITH_A_CONSTANT = (3, 5)
_LDC, _LDCU, _MOVE_IMMEDIATE = 0xB82, 0x7AC, 0x802


class Transfer(NamedTuple):
    """A load or store in local or shared memory: `LDL`, `STL`, `LDS` or `STS`."""

    offset: int
    is_store: bool
    is_shared: bool
    size: int
    base: int
    """The number of the register that holds the address. The stack pointer is R1."""


class ConstantOperand(NamedTuple):
    """The address of `c[bank][address]`, in the instruction at `offset`."""

    offset: int
    address: int
    without_address: int
    """The instruction's first eight bytes with the address cleared."""


def transfer_at(code: bytes, offset: int) -> Transfer | None:
    return _transfer(offset, *unpack(_INSTRUCTION, code, offset, "the machine code"))


def local_transfers(code: bytes) -> Iterator[Transfer]:
    for offset, low, high in _instructions(code):
        transfer = _transfer(offset, low, high)
        if transfer and not transfer.is_shared:
            yield transfer


def constant_operands(code: bytes, bank: int) -> Iterator[ConstantOperand]:
    """Every read of `bank`, and now and then another instruction that looks like one.

    The address of an outside function is read in two steps: `MOV R8, 0x18; LDC R8, c[4][R8]`.
    """
    moves: dict[int, ConstantOperand] = {}
    for offset, low, _ in _instructions(code):
        operation, base = low & _OPERATION_AND_FORM, (low >> 24) & 0xFF
        if operation == _MOVE_IMMEDIATE:
            moves[(low >> 16) & 0xFF] = ConstantOperand(offset, low >> 32, low & 0xFFFFFFFF)
        elif operation >> 9 in _FORMS_WITH_A_CONSTANT and (low >> 54) & 31 == bank:
            shift = 37 if operation == _LDCU else 38
            if operation == _LDC and base in moves:
                yield moves[base]
            else:
                yield ConstantOperand(offset, (low >> shift) & 0xFFFF, low & ~(0xFFFF << shift))


def _instructions(code: bytes) -> Iterator[tuple[int, int, int]]:
    for index, (low, high) in enumerate(unpack_table(_INSTRUCTION, code, "the machine code")):
        yield index * INSTRUCTION_BYTES, low, high


def _transfer(offset: int, low: int, high: int) -> Transfer | None:
    kind = _TRANSFERS.get(low & _OPERATION)
    return kind and Transfer(offset, *kind, _WIDTHS[(high >> 9) & 7], (low >> 24) & 0xFF)
