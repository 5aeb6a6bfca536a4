"""Writing files so that a reader, or a crash, sees the old content or the new and nothing else."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from regwise.storage.watcher import Watcher


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path`, keeping its permissions and following it if it is a link."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        with _blaming(path):
            path.write_bytes(content)
    else:
        write_together({path: content})


def write_together(files: Mapping[Path, bytes]) -> None:
    """As `write_atomically`, but none is replaced until the disk has taken them all."""
    drafts = {path: path.resolve().with_name(f".{secrets.token_hex(8)}.part") for path in files}
    with Watcher(*drafts.values()):
        try:
            for path, draft in drafts.items():
                with _blaming(path), draft.open("xb") as file:
                    if path.exists():
                        shutil.copymode(path, draft)
                    file.write(files[path])
                    file.flush()
                    os.fsync(file.fileno())
            for path, draft in drafts.items():
                with _blaming(path):
                    draft.replace(path.resolve())
        finally:
            for draft in filter(os.path.exists, drafts.values()):
                draft.unlink()


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """An error would name the draft, or no file at all."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
