"""Reading a file of budgets. Whatever is not understood is an error, or a check could not fail."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import msgspec

from regwise.model.check import Budget, Limited
from regwise.model.errors import RegwiseError
from regwise.storage.documents import TOML_LIMIT_BYTES, Format, parse_toml

_EXAMPLE = 'write each as `[[budget]]`, then `kernel = "GLOB"` and limits such as `spills = 0`'
_SETTINGS = (*get_args(Limited), "threads", "dynamic_shared")
_TOML = Format(
    name="valid TOML",
    record=dict[str, Any],
    help=_EXAMPLE,
    limit_bytes=TOML_LIMIT_BYTES,
    parse=parse_toml,
)


def read_budgets(path: Path) -> list[Budget]:
    document = _TOML.read(path)
    _refuse_unknown(document, ["budget"], str(path), _EXAMPLE)
    tables = document.get("budget")
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise RegwiseError(f"{path} has no budgets", _EXAMPLE)
    return [_budget(table, f"budget {n} of {path}") for n, table in enumerate(tables, start=1)]


def _budget(table: dict[str, Any], where: str) -> Budget:
    keys = Budget.__struct_fields__
    _refuse_unknown(table, keys, where, f"the keys are {', '.join(keys)}")
    try:
        budget = msgspec.convert(table, Budget)
    except msgspec.ValidationError as error:
        raise RegwiseError(f"{where} is not valid", _EXAMPLE, str(error)) from None
    if table.keys().isdisjoint(_SETTINGS):
        raise RegwiseError(f"{where} sets nothing", f"give any of {', '.join(_SETTINGS)}")
    return budget


def _refuse_unknown(keys: Iterable[str], known: Sequence[str], where: str, advice: str) -> None:
    for key in keys:
        if key not in known:
            close = " or ".join(f"`{each}`" for each in get_close_matches(key.lower(), known, n=2))
            help = f"did you mean {close}? {advice}" if close else advice
            raise RegwiseError(f"{where} has the unknown key `{key}`", help)
