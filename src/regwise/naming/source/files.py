"""The source files that a module's line records name, read when first asked for."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from regwise.naming.source.terms import Line, Signature, Source
from regwise.ptx.syntax import Module
from regwise.storage.memo import until_changed
from regwise.storage.text import decode, read_text

SIZE_LIMIT_BYTES = 16 * 2**20

_MOST_HEADERS = 64
_ACCESSOR = re.compile(r"#[ \t]*define[ \t]+(\w+)\([^()]*\)[\s\\(]*(\w+)[ \t]*\[")
_INCLUDE = re.compile(r'#[ \t]*include[ \t]*"([^"\n]+)"')
_TOOLKIT_HEADER = re.compile(
    r"/(cuda[-\d.]*|cu\d+|cuda_\w+|targets/[^/]+)/(bin/\.\./+)?include/|^/usr/(lib/.*)?include/"
    r"|/triton/language/|/warp/native/|/numba(_cuda)?/(cuda|np|cpython|numba)/"
)


class Sources:
    """By the number of a `.file`. A file that has been moved is looked for beside `main`."""

    def __init__(
        self,
        module: Module,
        main: Path | None,
        parameters: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.parameters = parameters or {}
        """By function, where its compiler has said what became of the source's."""
        self.paths = module.paths
        self._main = main
        self.numbers = {path: number for number, path in self.paths.items()}
        self._source = cache(self._read)
        self.line = cache(self._line)
        self.signature = cache(self._signature)

    def _line(self, file: int, number: int) -> Line | None:
        source = self._source(file)
        line = source.line(number) if source and number else None
        return line if line and line.text else None

    def _signature(self, file: int, line: int) -> Signature | None:
        source = self._source(file)
        return source.signature(line) if source else None

    def _read(self, file: int) -> Source | None:
        path = Path(self.paths.get(file, ""))
        moved = [self._main.parent / path, self._main.parent / path.name] if self._main else []
        content = next(filter(None, map(read_source, (path, *moved))), None)
        if content is None:
            return None
        if path.suffix == ".py":
            from regwise.naming.source.python import PythonSource

            try:
                return PythonSource(content)
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                return None
        from regwise.naming.source.c import CSource

        return CSource(content, self._accessors)

    @cached_property
    def _accessors(self) -> dict[str, str]:
        """A header with only macros has no line records, so includes are followed too."""
        files = [Path(path) for path in self.paths.values() if not is_toolkit_header(path)]
        files = list(dict.fromkeys([*files, *filter(None, [self._main])]))
        found: dict[str, str] = {}
        for file in files:
            accessors, includes = _directives(file)
            found.update(accessors)
            included = {file.parent / name for name in includes}.difference(files)
            files += sorted(included)[: max(0, _MOST_HEADERS - len(files))]
        return found


@until_changed
def _directives(path: Path) -> tuple[dict[str, str], list[str]]:
    """The accessor macros that a file defines, and the names that it includes in quotes."""
    text = decode(read_source(path) or b"")
    return dict(_ACCESSOR.findall(text)), _INCLUDE.findall(text)


@until_changed
def read_source(path: Path) -> bytes | None:
    """As bytes again, since clang and the parsers count columns in them."""
    try:
        if not path.is_file() or path.stat().st_size > SIZE_LIMIT_BYTES:
            return None
        return read_text(path, "surrogateescape").encode(errors="surrogateescape")
    except (OSError, ValueError):
        return None


@cache
def is_toolkit_header(path: str) -> bool:
    return bool(_TOOLKIT_HEADER.search(path))
