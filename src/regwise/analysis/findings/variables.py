"""Which of the source's variables a word or an object on the stack stands for."""

import re
from collections import Counter
from collections.abc import Iterator

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.source import Declaration, Span
from regwise.analysis.findings.stack import StackObject


def variables_in(context: Context, held: StackObject) -> list[str]:
    """As the debug twin has them. Empty without one."""
    place = held.function.name, held.root.start
    certain = (v for v in context.depot_variables if v.depot == place and v.certain)
    return list(dict.fromkeys(root_name(variable.name) for variable in certain))


def root_name(name: str) -> str:
    """`s` for `s.vel[2]`."""
    return re.split(r"\W", name)[0]


def mentions_a_variable(code: str) -> bool:
    """Macros and constants are taken to start with a capital."""
    return bool(re.search(r"(?<![\w.])[a-z_]", code))


def locals_among(words: Iterator[Span]) -> list[tuple[Span, Declaration]]:
    """Those that name a variable with storage of its own in the frame."""
    found = ((word, word.source.declaration(word.code, word.start)) for word in words)
    return [(w, d) for w, d in found if d and d.is_automatic and not d.is_indirect]


def commonest(candidates: list[list[Declaration]]) -> list[Declaration]:
    """The fewest declarations that leave no list without one of its own, most frequent first."""
    chosen: list[Declaration] = []
    while remaining := [each for each in candidates if each and not set(each) & set(chosen)]:
        counts = Counter(d for each in remaining for d in dict.fromkeys(each))
        chosen.append(counts.most_common(1)[0][0])
    return chosen
