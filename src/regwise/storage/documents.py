"""JSON or TOML to a record, within limits on size and nesting."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from regwise.model.errors import RegwiseError
from regwise.storage.sizes import read_at_most
from regwise.storage.text import decode

TOML_LIMIT_BYTES = 16 << 20
KEY_PARTS_LIMIT = 32
"""Of a dotted key, for which tomllib needs the square of its length in time and memory."""

_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{KEY_PARTS_LIMIT}}}")

Record = TypeVar("Record")


def parse_toml(content: bytes) -> dict[str, Any]:
    import tomllib

    text = decode(content)
    if _LONG_KEY.search(text):
        raise ValueError(f"a key has more parts than the limit of {KEY_PARTS_LIMIT}")
    return tomllib.loads(text)


class Format(Struct, Generic[Record], frozen=True, kw_only=True):
    """One kind of file that holds a record."""

    name: str
    """As it ends the sentence `FILE is not ...`."""
    record: type[Record]
    help: str
    limit_bytes: int
    parse: Callable[[bytes], Any] = json.loads
    newest: tuple[str, int] | None = None
    """The key that gives a file's version, and the last version that is understood."""

    def read(self, path: Path) -> Record:
        try:
            with path.open("rb") as file:
                document = self.parse(read_at_most(file, self.limit_bytes, self.help))
            if self.newest and isinstance(document, dict):
                _refuse_newer(path, document, *self.newest)
            return msgspec.convert(document, self.record)
        except OSError as error:
            raise RegwiseError(f"cannot read {path}: {error.strerror}", self.help) from None
        except (ValueError, msgspec.ValidationError) as error:
            cause = str(error)
        except RecursionError:
            cause = "its values are nested too deeply"
        raise RegwiseError(f"{path} is not {self.name}", self.help, cause)


def _refuse_newer(path: Path, document: dict[str, Any], key: str, newest: int) -> None:
    if isinstance(version := document.get(key), int) and version > newest:
        raise RegwiseError(
            f"{path} has {key} {version}, and this regwise reads up to {newest}",
            help="upgrade regwise",
        )
