"""Reading and updating `regwise.toml`."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from regwise.model.errors import RegwiseError
from regwise.model.plan import FORMAT, PlanFile, TunedKernel
from regwise.storage.atomic import write_atomically
from regwise.storage.documents import TOML_LIMIT_BYTES, Format, parse_toml
from regwise.storage.locks import locked
from regwise.storage.text import read_text

_HEADING = (
    "# Plans of `regwise tune` and `regwise fit`, for `regwise apply` and `regwise-launch`.\n"
)
_PLAN_FILE = Format(
    name="a valid plan file",
    record=PlanFile,
    help="mend it, or delete it and run `regwise tune` again",
    limit_bytes=TOML_LIMIT_BYTES,
    parse=parse_toml,
    newest=("format", FORMAT),
)


def read_plans(path: Path) -> tuple[TunedKernel, ...]:
    if not path.is_file():
        raise RegwiseError(
            f"there is no plan file {path}", help="`regwise tune` or `regwise fit` writes one"
        )
    return _PLAN_FILE.read(path).kernels


def update_plans(
    path: Path, winners: Sequence[TunedKernel], obsolete: Sequence[TunedKernel] = ()
) -> None:
    """Add the winners in place of their kernels' earlier plans. Others, and comments, stay."""
    # Another run may be adding its own.
    with locked(path.resolve().parent):
        write_atomically(path, _updated(path, winners, obsolete))


def _updated(path: Path, winners: Sequence[TunedKernel], obsolete: Sequence[TunedKernel]) -> bytes:
    import tomlkit
    from tomlkit.items import Array

    if path.exists():
        read_plans(path)
        document = tomlkit.parse(read_text(path, "surrogateescape"))
        document["format"] = FORMAT
    else:
        document = tomlkit.parse(f"{_HEADING}format = {FORMAT}\n\n")
    # A table appended to `kernel = [...]` would be written as broken TOML.
    inline = document.pop("kernel").unwrap() if isinstance(document.get("kernel"), Array) else []
    tables = document.setdefault("kernel", tomlkit.aot())
    for table in inline:
        tables.append(table)
    # Static kernels of different files may share a name, so a name can have several plans.
    replaced = {(tuned.name, tuned.arch) for tuned in (*winners, *obsolete)}
    for index in reversed(range(len(tables))):
        if (tables[index]["name"], tables[index]["arch"]) in replaced:
            del tables[index]
    for winner in winners:
        tables.append(tomlkit.item(msgspec.to_builtins(winner)).add(tomlkit.nl()))
    if not tables:
        del document["kernel"]
    return tomlkit.dumps(document).encode(errors="surrogateescape")
