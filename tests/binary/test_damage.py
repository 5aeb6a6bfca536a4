"""Cubins with one field changed, as the fuzzer found them or as a bomb would be."""

import re
import struct

import pytest

from benchmarks.fuzz.seeds import ROWS, assembled
from regwise.binary.cubin import Cubin
from regwise.binary.cursor import Cursor
from regwise.binary.elf import Elf
from regwise.binary.files import find_binaries
from regwise.model.errors import RegwiseError
from regwise.sass import disassembly


@pytest.fixture
def data():
    return bytearray(assembled(ROWS, "-lineinfo"))


def move(data, name, content):
    """Give a section this content, at the end of the file."""
    header = struct.unpack_from("<Q", data, 40)[0] + 64 * Elf(bytes(data)).section(name).number
    struct.pack_into("<QQ", data, header + 24, len(data), len(content))
    data += content


def content_of(data, name):
    elf = Elf(bytes(data))
    return bytearray(elf.content(elf.section(name)))


def test_leb128_has_the_values_of_the_standard():
    cursor = Cursor(bytes.fromhex("b964 7e 817f 8001" + "80" * 99), "it")
    assert cursor.varying() == 12857
    assert [cursor.varying(signed=True) for _ in range(3)] == [-2, -127, 128]
    with pytest.raises(RegwiseError, match="does not end"):
        cursor.varying()


def test_a_line_table_that_is_cut_or_has_no_range_is_refused(data):
    table = content_of(data, ".nv_debug_line_sass")
    assert Cubin(bytes(data)).ptx_lines("rows")
    without_range = table[:13] + b"\0" + table[14:]
    for damaged in without_range, *(table[:length] for length in range(1, len(table), 7)):
        move(data, ".nv_debug_line_sass", damaged)
        with pytest.raises(RegwiseError, match="line table"):
            Cubin(bytes(data)).ptx_lines("rows")


def test_a_fixed_advance_takes_two_bytes(data):
    table = content_of(data, ".nv_debug_line_sass")
    table = table[: table.index(b"\0\x09\x02") + 11] + bytes.fromhex("09 8000 03 04 01 000101")
    struct.pack_into("<I", table, 0, len(table) - 4)
    move(data, ".nv_debug_line_sass", table)
    assert Cubin(bytes(data)).ptx_lines("rows") == {0x80: 5}


@pytest.mark.parametrize("count", [-1, 256])
def test_an_impossible_register_count_is_damage(data, count):
    struct.pack_into("<i", data, re.search(rb"\x04\x2f\x08\0", data).end() + 4, count)
    with pytest.raises(RegwiseError, match=f"damaged: it gives rows {count} registers"):
        Cubin(bytes(data)).resources("rows")


def test_nvdisasm_is_stopped_when_a_relocation_makes_it_loop(data, monkeypatch):
    data[Elf(bytes(data)).section(".rela.debug_frame").offset + 20] = 2
    monkeypatch.setattr(disassembly, "_CPU_SECONDS", 1)
    monkeypatch.setattr(disassembly, "_BYTES_A_SECOND", 1 << 30)
    try:
        listed = disassembly.disassemble(bytes(data), Cubin(bytes(data)).routines("rows"))
    except RegwiseError as error:
        listed = error.message
    if not isinstance(listed, str):
        pytest.skip("this nvdisasm does not loop")
    assert "passed its limit of 1 s" in listed


def test_a_file_may_have_no_section_table(data):
    struct.pack_into("<Q", data, 40, 0)
    assert Elf(bytes(data)).sections == []


def test_many_symbols_may_not_share_one_long_name(data):
    move(data, ".symtab", struct.pack("<IBBHQQ", 0, 2, 0, 1, 0, 0) * 1000)
    move(data, ".strtab", b"x" * 10_000 + b"\0")
    with pytest.raises(RegwiseError, match="its names are longer than it is"):
        Cubin(bytes(data))


def test_many_kernels_may_not_share_one_long_section(data):
    code = Elf(bytes(data)).section(".text.rows").number
    move(data, ".text.rows", bytes(100_000))
    move(data, ".symtab", b"".join(struct.pack("<IBBHQQ", n, 2, 16, code, 0, 0) for n in range(99)))
    move(data, ".strtab", b"x" * 99 + b"\0")
    with pytest.raises(RegwiseError, match="its sections are larger than it is"):
        Cubin(bytes(data))


def test_a_thin_archive_does_not_lead_into_a_folder(data, tmp_path):
    (tmp_path / "rows.cubin").write_bytes(data)
    (tmp_path / "thin.a").write_bytes(b"!<thin>\n" + b"./".ljust(48) + b"0".ljust(10) + b"`\n")
    (problem,) = find_binaries([tmp_path / "thin.a"])
    assert "is a folder" in problem.message
