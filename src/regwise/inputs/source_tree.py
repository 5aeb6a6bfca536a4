"""The source files under a folder, and those of them that compile some kernels."""

import os
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from regwise.storage.recordings import is_recording

UNIT_SUFFIXES = (".cu", ".cc", ".cpp", ".cxx")
_SOURCE_SUFFIXES = {
    ".cu",
    ".cuh",
    ".h",
    ".hh",
    ".hpp",
    ".hxx",
    ".c",
    ".cc",
    ".cpp",
    ".cxx",
    ".inl",
    ".inc",
}
_INCLUDE = re.compile(rb'#\s*include\s*["<](?:[^">\n]*/)?([^">\n]+)')


def find_sources(
    folder: Path, names: Collection[str], most_folders: int | None = None
) -> list[Path]:
    """The files that mention one of `names` beside `__global__`, themselves or by includes.

    Headers are left out. Whether a .cpp file is compiled as CUDA, only its build can tell.
    """
    mention = re.compile(rb"\b(%s)\b" % b"|".join(re.escape(name.encode()) for name in names))
    includes, reaching = {}, set()
    for path in source_files(folder, most_folders):
        text = path.read_bytes()
        includes[path] = set(map(os.fsdecode, _INCLUDE.findall(text)))
        if b"__global__" in text and mention.search(text):
            reaching.add(path)
    added = reaching
    while added:
        included = {path.name for path in added}
        added = {path for path in includes if includes[path] & included} - reaching
        reaching = reaching | added
    return sorted(path for path in reaching if path.suffix in UNIT_SUFFIXES)


def source_files(folder: Path, most_folders: int | None = None) -> Iterator[Path]:
    for parent, folders, files in islice(os.walk(folder), most_folders):
        here = Path(parent)
        folders[:] = [
            name
            for name in folders
            if not (
                name.startswith(".")
                or name == "CMakeFiles"
                or (here / name / "pyvenv.cfg").exists()
                or is_recording(here / name)
            )
        ]
        paths = (here / name for name in files)
        yield from (path for path in paths if path.suffix in _SOURCE_SUFFIXES and path.is_file())
