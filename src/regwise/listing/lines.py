"""`--line`: which code it means, and what to suggest when that is none."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from regwise.analysis.listings import start_listings
from regwise.analysis.study import Study
from regwise.listing.entries import Entry, chains_in_ptx, list_entries
from regwise.model.errors import RegwiseError
from regwise.sass.syntax import Position

_SPELLING = re.compile(r"(?:(?P<file>.+):)?(?P<first>[0-9]{1,9})(?:-(?P<last>[0-9]{1,9}))?", re.S)
_FILES_LISTED = 6


class LineRange(NamedTuple):
    file: str | None
    first: int
    last: int

    def __str__(self) -> str:
        numbers = f"{self.first}-{self.last}" if self.first < self.last else str(self.first)
        return f"{self.file}:{numbers}" if self.file else numbers


def parse_range(text: str) -> LineRange:
    if found := _SPELLING.fullmatch(text.strip()):
        first, last = int(found["first"]), int(found["last"] or found["first"])
        if 1 <= first <= last:
            return LineRange(found["file"], first, last)
    raise RegwiseError(
        f"`{text}` is not a line or a range of lines", help="write it as 88, 80-95 or flux.cuh:88"
    )


def entries_at(
    studies: Sequence[Study], wanted: LineRange, given: Path
) -> dict[Study, list[Entry]]:
    """Where the PTX says which lines a kernel has, the other kernels are never disassembled."""
    origin, has_source = studies[0].kernel.origin, studies[0].kernel.has_source
    places = partial(_places, ptx_file=str(given) if origin == "ptx" else None)
    entries_of = cache(list_entries)
    stated = {study: chains_in_ptx(study) if has_source else [] for study in studies}
    start_listings([study.subject for study in studies if not stated[study]])
    with_code = {
        study: set(chain.from_iterable(chains or map(places, entries_of(study))))
        for study, chains in stated.items()
    }
    known = set[Position]().union(*with_code.values())
    # A bare number is a line of the source given. If that only includes its kernels, or what was
    # given is compiled, it is a line of the file that defines them, as in explain.
    files = {position.file for position in known}
    homes = {file for file in files if has_source and _is_named(file, str(given))}
    if not homes:
        chains = (stated[s] or [e.chain for e in entries_of(s) if e.chain] for s in studies)
        homes = {own[0][0].file for own in chains if own} or {str(given)}
    lines = _choose_lines(wanted, known, given, homes)
    having = [study for study in studies if not lines.isdisjoint(with_code[study])]
    start_listings([study.subject for study in having if stated[study]])
    chosen = {
        study: entries
        for study in having
        if (entries := [e for e in entries_of(study) if not lines.isdisjoint(places(e))])
    }
    if not chosen:
        raise _no_code(wanted, {min(lines).file}, known - lines)
    return chosen


def _places(entry: Entry, ptx_file: str | None) -> tuple[Position, ...]:
    """Someone who gave PTX may ask for its lines too."""
    line = entry.ptx.instruction.line if entry.ptx else None
    if entry.step and not entry.ptx:
        line = entry.step.instruction.ptx_line
    return (*entry.chain, Position(ptx_file, line)) if ptx_file and line else entry.chain


def _choose_lines(
    wanted: LineRange, known: set[Position], given: Path, homes: Collection[str]
) -> set[Position]:
    """Those of the lines that have code. `homes` are the files that a bare number may refer to."""
    if not known:
        raise RegwiseError(
            f"{given} does not say which lines its code comes from",
            help="build it with -lineinfo, or leave out --line",
        )
    sizes = Counter(position.file for position in sorted(known))
    files = {file for file in sizes if _is_named(file, wanted.file)} if wanted.file else set(homes)
    if not files:
        listed = _first_few(file for file, _ in sizes.most_common())
        raise RegwiseError(f"no code comes from {wanted.file}", f"there is code from {listed}")
    if len(files) > 1 and not wanted.file:
        raise RegwiseError(
            f"the kernels of {given} are in several files: {_first_few(sorted(files))}",
            help=f"say which, as --line {Path(min(files)).name}:{wanted}, or pick one with -k",
        )
    chosen = {at for at in known if at.file in files and wanted.first <= at.line <= wanted.last}
    if not chosen:
        raise _no_code(wanted, files, known)
    return chosen


def _no_code(wanted: LineRange, files: set[str], known: set[Position]) -> RegwiseError:
    lines = sorted(position.line for position in known if position.file in files)
    before = [line for line in lines if line < wanted.first][-1:]
    after = [line for line in lines if line > wanted.last][:1]
    message = f"no code comes from {wanted._replace(file=wanted.file or Path(min(files)).name)}"
    if before and after:
        return RegwiseError(message, f"the nearest lines with code are {before[0]} and {after[0]}")
    nearest = (f"the nearest line with code is {line}" for line in before + after)
    return RegwiseError(message, next(nearest, "leave out --line to see what there is"))


def _first_few(files: Iterable[str]) -> str:
    names = list(dict.fromkeys(Path(file).name for file in files))
    more = len(names[_FILES_LISTED:])
    return ", ".join(names[:_FILES_LISTED]) + (f" and {more} more" if more else "")


def _is_named(file: str, name: str) -> bool:
    parts = Path(name).parts
    ends_alike = Path(file).parts[-len(parts) :] == parts
    return ends_alike or os.path.realpath(file) == os.path.realpath(name)
