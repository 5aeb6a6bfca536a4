"""Which of the source's arrays an indexed object on the stack is, and where it is indexed."""

import re
from typing import NamedTuple

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.sites import Site
from regwise.analysis.findings.source import Declaration, Span
from regwise.analysis.findings.stack import StackObject, Use
from regwise.analysis.findings.variables import (
    commonest,
    locals_among,
    mentions_a_variable,
    variables_in,
)

INDEX_LABEL = "index known only at run time"
_VARIABLE_INDEX = r"\[[^\]]*(?<![\w.])[A-Za-z_]"


class Subscript(NamedTuple):
    text: Span
    """As `t[k & 63]`. Inside an inlined function, it may call the array by another name."""
    array: Declaration | None


class Array(NamedTuple):
    """One object on the stack. Arrays that are never alive together may share it."""

    held: StackObject
    names: list[str]
    subscripts: list[Subscript]
    """The deepest in loops first."""
    site: Site

    @property
    def declarations(self) -> list[Declaration]:
        return list(dict.fromkeys(each.array for each in self.subscripts if each.array))

    @property
    def is_table(self) -> bool:
        """LLVM fills a large table in a loop, so that only its declaration shows it to be one."""
        is_written = any(use.is_store for use in self.held.indexed)
        declared = self.declarations and all(map(_is_constant_table, self.declarations))
        return self.held.is_table or bool(declared and not is_written)

    @property
    def index_in_words(self) -> str:
        start = self.subscripts[0].text.find(_VARIABLE_INDEX) if self.subscripts else None
        if start is None:
            return "index"
        index = Span(start.source, start.start + 1, start.source.closing(start.start))
        return f"index `{index.words}`"


def identify_array(context: Context, held: StackObject) -> Array:
    def weight(use: Use) -> tuple[int, bool]:
        steps = context.steps_of([use.instruction])
        return -max((step.loop_depth for step in steps), default=-1), use.is_store

    uses = list({u.instruction.location: u for u in sorted(held.indexed, key=weight)}.values())
    found = [_subscripts(context.sites.statements(use.instruction)) for use in uses]
    if names := list(dict.fromkeys([*variables_in(context, held), *_filled(context, held)])):
        own = [s for each in found for s in each if s.array and s.array.name.code in names]
        # It is reached through a pointer, or through a member that is one.
        own = own or [Subscript(each[0].text, None) for each in found if len(each) == 1]
    else:
        arrays = commonest([[s.array for s in each if s.array] for each in found])
        own = [subscript for each in found for subscript in each if subscript.array in arrays]
        names = list(dict.fromkeys(array.name.code for array in arrays))
    site = (
        Site.of(own[0].text, INDEX_LABEL)
        if own
        else context.sites.of(uses[0].instruction, INDEX_LABEL)
    )
    return Array(held, names, own, site)


def _filled(context: Context, held: StackObject) -> list[str]:
    """A table is the first thing named by each statement that stores to it."""
    stores = {u.instruction.location: u.instruction for u in held.uses if u.is_store}
    statements = (s for i in stores.values() for s in context.sites.statements(i)[:1])
    firsts = (locals_among(statement.identifiers())[:1] for statement in statements)
    names = (word.code for first in firsts for word, found in first if found.is_array)
    return list(dict.fromkeys(names)) if held.is_table else []


def _subscripts(statements: list[Span]) -> list[Subscript]:
    """In an inlined function that takes a pointer, the array is among the arguments of a call."""
    texts = {
        root: text
        for statement in statements[:1]
        for root, text in statement.subscripts()
        if text.find(_VARIABLE_INDEX)
    }
    if direct := locals_among(iter(texts)):
        return [Subscript(texts[root], array) for root, array in direct]
    declared = ((root.source.declaration(root.code, root.start), texts[root]) for root in texts)
    by_position = {d.name.position: text for d, text in declared if d and d.is_parameter}
    for call in statements[1:]:
        if passed := [(w, d) for w, d in locals_among(call.identifiers()) if d.is_array]:
            own = by_position if call == statements[1] else {}
            if any(word.position in own for word, _ in passed):
                return [Subscript(own[w.position], d) for w, d in passed if w.position in own]
            return [Subscript(word, array) for word, array in passed]
    return [Subscript(text, None) for text in texts.values()]


def has_literals(declaration: Declaration) -> bool:
    values = declaration.tail.code.partition("{")[2]
    return bool(re.search(r"\d", values)) and not mentions_a_variable(values)


def _is_constant_table(declaration: Declaration) -> bool:
    return "const" in declaration.head.code and has_literals(declaration)
