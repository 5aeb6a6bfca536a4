"""The kernels that an interrupted `tune` had finished, for the next run to go on from."""

import contextlib

import msgspec

from regwise.storage import cache
from regwise.tuning.kernel import Result


class Checkpoint:
    """`identity` is the recording and every option that a verdict depends on."""

    def __init__(self, *identity: object) -> None:
        self._key = cache.cache_key("by number", *map(repr, identity))
        self.results: dict[int, Result] = {}
        """By the kernel's number, since those of a cluster end in any order."""
        self.is_unfinished = False
        # It is empty once finished, and another release of regwise may have stored other fields.
        with contextlib.suppress(msgspec.DecodeError):
            stored = cache.load("tuning", self._key) or b""
            self.results = msgspec.json.decode(stored, type=dict[int, Result])
            self.is_unfinished = True

    def save(self) -> None:
        cache.store("tuning", self._key, msgspec.json.encode(self.results))

    def finish(self) -> None:
        cache.store("tuning", self._key, b"")
