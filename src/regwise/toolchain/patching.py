"""Compiling source as it would be after an edit. A copy is edited, never the user's files."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from regwise.storage.scratch import scratch_folder
from regwise.toolchain.nvcc import Compilation, compile_to_ptx

_ABSOLUTE_PATH = re.compile(r"(^|^-I|^-isystem|[=,])(/[^,]*)")


def compile_patched(
    dependencies: Sequence[Path], flags: Sequence[str], arch: str, patched: Mapping[Path, bytes]
) -> Compilation:
    """`dependencies` are those of the original, the source first. `patched` is by resolved path."""
    with patched_copy(dependencies, flags, patched) as (source, moved, folder):
        return compile_to_ptx(source, moved, arch, cwd=folder)


@contextlib.contextmanager
def patched_copy(
    dependencies: Sequence[Path], flags: Sequence[str], patched: Mapping[Path, bytes]
) -> Iterator[tuple[Path, list[str], Path]]:
    """The source, the flags and the working folder of the copy."""
    with scratch_folder() as root:

        def copy_of(path: Path | str) -> Path:
            return Path(f"{root}{os.path.normpath(Path(path).absolute())}")

        copy_of(".").mkdir(parents=True)
        # `sub/../x.h` needs `sub` to exist, and a response file is no dependency.
        named = (Path(word.rpartition("=")[2]) for word in flags)
        for path in (*dependencies, *filter(os.path.isfile, named)):
            for folder in path.absolute().parents:
                copy_of(folder).mkdir(parents=True, exist_ok=True)
            if path.resolve() in patched:
                copy_of(path).write_bytes(patched[path.resolve()])
            else:
                shutil.copyfile(path, copy_of(path))

        def redirect(found: re.Match[str]) -> str:
            holds_patch = any(file.is_relative_to(Path(found[2]).resolve()) for file in patched)
            return f"{found[1]}{copy_of(found[2])}" if holds_patch else found[0]

        moved = [_ABSOLUTE_PATH.sub(redirect, word) for word in flags]
        yield copy_of(dependencies[0]), moved, copy_of(".")
