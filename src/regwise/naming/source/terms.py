"""What a line of source computes, in a form that is the same for every language."""

import re
from typing import NamedTuple, Protocol

MEMORY = "[]"
CALL = "()"
STEP = "++"

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")


class Term(NamedTuple):
    """An operation, a call or a reference to memory."""

    operator: str
    text: str
    operands: tuple[str, ...]  # for MEMORY the pointer; for CALL the function
    columns: tuple[int, ...]  # those on the line that a compiler may give for it, from 1
    target: str | None = None  # what its value is assigned to
    is_stored: bool = False  # a reference on the left of `=`
    order: tuple[int, int] = (0, 0)  # sorts terms as they are evaluated
    within: tuple[str, ...] = ()  # the functions whose arguments hold it, and MEMORY for an index


class Assignment(NamedTuple):
    target: str
    value: str
    operator: str  # of the value's last step


class Line(NamedTuple):
    """All the statements that touch one line: nvcc tells no more than the first one's column."""

    text: str
    terms: list[Term]
    assignments: list[Assignment]
    span: range = range(0)  # the lines that they cover


class Signature(NamedTuple):
    name: str
    parameters: list[str]


class Source(Protocol):
    def line(self, number: int) -> Line: ...

    def signature(self, line: int) -> Signature | None:
        """Of the innermost function around a line."""


def identifiers(text: str) -> list[str]:
    return _IDENTIFIER.findall(text)


def function_name(callee: str) -> str:
    """Of `ns::square<float>` or `self.square`, just `square`."""
    return "".join(identifiers(callee.partition("<")[0])[-1:])


def one_line(text: str) -> str:
    return " ".join(text.split())
