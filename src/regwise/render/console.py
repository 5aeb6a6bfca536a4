"""The two consoles: results go to `stdout`, progress and errors to `stderr`.

Names, paths and source lines are the user's, so no string is read as markup, and no character in
one can steer the terminal. For style, pass a `rich.text.Text`.
"""

import io
from collections.abc import Callable, Iterable
from typing import Any

from rich.console import (
    Console,
    ConsoleOptions,
    ConsoleRenderable,
    Group,
    RenderableType,
    RenderHook,
)
from rich.segment import Segment
from rich.text import Text

from regwise.model.errors import RegwiseError
from regwise.storage.text import harmless

# Of a compiler's errors the first is the cause, and must not scroll out of sight.
_DETAIL_LINES = 40
_HTML = '<pre style="line-height:1.3;overflow-x:auto;white-space:pre">{code}</pre>'


class _PlainConsole(Console):
    def __init__(self, *, stderr: bool, **settings: Any) -> None:
        # Soft wrapping leaves a long path or command on one line, where it can be copied.
        super().__init__(
            stderr=stderr,
            markup=False,
            emoji=False,
            highlight=False,
            soft_wrap=True,
            force_jupyter=False,
            **settings,
        )

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        for segment in super().render(renderable, options):
            if segment.control or segment.text.isprintable():
                yield segment
            else:
                yield Segment(harmless(segment.text), segment.style)

    def on_broken_pipe(self) -> None:
        # rich would exit with status 1, which here means that a check found a regression.
        self.quiet = True
        raise BrokenPipeError


stdout: Console = _PlainConsole(stderr=False)
stderr: Console = _PlainConsole(stderr=True)


class _Diversion(RenderHook):
    def __init__(self, target: Console) -> None:
        self._target = target

    def process_renderables(self, renderables: list[ConsoleRenderable]) -> list[ConsoleRenderable]:
        self._target.print(Group(*renderables))
        return []


def printed_as_html(print_it: Callable[[], None]) -> str:
    """What `print_it` sends to `stdout`, which shows none of it."""
    page = _PlainConsole(stderr=False, file=io.StringIO(), record=True, width=stdout.width)
    stdout.push_render_hook(_Diversion(page))
    try:
        print_it()
    finally:
        stdout.pop_render_hook()
    return page.export_html(inline_styles=True, code_format=_HTML)


def print_error(error: RegwiseError) -> None:
    stderr.print(Text.assemble(("error: ", "bold red"), (error.message, "bold")))
    lines = (error.detail or "").splitlines()
    for line in lines[:_DETAIL_LINES]:
        stderr.print(f"  {line}".rstrip())
    if len(lines) > _DETAIL_LINES:
        stderr.print(f"  and {len(lines) - _DETAIL_LINES} more lines")
    if error.help:
        stderr.print(Text.assemble(("help: ", "bold cyan"), error.help))
