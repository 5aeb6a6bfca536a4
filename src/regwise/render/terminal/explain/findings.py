"""Findings for the terminal: a headline, the place with a caret, then context and remedies."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from regwise.hardware.terms import in_terms
from regwise.model.finding import Excerpt, Finding
from regwise.model.kernel import Language
from regwise.render.console import stdout
from regwise.render.terminal.page import page_width, wrapped
from regwise.render.words.places import file_and_line
from regwise.render.words.remedies import describe_compiled

_COLOURS = {"error": "red", "warning": "yellow", "note": "blue"}
_CUT = "..."


def print_findings(findings: Sequence[Finding], language: Language = "cuda") -> None:
    """A blank line comes before each, and before the line that says that there are none."""
    if not findings:
        stdout.print("\nno findings")
    for finding in findings:
        stdout.print()
        for line in _lines(finding, language):
            stdout.print(line)


def _lines(finding: Finding, language: Language) -> Iterator[Text]:
    colour = f"bold {_COLOURS[finding.severity]}"
    yield _wrapped(Text(f"{finding.code}: ", colour), finding.message, "bold")
    if finding.file is not None:
        place = f"  {file_and_line(finding.file, finding.line)}"
        yield from _quoted(place, finding.excerpt, colour) if finding.excerpt else [Text(place)]
    for sentence in finding.context:
        yield _wrapped(Text("  "), sentence)
    for number, remedy in enumerate(finding.remedies):
        yield _wrapped(Text("    or: " if number else "  help: ", "cyan"), remedy.text)
        if remedy.compiled:
            outcome = in_terms(language, describe_compiled(remedy.compiled))
            yield _wrapped(Text(" " * len("  help: ")), outcome, "green")


def _quoted(place: str, excerpt: Excerpt, colour: str) -> list[Text]:
    gutter = " |  "
    text, start, end = _window(excerpt, max(page_width() - cell_len(place + gutter), 40))
    lead = " " * cell_len(place) + gutter + " " * cell_len(text[:start])
    carets = "^" * max(cell_len(text[start:end]), 1)
    return [
        Text.assemble(place, (gutter, "dim"), text),
        Text.assemble((lead, "dim"), (f"{carets} {excerpt.label or ''}".rstrip(), colour)),
    ]


def _window(excerpt: Excerpt, width: int) -> tuple[str, int, int]:
    """The part of a long line that is around what is pointed out."""
    text, start, end = excerpt.text, excerpt.start, excerpt.end
    if len(text) <= width:
        return text, start, end
    first = 0
    if start and end > width * 3 // 4:
        first = max(min(start - width // 4, len(text) + len(_CUT) - width), 0)
    before = _CUT if first else ""
    if len(before) + len(text) - first <= width:
        last, after = len(text), ""
    else:
        last, after = first + width - len(before) - len(_CUT), _CUT
    shift = len(before) - first
    return before + text[first:last] + after, start + shift, min(end, last) + shift


def _wrapped(label: Text, words: str, style: str = "") -> Text:
    return Text.assemble(label, (wrapped(words, len(label)), style))
