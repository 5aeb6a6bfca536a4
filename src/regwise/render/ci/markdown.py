"""The outcome of `check` as GitHub's Markdown, for a pull request or a job's summary."""

import re

from regwise.model.check import Check, Failure
from regwise.render.ci.locations import in_repository
from regwise.render.words.check import HOW_TO_ACCEPT, MOST_FAILURES, describe_outcome
from regwise.storage.text import harmless
from regwise.toolchain.abridging import abridge

_QUOTED = re.compile(r"`([^`]+)`")
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#@$!]")


def to_markdown(check: Check) -> str:
    parts = [f"### regwise check {_prose(describe_outcome(check))}"]
    if check.failures:
        rows = [_row(failure) for failure in check.failures[:MOST_FAILURES]]
        parts.append("\n".join(["| kernel | GPU | limit | why |", "|---|---|---|---|", *rows]))
    if (more := len(check.failures) - MOST_FAILURES) > 0:
        parts.append(f"And {more:,} more.")
    notes = [*check.notes, *(note for failure in check.failures for note in failure.notes)]
    notes += [HOW_TO_ACCEPT] if check.failures else []
    if notes:
        parts.append("\n".join(f"- {_prose(note)}" for note in dict.fromkeys(notes)))
    return harmless("\n\n".join(parts)) + "\n"


def _row(failure: Failure) -> str:
    causes = []
    for cause in failure.causes or ():
        text = _prose(cause.message, in_table=True)
        if cause.place and cause.place.file:
            where = f"{in_repository(cause.place.file)}:{cause.place.line}"
            text += f", at {_code(where, in_table=True)}"
        causes.append(text)
    limits = (_prose(violation.message, in_table=True) for violation in failure.violations)
    name = _code(abridge(failure.short_name), in_table=True)
    return f"| {name} | {_prose(failure.arch)} | {'<br>'.join(limits)} | {'<br>'.join(causes)} |"


def _prose(words: str, *, in_table: bool = False) -> str:
    """What regwise put in backquotes stays code, and nothing else is markup."""
    parts = _QUOTED.split(" ".join(words.split()))
    return "".join(
        _code(part, in_table=in_table) if index % 2 else _MARKUP.sub(r"\\\g<0>", part)
        for index, part in enumerate(parts)
    )


def _code(text: str, *, in_table: bool) -> str:
    """A bar ends a cell even within backquotes."""
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    text = text.replace("|", "\\|") if in_table else text
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"
