"""Ctrl-C for the commands. It is a file of its own because they import it before all else."""

import os
import signal


def exit_on_interrupt() -> None:
    """End at once, as for SIGTERM, with no traceback and no wait for threads: watchers clean up."""
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
