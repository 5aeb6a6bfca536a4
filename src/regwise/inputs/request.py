"""What every kind of input is asked for."""

import io
from pathlib import Path

from msgspec import Struct


class Request(Struct, frozen=True, kw_only=True):
    path: Path
    content: bytes
    pattern: str | None
    arch: str | None
    flags: tuple[str, ...]

    @property
    def text(self) -> str:
        return io.TextIOWrapper(io.BytesIO(self.content), "utf-8-sig", errors="replace").read()
