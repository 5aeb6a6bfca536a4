"""Cleaning up after a regwise that cannot, because Ctrl-C, `kill -9` or a crash ended it at once.

Whatever must not outlive regwise has a watcher: a shell in a session of its own, asleep on a pipe.
When regwise dies, in whichever way, the pipe closes and the watcher does its job. So no code needs
a signal handler, and the way out that is taken daily is the same as the rarest.
"""

import os
import signal
import subprocess
from pathlib import Path
from typing import Self

_SCRIPT = Path(__file__).with_suffix(".sh")


class Watcher:
    """Should regwise die before `dismiss`, it kills the process followed, and removes `paths`."""

    def __init__(self, *paths: Path) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", _SCRIPT, *paths],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])},
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.dismiss()

    def follow(self, pid: int) -> None:
        self._tell(str(pid))

    def send(self, number: signal.Signals) -> None:
        """Signal the process followed, after its descendants. It returns before that is done."""
        self._tell(number.name.removeprefix("SIG"))

    def dismiss(self) -> None:
        self._shell.kill()
        self._shell.communicate()

    def _tell(self, line: str) -> None:
        assert self._shell.stdin
        self._shell.stdin.write(f"{line}\n".encode())
