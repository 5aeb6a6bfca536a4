"""Telling a recording, which may be anyone's, from the user's own folders."""

import os
from pathlib import Path

from regwise.model.recording import MANIFEST


def is_recording(folder: Path) -> bool:
    return os.path.lexists(folder / MANIFEST) and os.path.lexists(folder / "processes")


def is_in_recording(path: Path) -> bool:
    """By its name, or by where its links lead."""
    return any(map(is_recording, {*path.absolute().parents, *path.resolve().parents}))
