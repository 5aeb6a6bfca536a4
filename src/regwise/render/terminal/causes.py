"""What the terminal forms of `diff` and `check` share: a kernel's heading, and its causes."""

from collections.abc import Sequence

from rich.text import Text

from regwise.model.diff import Cause
from regwise.render.console import stdout
from regwise.render.terminal.page import print_wrapped, with_excerpt
from regwise.render.words.places import file_and_line
from regwise.toolchain.abridging import abridge, without_middle

_LONGEST_CAUSE = 100
_INDENT = 2


def print_heading(verdict: str, style: str, name: str, setting: str) -> None:
    stdout.print(Text.assemble((f"{verdict}: ", style), (abridge(name), "bold"), f"   {setting}"))


def _print_indented(words: str) -> None:
    print_wrapped(" " * _INDENT, words)


def print_account(summary: str, effects: Sequence[str], causes: Sequence[Cause]) -> None:
    """The summary has the first cause and the chief effects, so those are not said again."""
    _print_indented(summary)
    for cause in causes[:1]:
        _print_place(cause)
    if rest := [effect for effect in effects if effect not in summary]:
        _print_indented(f"also {', '.join(rest)}")
    for cause in causes[1:]:
        amount = _describe_amount(cause)
        message = without_middle(cause.message, _LONGEST_CAUSE)
        stdout.print(Text.assemble(" " * _INDENT, message, (amount and f" ({amount})", "dim")))
        _print_place(cause)


def _print_place(cause: Cause) -> None:
    if (place := cause.place) and place.file:
        where = f"{'was ' if cause.side == 'old' else ''}{file_and_line(place.file, place.line)}"
        margin = 2 * _INDENT
        stdout.print(Text(" " * margin + with_excerpt(where, place.text, margin), "cyan"))


def _describe_amount(cause: Cause) -> str:
    """Empty where the message has it."""
    if cause.kind == "setting" or (cause.kind == "held" and cause.old is None):
        return ""
    amounts = " to ".join(f"{each:,}" for each in (cause.old, cause.new) if each is not None)
    unit = "B" if cause.kind != "held" else "register" if cause.new == 1 else "registers"
    return f"{amounts} {unit}"
