"""What `explain --json` or `scan --json` printed, as one side of a comparison."""

import re
from pathlib import Path

from msgspec import Struct

from regwise.model.report import KernelReport
from regwise.storage.documents import Format

_OPENING = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')


class SavedKernel(KernelReport, frozen=True, kw_only=True):
    file: str = ""
    member: str | None = None


class Saved(Struct, frozen=True, kw_only=True):
    schema: int
    ptxas_version: str | None = None
    paths: tuple[str, ...] = ()
    kernels: tuple[SavedKernel, ...]


_SAVED = Format(
    name="a report of `explain` or `scan`",
    record=Saved,
    help="save one with `regwise explain FILE --json` or `regwise scan PATH --json`",
    limit_bytes=1 << 30,
    newest=("schema", 1),
)


def is_saved_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == ".json" or bool(_OPENING.match(file.read(64)))


def read_saved_report(path: Path) -> Saved:
    return _SAVED.read(path)
