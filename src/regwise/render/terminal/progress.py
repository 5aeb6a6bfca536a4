"""Progress on standard error: one changing line on a terminal, and a line a kernel in a log."""

import contextlib
from collections.abc import Callable, Iterator

from rich.text import Text

from regwise.render.console import stderr
from regwise.toolchain.abridging import abridge


@contextlib.contextmanager
def showing_progress() -> Iterator[Callable[[str, str], None]]:
    """Nothing is drawn before the first call, so a program being recorded has the terminal."""
    status = stderr.status("")
    subjects: list[str] = []

    def show(subject: str, step: str) -> None:
        if stderr.is_terminal:
            status.update(Text(f"{abridge(subject)}: {step}", no_wrap=True, overflow="ellipsis"))
            status.start()
            # A signal ends regwise at once, and would leave the cursor hidden.
            stderr.show_cursor()
        elif subject not in subjects:
            stderr.print(f"{abridge(subject)}: {step}")
            subjects.append(subject)

    try:
        yield show
    finally:
        status.stop()
