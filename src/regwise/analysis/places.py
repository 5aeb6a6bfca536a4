"""The line to show for a machine instruction."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from regwise.model.kernel import Kernel
from regwise.model.report import Place
from regwise.naming.source.files import is_toolkit_header
from regwise.sass.program import Step
from regwise.sass.syntax import Instruction, Position
from regwise.storage.memo import lines_of
from regwise.storage.text import printable
from regwise.toolchain.demangle import short_name


class Places:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._files: dict[str, Sequence[str]] = {}

    def of_step(self, step: Step) -> Place:
        """A library routine has no lines of its own, and takes those of the call."""
        candidates = [step.instruction, *filter(None, [step.call])]
        position = next(filter(None, map(_users_position, candidates)), None)
        function = short_name(step.body.function.name)
        if position is None:
            return self.in_ptx(function, step.instruction.ptx_line, step.loop_depth)
        text = self._source_line(position)
        file, line = position
        return Place(function=function, file=file, line=line, text=text, loop_depth=step.loop_depth)

    def in_ptx(self, function: str, line: int | None, loop_depth: int) -> Place:
        """Lines of PTX mean something only to a user who gave PTX."""
        if not (line and self._kernel.origin == "ptx"):
            return Place(function=function, loop_depth=loop_depth)
        file, text = (
            printable(str(self._kernel.source)),
            _line(_lines(self._kernel.ptx or ""), line),
        )
        return Place(function=function, file=file, line=line, text=text, loop_depth=loop_depth)

    def _source_line(self, position: Position) -> str | None:
        """Only for a file just compiled: one that a cubin or PTX names may have changed since."""
        if not self._kernel.has_source:
            return None
        if position.file not in self._files:
            path = Path(position.file)
            self._files[position.file] = lines_of(path) if path.is_file() else ()
        return _line(self._files[position.file], position.line)


def _users_position(instruction: Instruction) -> Position | None:
    """The innermost line that is not in the toolkit's headers, if there is one."""
    known = [position for position in instruction.positions if position.line]
    own = (position for position in known if not is_toolkit_header(position.file))
    return next(own, known[0] if known else None)


@lru_cache(maxsize=2)
def _lines(ptx: str) -> list[str]:
    """The kernels of a module share them."""
    return ptx.split("\n")


def _line(lines: Sequence[str], number: int) -> str | None:
    return " ".join(lines[number - 1].split()) if number <= len(lines) else None
