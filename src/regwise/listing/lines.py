"""`--line`: which code it means, and what to suggest when that is none."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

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


def choose_lines(
    wanted: LineRange, known: set[Position], given: Path, homes: Collection[str]
) -> set[Position]:
    """Those of the lines that have code. `homes` are the files that a bare number may refer to."""
    if not known:
        raise RegwiseError(
            f"{given} does not say which lines its code comes from",
            help="build it with -lineinfo, or leave out --line",
        )
    sizes = Counter(position.file for position in sorted(known))
    files = {file for file in sizes if is_named(file, wanted.file)} if wanted.file else set(homes)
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
        raise no_code(wanted, files, known)
    return chosen


def no_code(wanted: LineRange, files: set[str], known: set[Position]) -> RegwiseError:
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


def is_named(file: str, name: str) -> bool:
    parts = Path(name).parts
    ends_alike = Path(file).parts[-len(parts) :] == parts
    return ends_alike or os.path.realpath(file) == os.path.realpath(name)
