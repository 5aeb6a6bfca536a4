"""Telling a recording, which may be anyone's, from the user's own folders."""

from pathlib import Path

from regwise.model.recording import MANIFEST


def is_recording(folder: Path) -> bool:
    return (folder / "processes").is_dir() and (folder / MANIFEST).exists()
