"""Paths as a code host wants them: from the root of the repository."""

import os
from pathlib import Path

from regwise.model.check import Failure


def in_repository(file: str) -> str:
    """A file outside it keeps its absolute path."""
    root = Path(os.environ.get("GITHUB_WORKSPACE") or Path.cwd()).resolve()
    path = Path(file).resolve()
    return str(path.relative_to(root) if path.is_relative_to(root) else path)


def locate(failure: Failure) -> tuple[str, int | None]:
    """The line to blame, or else the file that holds the kernel."""
    if failure.place and failure.place.file:
        return in_repository(failure.place.file), failure.place.line
    return in_repository(failure.file), None
