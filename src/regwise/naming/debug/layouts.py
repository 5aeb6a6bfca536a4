"""The members and elements of a type, by offset, spelled as the source would."""

from collections.abc import Iterator
from typing import NamedTuple

from regwise.model.errors import RegwiseError
from regwise.naming.debug.dwarf import Attribute, Dwarf, Entry, Tag

MAX_TYPE_DEPTH = 160

_ALIASES = frozenset({Tag.TYPEDEF, Tag.CONST, Tag.VOLATILE, Tag.RESTRICT})
_RECORDS = frozenset({Tag.STRUCT, Tag.CLASS, Tag.UNION})
_REFERENCES = frozenset({Tag.REFERENCE, Tag.RVALUE_REFERENCE})
# The insides of `std::array`, `cuda::std::array` and `__half`, which no user writes.
_HIDDEN_MEMBERS = frozenset({"_M_elems", "__elems_", "__x"})


class Leaf(NamedTuple):
    path: str  # `.vel.x`, `[3]`; empty for a scalar
    offset: int
    size: int


class Layout(NamedTuple):
    size: int
    members: tuple[tuple[str, int, "Layout"], ...] = ()
    element: "Layout | None" = None
    is_reference: bool = False
    is_closure: bool = False
    depth: int = 0  # of members and elements

    def leaves(self, start: int = 0, end: int | None = None) -> Iterator[Leaf]:
        """The scalars that overlap these bytes. Of a union's members, the first that has any."""
        end = self.size if end is None else min(end, self.size)
        if self.is_reference or start >= end:
            return
        if self.element is None and not self.members:
            yield Leaf("", 0, self.size)
        covered = 0
        for name, offset, inner in self._parts(start, end):
            if offset + inner.size <= covered:
                continue
            for leaf in inner.leaves(max(start - offset, 0), end - offset):
                if offset + leaf.offset >= covered:
                    covered = offset + leaf.offset + leaf.size
                    yield Leaf(name + leaf.path, offset + leaf.offset, leaf.size)

    def _parts(self, start: int, end: int) -> Iterator[tuple[str, int, "Layout"]]:
        if self.element and (stride := self.element.size):
            for index in range(start // stride, -(-end // stride)):
                yield f"[{index}]", index * stride, self.element
        yield from self.members


class Layouts:
    def __init__(self, dwarf: Dwarf) -> None:
        self._dwarf = dwarf
        self._known: dict[int | None, Layout] = {}

    def of(self, offset: int | None, depth: int = 0) -> Layout:
        """By the offset of a type's entry, which is within `depth` others."""
        if offset not in self._known:
            _check_depth(depth)
            self._known[offset] = self._read(offset, depth + 1)
        return self._known[offset]

    def _read(self, offset: int | None, depth: int) -> Layout:
        entry = self._dwarf.entries.get(offset or 0)
        if entry is None:
            return Layout(0)
        inner = entry.attributes.get(Attribute.TYPE)
        if entry.tag in _ALIASES:
            return self.of(inner, depth)
        if entry.tag == Tag.POINTER or entry.tag in _REFERENCES:
            return Layout(8, is_reference=entry.tag in _REFERENCES)
        if entry.tag == Tag.ARRAY:
            return _array(entry, self.of(inner, depth))
        size = entry.attributes.get(Attribute.BYTE_SIZE, 0)
        return self._record(entry, size, depth) if entry.tag in _RECORDS else Layout(size)

    def _record(self, entry: Entry, size: int, depth: int) -> Layout:
        members = []
        for child in entry.children:
            if child.tag not in (Tag.MEMBER, Tag.INHERITANCE):
                continue
            offset = self._dwarf.member_offset(child)
            name = child.attributes.get(Attribute.NAME, "")
            if offset is not None and Attribute.BIT_SIZE not in child.attributes:
                is_written = name and name not in _HIDDEN_MEMBERS and not name.startswith("__b_")
                layout = self.of(child.attributes.get(Attribute.TYPE), depth)
                members.append((f".{name}" if is_written else "", offset, layout))
        name = entry.attributes.get(Attribute.NAME, "")
        is_closure = name.startswith("_Z") and "Ul" in name
        height = _check_depth(max((layout.depth for _, _, layout in members), default=0) + 1)
        # An empty class has a size but holds nothing.
        return Layout(size if members else 0, tuple(members), is_closure=is_closure, depth=height)


def _array(entry: Entry, layout: Layout) -> Layout:
    for extent in reversed([c.attributes for c in entry.children if c.tag == Tag.SUBRANGE]):
        count = extent.get(Attribute.COUNT, extent.get(Attribute.UPPER_BOUND, -1) + 1)
        # Elements that hold nothing are not worth visiting, however many they are.
        element = layout if any(layout.leaves()) else Layout(0)
        layout = Layout(count * layout.size, element=element, depth=_check_depth(layout.depth + 1))
    return layout


def _check_depth(depth: int) -> int:
    if depth > MAX_TYPE_DEPTH:
        raise RegwiseError(f"a type is nested deeper than the limit of {MAX_TYPE_DEPTH}")
    return depth
