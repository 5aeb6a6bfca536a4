"""Temporary folders that only their owner can enter, and that do not outlive regwise."""

import contextlib
import functools
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from regwise.storage.watcher import Watcher

PREFIX = "regwise-scratch-"
ABANDONED_SECONDS = 24 * 3600
"""Only age tells a leftover from the work of another machine that shares the disk."""


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """In `parent`, or else where temporary files belong. The path is absolute."""
    parent = (parent or Path(tempfile.gettempdir())).absolute()
    _remove_abandoned(parent)
    folder = parent / f"{PREFIX}{secrets.token_hex(6)}"
    with Watcher(folder):
        try:
            folder.mkdir(mode=0o700)
            yield folder
        except OSError as error:
            # A failed write names no file.
            error.filename = error.filename or str(parent)
            raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@functools.cache
def _remove_abandoned(parent: Path) -> None:
    """A power cut, or the end of a batch job, takes the watchers too."""
    for folder in parent.glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError):
            status = folder.lstat()
            if status.st_uid == os.getuid() and status.st_mtime < time.time() - ABANDONED_SECONDS:
                shutil.rmtree(folder)
