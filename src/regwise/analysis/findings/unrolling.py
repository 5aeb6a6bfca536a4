"""The loops whose unrolling would make an index a constant."""

import re

from regwise.analysis.findings.source import Declaration, Edit, Span
from regwise.analysis.findings.variables import (
    mentions_a_variable,
)

_THREAD_OR_BLOCK = r"\b(?:threadIdx|blockIdx|blockDim|gridDim|get_\w+_(?:id|size))\b"
_UNROLL_PRAGMA = re.compile(r"#[ \t]*pragma[ \t]+(?:no)?unroll\b.*(?=\s*\Z)")


def loops_of(subscript: Span) -> list[Span]:
    """The `for` of each counter in the index. Empty if anything else in it varies."""
    source, loops = subscript.source, []
    index = subscript._replace(start=subscript.start + max(subscript.code.find("["), 0))
    if index.find(_THREAD_OR_BLOCK):
        return []
    for word in index.identifiers():
        declaration = source.declaration(word.code, word.start)
        if declaration is None or _is_constant(declaration):
            continue
        keyword = declaration.loop
        if keyword is None:
            return []
        heading = Span(source, keyword.end, source.closing(source.code.index("(", keyword.end)))
        bounds = (source.declaration(w.code, w.start) for w in heading.identifiers())
        varies = any(d and d != declaration and not (d.loop or _is_constant(d)) for d in bounds)
        if varies or heading.find(_THREAD_OR_BLOCK):
            return []
        loops.append(keyword)
    return loops


def _is_constant(declaration: Declaration) -> bool:
    """As far as its words tell. A template's parameters lie outside any function."""
    if declaration.is_parameter:
        return False
    head, value = declaration.head.code, declaration.tail.code
    is_literal = "const" in head and not mentions_a_variable(value)
    return not declaration.is_automatic or "constexpr" in head or is_literal


def unrolled(loop: Span) -> Edit:
    if pragma := _UNROLL_PRAGMA.search(loop.source.text, max(loop.start - 200, 0), loop.start):
        return Edit(Span(loop.source, *pragma.span()), "#pragma unroll")
    return Edit.before(loop, '_Pragma("unroll") ')
