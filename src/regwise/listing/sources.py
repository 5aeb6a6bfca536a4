"""The text of the source lines that a kernel's code is credited to."""

from pathlib import Path

from regwise.inputs.kinds import SIZE_LIMIT_BYTES
from regwise.model.listing import SourceLine
from regwise.sass.syntax import Position
from regwise.storage.memo import lines_of


class Sources:
    """`compiled` is the PTX or cubin that names the files, or None if regwise just built them."""

    def __init__(self, compiled: Path | None) -> None:
        self._compiled = compiled
        self._files: dict[str, tuple[str, ...] | str] = {}

    def line(self, position: Position) -> SourceLine:
        text = self.as_written(position)
        return SourceLine(*position, text and " ".join(text.split()))

    def as_written(self, position: Position) -> str | None:
        if position.file not in self._files:
            self._files[position.file] = self._read(Path(position.file))
        lines = self._files[position.file]
        is_known = not isinstance(lines, str) and 0 < position.line <= len(lines)
        return lines[position.line - 1] if is_known else None

    def why_missing(self, file: str) -> str | None:
        found = self._files.get(file)
        return f"the text of {file} is not shown: {found}" if isinstance(found, str) else None

    def _read(self, path: Path) -> tuple[str, ...] | str:
        """The lines, or why there are none."""
        try:
            status = path.stat()
            if not path.is_file() or status.st_size > SIZE_LIMIT_BYTES:
                return "it is no source file"
            if self._compiled and status.st_mtime > self._compiled.stat().st_mtime:
                return f"it is newer than {self._compiled.name}, so its lines may have moved"
            return lines_of(path)
        except OSError as error:
            return (error.strerror or "it cannot be read").lower()
