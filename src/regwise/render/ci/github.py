"""The outcome of `check` as GitHub's workflow commands, which put it beside the lines at fault."""

from regwise.model.check import Check, Failure
from regwise.render.ci.locations import locate
from regwise.render.words.check import describe_outcome
from regwise.storage.text import harmless
from regwise.toolchain.abridging import abridge

_IN_MESSAGE = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ord(":"): "%3A", ord(","): "%2C"}


def to_annotations(check: Check) -> str:
    """Every line is a command, so no text of the user's can pass for one."""
    lines = [_annotation(failure) for failure in check.failures]
    lines += (_command("notice", note, title="regwise") for note in check.notes)
    lines.append(_command("notice", describe_outcome(check), title="regwise"))
    return "".join(f"{harmless(line)}\n" for line in lines)


def _annotation(failure: Failure) -> str:
    file, line = locate(failure)
    further = [cause.message for cause in (failure.causes or ())[1:]]
    return _command(
        "error",
        "\n".join([failure.summary, *further, *failure.notes]),
        file=file,
        line=line,
        title=f"{abridge(failure.short_name)} ({failure.arch})",
    )


def _command(name: str, message: str, **properties: str | int | None) -> str:
    given = ((key, str(value)) for key, value in properties.items() if value)
    settings = ",".join(f"{key}={value.translate(_IN_PROPERTY)}" for key, value in given)
    return f"::{name} {settings}::{message.translate(_IN_MESSAGE)}"
