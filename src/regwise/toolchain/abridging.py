"""Demangled names cut to a length, keeping the words that tell them apart.

Under a framework every kernel begins and ends alike, and the user's own word lies in the middle:

    Kokkos::Impl::launch<Kokkos::Impl::For<Test::Grad<double>::Init, Kokkos::Range<…>, …> >

So namespaces go first, with the parameters of functions named inside. Then a name keeps its first
word, those at which it parts from the other names, and as many from the left as there is room for.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

LONGEST_NAME = 72
GAP = "..."

# `Outer<T>::` and `main::` before a lambda stay, since what follows them means little alone.
_NAMESPACES = re.compile(r"(?<![\w:])(?:\w+::)+(?=\w)(?!operator\b)")
_FUNCTION_ARGUMENT = re.compile(r"&\(([\w:]+)\([^()]*\)\)")
_AROUND_A_LAMBDA = re.compile(r"\([^()]+\)(?=( const)?::)")
_PIECE = re.compile(r"\W*\w+|\W+$")


def abridge(name: str, limit: int = LONGEST_NAME) -> str:
    return abridge_each([name], limit)[name]


def abridge_each(names: Iterable[str], limit: int = LONGEST_NAME) -> dict[str, str]:
    """By name, for names that are shown together."""
    plain = {name: name if len(name) <= limit else as_in_source(name) for name in names}
    pieces = {name: _PIECE.findall(text) for name, text in plain.items()}
    partings = _partings(pieces)
    return {
        name: text if len(text) <= limit else _cut(pieces[name], partings[name], limit)
        for name, text in plain.items()
    }


def without_middle(text: str, limit: int) -> str:
    half = (limit - len(GAP)) // 2
    return text if len(text) <= limit else f"{text[:half]}{GAP}{text[-half:]}"


def as_in_source(name: str) -> str:
    bare = _AROUND_A_LAMBDA.sub("()", _FUNCTION_ARGUMENT.sub(r"&\1", name))
    return _NAMESPACES.sub("", bare).replace(" >", ">")


def _partings(pieces: dict[str, list[str]]) -> dict[str, list[int]]:
    """For each name, the places where it differs from another that was the same until there."""
    partings: dict[str, list[int]] = {name: [] for name in pieces}
    groups, place = [list(pieces)], 0
    while groups := [group for group in groups if len(group) > 1]:
        alike, groups = groups, []
        for group in alike:
            by_piece = defaultdict(list)
            for name in (name for name in group if place < len(pieces[name])):
                by_piece[pieces[name][place]].append(name)
            for names in by_piece.values():
                for name in names if len(names) < len(group) else ():
                    partings[name].append(place)
            groups += by_piece.values()
        place += 1
    return partings


def _cut(pieces: Sequence[str], partings: Sequence[int], limit: int) -> str:
    if len(pieces[0]) + len(GAP) > limit:
        return without_middle("".join(pieces), limit)
    # The last parting is from the nearest of the others.
    wanted = [*partings[-1:], *partings[:-1]]
    if not wanted and pieces[-1] == ">":
        # Instances of a plain template differ in their last argument.
        wanted = [len(pieces) - 2, len(pieces) - 1]
    kept = {0}
    for place in wanted:
        if len(_joined(pieces, kept | {place})) <= limit:
            kept.add(place)
    for place in range(len(pieces)):
        if len(_joined(pieces, kept | {place})) > limit:
            break
        kept.add(place)
    return _joined(pieces, kept)


def _joined(pieces: Sequence[str], kept: set[int]) -> str:
    text = "".join(
        pieces[place] if place - 1 in kept or not place else GAP + pieces[place].lstrip(" ,<>:")
        for place in sorted(kept)
    )
    return text if len(pieces) - 1 in kept else text + GAP
