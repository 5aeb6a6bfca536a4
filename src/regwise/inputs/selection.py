"""Choosing kernels by name, as `-k` does."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache

from regwise.model.errors import RegwiseError
from regwise.toolchain.abridging import GAP, abridge_each, as_in_source
from regwise.toolchain.demangle import demangle, short_name

_NAMES_LISTED = 8


def matches(pattern: str, name: str) -> bool:
    """Whether the glob fits the mangled `name`, or any way that a person would write it.

    For `void ns::flux<double>(double*)` those are that whole signature, `ns::flux<double>`,
    `ns::flux`, and the last two without `ns::`. Spaces do not count. A name as a table abridges it
    fits too.
    """
    wanted = pattern.replace(" ", "").replace(GAP, "*")
    # Among a library's names, nearly all are ruled out by a word that they lack.
    if words := _words(wanted):
        text = f"{name} {demangle(name).replace(' ', '')}"
        if not all(word in text for word in words):
            return False
    spellings = (spelling.replace(" ", "") for spelling in _spellings(name))
    return any(wanted == spelling or fnmatchcase(spelling, wanted) for spelling in spellings)


def select(pattern: str | None, names: Sequence[str], where: str) -> list[str]:
    """The names that match, or an error that lists the nearest."""
    if pattern is None:
        return list(names)
    chosen = [name for name in names if matches(pattern, name)]
    if not chosen:
        raise no_match(pattern, names, where)
    return chosen


def no_match(
    pattern: str, names: Sequence[str], where: str, lister: str = "leave out -k"
) -> RegwiseError:
    known = list(dict.fromkeys(short_name(name) for name in names))
    templates = list(dict.fromkeys(name.partition("<")[0] for name in known))
    holding = sum(pattern in name for name in known) if pattern.isidentifier() else 0
    if holding:
        advice = f"that is only part of a name; `-k '*{pattern}*'` matches {holding:,}"
    elif len(known) <= _NAMES_LISTED:
        advice = f"its kernels are {', '.join(abridge_each(known).values())}"
    elif close := get_close_matches(pattern, known if "<" in pattern else templates, n=3):
        advice = (
            f"the nearest of its {len(names):,} kernels: {', '.join(abridge_each(close).values())}"
        )
    else:
        advice = f"{lister} to list its {len(names):,} kernels"
    return RegwiseError(f"no kernel in {where} matches `{pattern}`", help=advice)


@cache
def _words(pattern: str) -> list[str]:
    return re.findall(r"\w+", pattern.partition("[")[0])


def _spellings(name: str) -> Iterator[str]:
    qualified, bracket, arguments = short_name(name).partition("<")
    bare = qualified.rpartition("::")[2]
    template = bracket + arguments
    yield from (name, demangle(name), qualified + template, qualified, bare + template, bare)
    yield as_in_source(short_name(name))
