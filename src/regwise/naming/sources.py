"""The source files that a module's line records name, read when first asked for."""

import codecs
import os
import re
from functools import cache
from pathlib import Path

from regwise.naming.terms import Line, Signature, Source
from regwise.ptx.syntax import Module

SIZE_LIMIT_BYTES = 16 * 2**20

_TOOLKIT_HEADER = re.compile(
    r"/(cuda[-\d.]*|cu\d+|cuda_\w+|targets/[^/]+)/(bin/\.\./+)?include/|^/usr/(lib/.*)?include/"
    r"|/triton/language/"
)


class Sources:
    """By the number of a `.file`. `folder` is searched for a file that has been moved."""

    def __init__(self, module: Module, folder: Path | None) -> None:
        self.paths = file_paths(module)
        self._folder = folder
        self._source = cache(self._read)
        self.line = cache(self._line)
        self.signature = cache(self._signature)

    def has(self, file: int) -> bool:
        return self._source(file) is not None

    def _line(self, file: int, number: int) -> Line | None:
        source = self._source(file)
        line = source.line(number) if source and number else None
        return line if line and line.text else None

    def _signature(self, file: int, line: int) -> Signature | None:
        source = self._source(file)
        return source.signature(line) if source else None

    def _read(self, file: int) -> Source | None:
        path = Path(self.paths.get(file, ""))
        moved = [self._folder / path, self._folder / path.name] if self._folder else []
        try:
            found = next(filter(Path.is_file, (path, *moved)), None)
            if found is None or found.stat().st_size > SIZE_LIMIT_BYTES:
                return None
            content = found.read_bytes().removeprefix(codecs.BOM_UTF8)
            if found.suffix == ".py":
                from regwise.naming.python_source import PythonSource

                return PythonSource(content)
        except (OSError, SyntaxError, ValueError):
            return None
        from regwise.naming.c_source import CSource

        return CSource(content)


def file_paths(module: Module) -> dict[int, str]:
    """With the escapes undone that compilers write for bytes outside ASCII."""
    return {
        number: os.fsdecode(
            path.encode().decode("unicode_escape", "replace").encode("latin-1", "replace")
        )
        for number, path in module.files.items()
    }


@cache
def is_toolkit_header(path: str) -> bool:
    return bool(_TOOLKIT_HEADER.search(path))
