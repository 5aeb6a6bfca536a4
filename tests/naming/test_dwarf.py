"""DWARF written byte by byte: forms that nvcc does not use, and shapes that no compiler makes."""

import struct

import pytest

from regwise.model.errors import RegwiseError
from regwise.naming.debug.dwarf import Attribute, Dwarf, Tag
from regwise.naming.debug.layouts import Layouts
from regwise.ptx.syntax import Block, Data, Integer, Module, Section

FIRST = 12
"""The offset of the first entry within the unit's own."""
DATA1, SDATA, REF_ADDR, REF1, REF_UDATA, INDIRECT, BLOCK1 = 0x0B, 0x0D, 0x10, 0x11, 0x15, 0x16, 0x0A


def read(kinds, entries, version=2):
    """Each kind is a tag, whether it has children, and attributes with forms. Codes start at 1."""
    table = [byte for code, kind in enumerate(kinds, 1) for byte in (code, *kind, 0, 0)]
    body = struct.pack("<HIB", version, 0, 8) + bytes([127, *entries])
    sections = {
        ".debug_abbrev": [*table, 127, 0x11, 1, 0, 0, 0],
        ".debug_info": struct.pack("<I", len(body)) + body,
    }
    items = (Section(n, Block([Data("b8", tuple(map(Integer, b)))])) for n, b in sections.items())
    return Dwarf(Module((8, 0), ("sm_90",), 64, tuple(items)))


@pytest.mark.parametrize(
    ("attribute", "form", "data", "version", "value"),
    [
        (Attribute.UPPER_BOUND, SDATA, [0x7F], 2, -1),
        (Attribute.UPPER_BOUND, INDIRECT, [DATA1, 9], 2, 9),
        (Attribute.TYPE, REF_UDATA, [0x80, 1], 2, 128),
        (Attribute.TYPE, REF_ADDR, [5, *bytes(7)], 2, 5),
        (Attribute.TYPE, REF_ADDR, [5, *bytes(3)], 3, 5),
        (Attribute.COUNT, REF1, [5], 2, None),
        (Attribute.LINE, BLOCK1, [1, 5], 2, None),
        (Attribute.NAME, DATA1, [5], 2, None),
    ],
)
def test_a_value_is_read_by_its_form_and_kept_if_it_can_serve(
    attribute, form, data, version, value
):
    kind = Tag.SUBRANGE, 0, attribute, form, Attribute.FILE, DATA1
    attributes = read([kind], [1, *data, 7], version).entries[FIRST].attributes
    assert (attributes.get(attribute), attributes[Attribute.FILE]) == (value, 7)


def test_an_entry_that_is_its_own_origin_has_no_name():
    dwarf = read([(Tag.VARIABLE, 0, Attribute.ORIGIN, REF1)], [1, FIRST])
    assert dwarf.get(dwarf.entries[FIRST], Attribute.NAME) is None


@pytest.mark.parametrize("tag", [Tag.TYPEDEF, Tag.ARRAY])
def test_a_type_that_holds_itself_is_refused(tag):
    dwarf = read([(tag, 0, Attribute.TYPE, REF1)], [1, FIRST])
    with pytest.raises(RegwiseError, match="nested deeper than the limit"):
        Layouts(dwarf).of(FIRST)


def test_a_huge_array_of_elements_that_hold_nothing_is_not_walked():
    kinds = [
        (Tag.REFERENCE, 0),
        (Tag.ARRAY, 1, Attribute.TYPE, REF1),
        (Tag.SUBRANGE, 0, Attribute.COUNT, SDATA),
    ]
    layout = Layouts(read(kinds, [1, 2, FIRST, 3, *[0x80] * 7, 1])).of(FIRST + 1)
    assert (layout.size, list(layout.leaves())) == (8 << 49, [])


@pytest.mark.parametrize(
    ("entries", "words"),
    [([1, 0] * 300, "deeper than the limit"), ([1], "cut short"), ([2], "abbreviation 2")],
    ids=["nested", "cut", "undefined"],
)
def test_damage_gets_a_message(entries, words):
    with pytest.raises(RegwiseError, match=words):
        read([(Tag.BLOCK, 1, Attribute.LINE, DATA1)], entries)
