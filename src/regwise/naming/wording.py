"""Making a `Name`: its group, and the words for PTX's own operands."""

import re
from collections.abc import Sequence
from typing import Literal

from regwise.model.names import Name, Relation
from regwise.ptx.syntax import Float, Integer, Operand, Special, Symbol
from regwise.toolchain.demangle import demangle

LONGEST_TEXT = 72

_NUMBER = re.compile(r"(?<![\w.])\d[\d.]*(?:[eE][-+]?\d+)?\w*")
_BRACKETED = re.compile(r"[(\[][^()\[\]]*[)\]]")
_SPECIALS = {"%tid": "threadIdx", "%ntid": "blockDim", "%ctaid": "blockIdx", "%nctaid": "gridDim"}


def make_name(
    text: str,
    kind: Literal["variable", "expression"] = "expression",
    relation: Relation = "is",
    *,
    certain: bool = False,
    candidates: Sequence[str] = (),
    function: str | None = None,
    file: str | None = None,
    line: int | None = None,
) -> Name:
    like = _shortened(without_numbers(text))
    group = "constants" if like.lstrip("-") == "…" else f"`{like}`"
    return Name(
        text=text if kind == "variable" else _shortened(text),
        kind=kind,
        certain=certain,
        relation=relation,
        group=group if relation == "is" else f"{relation} {group}",
        candidates=tuple(candidates) if len(candidates) > 1 else (),
        function=function,
        file=file,
        line=line,
    )


def without_numbers(text: str) -> str:
    return _NUMBER.sub("…", text)


def as_operand(text: str) -> str:
    """In parentheses, if it has an operator outside all brackets."""
    outer, count = text, 1
    while count:
        outer, count = _BRACKETED.subn("", outer)
    return f"({text})" if re.search(r"[ +*/?]|-(?!>)", outer) else text


def operand_text(operand: Operand) -> str | None:
    """A constant, a predefined register or a symbol, as CUDA would spell it."""
    match operand:
        case Integer(value):
            return str(value)
        case Float():
            return f"{operand.value:.{7 if operand.width == 32 else 15}g}"
        case Special(name):
            stem, dot, axis = name.partition(".")
            return _SPECIALS.get(stem, stem) + dot + axis
        case Symbol(name):
            return demangle(name).rpartition("::")[2].rpartition("_$_")[2]
    return None


def _shortened(text: str) -> str:
    """The partial sums of one formula differ only at the end."""
    half = (LONGEST_TEXT - 3) // 2
    return (
        text if len(text) <= LONGEST_TEXT else f"{text[:half].rstrip()} … {text[-half:].lstrip()}"
    )
