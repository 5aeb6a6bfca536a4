"""The two consoles: results go to `stdout`, progress and errors to `stderr`.

Names, paths and source lines are the user's, so no string is read as markup, and no character in
one can steer the terminal. For style, pass a `rich.text.Text`.
"""

from collections.abc import Iterable

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.text import Text

from regwise.model.errors import RegwiseError

_UNSAFE = (
    *(code for code in range(0x20) if chr(code) not in "\n\t"),
    *range(0x7F, 0xA0),
    *range(0x202A, 0x202F),  # these and the next reorder the text around them
    *range(0x2066, 0x206A),
    *range(0xD800, 0xE000),  # bytes of a file name that are not UTF-8
)
# Of a compiler's errors the first is the cause, and must not scroll out of sight.
_DETAIL_LINES = 40
_HARMLESS = dict.fromkeys(_UNSAFE, "\N{REPLACEMENT CHARACTER}")


class _PlainConsole(Console):
    def __init__(self, *, stderr: bool) -> None:
        # Soft wrapping leaves a long path or command on one line, where it can be copied.
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        for segment in super().render(renderable, options):
            if segment.control or segment.text.isprintable():
                yield segment
            else:
                yield Segment(segment.text.translate(_HARMLESS), segment.style)

    def on_broken_pipe(self) -> None:
        # rich would exit with status 1, which here means that a check found a regression.
        self.quiet = True
        raise BrokenPipeError


stdout: Console = _PlainConsole(stderr=False)
stderr: Console = _PlainConsole(stderr=True)


def print_error(error: RegwiseError) -> None:
    stderr.print(Text.assemble(("error: ", "bold red"), (error.message, "bold")))
    lines = (error.detail or "").splitlines()
    for line in lines[:_DETAIL_LINES]:
        stderr.print(f"  {line}".rstrip())
    if len(lines) > _DETAIL_LINES:
        stderr.print(f"  and {len(lines) - _DETAIL_LINES} more lines")
    if error.help:
        stderr.print(Text.assemble(("help: ", "bold cyan"), error.help))
