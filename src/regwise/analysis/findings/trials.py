"""Remedies, compiled before they are given."""

from collections.abc import Sequence


class Trials:
    """One for each file that is explained. `flags` are those that the user gave with it."""

    def __init__(self, flags: Sequence[str]) -> None:
        self._flags = flags
