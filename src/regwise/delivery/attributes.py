"""A plan written into a kernel's definition, leaving every other byte of the file as it is.

The compiler says on which line the definition is, so only its tokens are read here; C++ with CUDA's
attributes and the user's macros defeats any parser but the compiler. The result is compiled and
compared before anyone is shown it.
"""

import itertools
import re
from typing import NamedTuple

from regwise.model.plan import Plan

_TOKEN = re.compile(
    rb"""
      (?P<skipped> /\*.*?\*/ | (?: // | \# ) (?:\\\r?\n|[^\r\n])* )
    | R"(?P<fence>[^\s(]{0,16})\(.*?\)(?P=fence)"
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
    | \d[\w'.]* | \w+ | :: | \S
    """,
    re.VERBOSE | re.DOTALL,
)
_LINE_END = re.compile(rb"\r\n?|\n")
_ATTRIBUTES = (b"__launch_bounds__", b"__maxnreg__")
# ptxas refuses the pragma in debug builds and in relocatable code.
_SHARED_SPILLING = (
    b"#if !defined(__CUDACC_DEBUG__) && !defined(__CUDACC_RDC__)",
    rb'%sasm volatile(".pragma \"enable_smem_spilling\";");',
    b"#endif",
)


class Edit(NamedTuple):
    start: int
    end: int
    text: bytes


class _Token(NamedTuple):
    text: bytes
    start: int
    end: int


def edits_for(
    source: bytes, line: int, name: str, plan: Plan, own_threads: int | None
) -> list[Edit]:
    """For the kernel `name` defined at `line`. Empty if a macro hides the definition.

    `own_threads` is the kernel's present bound: if the plan keeps it, its spelling is kept too.
    """
    tokens = [_Token(m[0], *m.span()) for m in _TOKEN.finditer(source) if not m["skipped"]]
    lengths = [len(text) for text in source.splitlines(keepends=True)[:line]]
    line_start, line_end = sum(lengths[: line - 1]), sum(lengths)
    for index, (token, following) in enumerate(itertools.pairwise(tokens)):
        if token.start < line_start:
            continue
        if token.text == name.encode() and following.text in (b"(", b"<"):
            return _edit_definition(source, tokens, index, plan, own_threads)
        if token.text in b";{}" and token.start >= line_end:
            break
    return []


def edited(source: bytes, edits: list[Edit]) -> bytes:
    for start, end, text in sorted(edits, reverse=True):
        source = source[:start] + text + source[end:]
    return source


def _edit_definition(
    source: bytes, tokens: list[_Token], name: int, plan: Plan, own_threads: int | None
) -> list[Edit]:
    start = next((i + 1 for i in reversed(range(name)) if tokens[i].text in b";{}"), 0)
    parameters = next((i for i in range(name, len(tokens)) if tokens[i].text == b"("), name)
    after = range(_arguments(tokens, parameters)[-1], len(tokens))
    body = next((i for i in after if tokens[i].text in b";{"), None)
    if body is None or tokens[body].text == b";":
        return []
    own = next((i for i in range(start, body) if tokens[i].text in _ATTRIBUTES), None)
    if own is None:
        while name > start + 1 and tokens[name - 1].text == b"::":
            name -= 2
        at = tokens[name].start
        edits = [Edit(at, at, _attribute(plan, []) + b" ")]
    else:
        marks = [tokens[i] for i in _arguments(tokens, own + 1)]
        spelt = [source[a.end : b.start].strip() for a, b in itertools.pairwise(marks)]
        kept = spelt if tokens[own].text == b"__launch_bounds__" else []
        if kept and plan.max_threads != own_threads:
            kept[0] = b""
        edits = [Edit(tokens[own].start, marks[-1].end, _attribute(plan, kept))]
    if plan.shared_spilling and b"enable_smem_spilling" not in _body_text(source, tokens, body):
        edits.append(_pragma(source, tokens[body], tokens[body + 1]))
    return edits


def _arguments(tokens: list[_Token], opening: int) -> list[int]:
    """The places of an opening parenthesis, the commas directly inside it, and its closing one."""
    marks, depth = [opening], 0
    for index in range(opening, len(tokens)):
        depth += {b"(": 1, b")": -1}.get(tokens[index].text, 0)
        if depth == 0 or (depth == 1 and tokens[index].text == b","):
            marks.append(index)
        if depth == 0:
            break
    return marks


def _attribute(plan: Plan, own_bounds: list[bytes]) -> bytes:
    if plan.max_registers:
        return b"__maxnreg__(%d)" % plan.max_registers
    threads, blocks, cluster = (*own_bounds, b"", b"", b"")[:3]
    bounds = (
        threads or b"%d" % (plan.max_threads or 0),
        b"%d" % plan.min_blocks if plan.min_blocks else blocks,
        cluster,
    )
    return b"__launch_bounds__(%s)" % b", ".join(filter(None, bounds))


def _body_text(source: bytes, tokens: list[_Token], opening: int) -> bytes:
    depth = 0
    for token in tokens[opening:]:
        depth += {b"{": 1, b"}": -1}.get(token.text, 0)
        if depth == 0:
            return source[tokens[opening].start : token.end]
    return b""


def _pragma(source: bytes, brace: _Token, following: _Token) -> Edit:
    """On lines of its own after the opening brace, with the line end and indent found there."""
    line_end = _LINE_END.search(source, brace.end) or _LINE_END.search(source)
    newline = line_end[0] if line_end else b"\n"
    before = source[: following.start + 1].splitlines()[-1][:-1]
    indent = before if before.isspace() else b"  "
    lines = newline + newline.join(_SHARED_SPILLING) % indent
    if rest := re.compile(rb"[ \t]*(//[^\r\n\\]*)?(?=[\r\n])").match(source, brace.end):
        return Edit(rest.end(), rest.end(), lines)
    return Edit(brace.end, brace.end, lines + newline)
