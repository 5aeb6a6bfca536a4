"""While a recorded program runs, it decides what a signal means, and regwise waits for it."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

from regwise.toolchain.children import Child

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class SignalRelay:
    def __init__(self) -> None:
        self._received: set[int] = set()
        self._program: Child | None = None

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Begin before the program is started, so that no signal falls between the two."""
        with contextlib.ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for number in _SIGNALS:
                    if signal.getsignal(number) not in (signal.SIG_IGN, None):
                        stack.callback(signal.signal, number, signal.signal(number, self._pass_on))
            yield

    def lead_to(self, program: Child) -> None:
        self._program = program
        for number in list(self._received):
            program.send_signal(number)

    def raise_again(self) -> None:
        """Ctrl-C is how some programs are ended. The others were meant for regwise too."""
        for number in self._received - {signal.SIGINT}:
            signal.raise_signal(number)

    def _pass_on(self, number: int, _: object) -> None:
        self._received.add(number)
        # A terminal's Ctrl-C has reached the program already.
        if self._program and not (number == signal.SIGINT and _has_the_terminal()):
            self._program.send_signal(number)


def _has_the_terminal() -> bool:
    with contextlib.suppress(OSError), Path(os.ctermid()).open("rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
