"""Reading and updating `regwise.toml`."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from regwise.model.errors import RegwiseError
from regwise.model.plan import FORMAT, PlanFile, TunedKernel
from regwise.storage.atomic import write_atomically
from regwise.storage.text import read_text

_HEADING = (
    "# Plans of `regwise tune` and `regwise fit`, for `regwise apply` and `regwise-launch`.\n"
)


def read_plans(path: Path) -> tuple[TunedKernel, ...]:
    if not path.is_file():
        raise RegwiseError(
            f"there is no plan file {path}", help="`regwise tune` or `regwise fit` writes one"
        )
    try:
        document = tomllib.loads(read_text(path))
        if isinstance(version := document.get("format"), int) and version > FORMAT:
            raise RegwiseError(
                f"{path} has format {version}, and this regwise reads up to {FORMAT}",
                help="upgrade regwise",
            )
        return msgspec.convert(document, PlanFile).kernels
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise RegwiseError(
            f"{path} is not a valid plan file",
            detail=str(error),
            help="mend it, or delete it and run `regwise tune` again",
        ) from None


def update_plans(
    path: Path, winners: Sequence[TunedKernel], obsolete: Sequence[TunedKernel] = ()
) -> None:
    """Add the winners in place of their kernels' earlier plans. Others, and comments, stay."""
    import tomlkit

    if path.exists():
        read_plans(path)
        document = tomlkit.parse(read_text(path, "surrogateescape"))
        document["format"] = FORMAT
    else:
        document = tomlkit.parse(f"{_HEADING}format = {FORMAT}\n\n")
    tables = document.setdefault("kernel", tomlkit.aot())
    # Static kernels of different files may share a name, so a name can have several plans.
    replaced = {(tuned.name, tuned.arch) for tuned in (*winners, *obsolete)}
    for index in reversed(range(len(tables))):
        if (tables[index]["name"], tables[index]["arch"]) in replaced:
            del tables[index]
    for winner in winners:
        tables.append(tomlkit.item(msgspec.to_builtins(winner)).add(tomlkit.nl()))
    if not tables:
        del document["kernel"]
    write_atomically(path, tomlkit.dumps(document).encode(errors="surrogateescape"))
