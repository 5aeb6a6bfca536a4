"""Starting a process that ends, with all that it starts, when regwise does."""

import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from regwise.storage.watcher import Watcher


class Child(subprocess.Popen[Any]):
    """Use it in `with`, which kills it if it still runs.

    It stays in regwise's process group, where the terminal's Ctrl-C and Ctrl-Z reach it.
    """

    def __init__(self, command: Sequence[str | Path], **options: Any) -> None:
        self._watcher = Watcher()
        try:
            super().__init__(command, **options)
        except BaseException:
            self._watcher.dismiss()
            raise
        self._watcher.follow(self.pid)

    def send_signal(self, sig: int) -> None:
        """To its descendants too: killing nvcc alone would leave its stages running."""
        try:
            if self.poll() is None:
                self._watcher.send(signal.Signals(sig))
        except (BrokenPipeError, ValueError):  # the watcher was killed, or has just been dismissed
            super().send_signal(sig)

    def __exit__(self, *failure: Any) -> None:
        with self._watcher:
            self.kill()
            self.wait()
            super().__exit__(*failure)
