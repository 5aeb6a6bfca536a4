"""Small changes that keep most of an input's structure, so that a mutant gets past its header."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import Any

EDGES = (0, 1, 2, 3, 7, 8, 16, 17, 64, 127, 128, 255, 256, 1025, 65535, 2**31 - 1, 2**31)
_NUMBERS = (*EDGES, -1, 2**32 - 1, 4_000_000_000, 2**63, 2**64 - 1, 2**64, -(2**63), 10**400)
_ODD_WORDS = (
    *map(str, _NUMBERS), "9" * 5000, "0x", "1e999", "0f7FC00000", "08", "1_0", "_", "%", "\0", "é",
    '"', "/*", "//", "\\", "\r", "\n", "{}", "()", "[]", "<", "|", "?", ":", "-", "!", "=",
)  # fmt: skip
_ODD_STRINGS = (
    "", " ", "\ud800", "\0", "é", "../x", "/", "*", "[", "[/b]", "'", "-", "%", "\x1b[2J",
    "x" * 5000, "sm_", "sm_9", "sm_90b", "sm_999", "sm_" + "9" * 5000,
    "\u0663+0:8", "99+99:99", "0+0:0", "0+1:3", "%ntid.w",
)  # fmt: skip
_ODD_VALUES = (*_NUMBERS, *_ODD_STRINGS, None, True, 0.0, -1.5, 1e308, float("nan"), [], {}, [[]])
_WORD = re.compile(r"[\w%.$]+(?:::[\w.]+)*|\s+|.", re.DOTALL)


def times(chance: Random) -> range:
    return range(chance.choice((1, 1, 1, 2, 2, 4)))


class TextMutator:
    """Works on words and lines. A new word is most often one of its like from another seed."""

    def __init__(self, seeds: Iterable[str]) -> None:
        self._seeds = [[_WORD.findall(line) for line in s.splitlines(keepends=True)] for s in seeds]
        self._lines = [line for seed in self._seeds for line in seed]
        self._words = sorted({word for line in self._lines for word in line})
        self._alike = defaultdict(list)
        for word in self._words:
            self._alike[_class_of(word)].append(word)

    def mutant(self, chance: Random) -> str:
        lines = list(chance.choice(self._seeds))
        for _ in times(chance):
            at, roll = chance.randrange(len(lines)), chance.random()
            if roll < 0.75:
                lines[at] = self._changed(chance, lines[at], lines)
            elif roll < 0.85:
                lines.insert(at, chance.choice(self._lines))
            elif roll < 0.92:
                lines.insert(at, chance.choice(lines))
            elif roll < 0.99:
                lines[at] = ["\n"]
            else:
                del lines[at + 1 :]
        return "".join(map("".join, lines))

    def _changed(self, chance: Random, line: list[str], own: list[list[str]]) -> list[str]:
        at = chance.choice([n for n, word in enumerate(line) if not word.isspace()] or [0])
        word, roll, end = line[at], chance.random(), at + 1
        if roll < 0.4:
            new = chance.choice(self._alike.get(_class_of(word), _ODD_WORDS))
        elif roll < 0.55:
            new = chance.choice(chance.choice(own))
        elif roll < 0.65:
            new = chance.choice(_ODD_WORDS)
        elif roll < 0.72:
            new = word + chance.choice(self._words)
        elif roll < 0.87:  # an item fewer in a list
            commas = [n for n, each in enumerate(line) if each == ","]
            at = chance.choice(commas or [at])
            new, end = "", next((n for n in range(at + 1, len(line)) if line[n] in ",;)}]"), at + 1)
        elif roll < 0.995:
            form = chance.choice(("{0}, {0}", "[{}]", "({})", "{{{}}}", "-{}", "{}+4", "{0}|{0}"))
            new = form.format(word)
        else:
            start, close = chance.choice(
                ("()", "[]", "{}", ("-", ""), ("", word), ("", f".{word}"))
            )
            depth = chance.choice((60, 1100))
            new = start * depth + word[:40] + close[:40] * depth
        return [*line[:at], new or " ", *line[end:]]


def _class_of(word: str) -> str:
    if word[0].isalpha():
        return "dotted name" if "." in word else "name"
    return "number" if word[0].isdigit() else word[0] if word[0] in "%.$_" else "sign"


def mutated_bytes(chance: Random, seed: bytes, parts: Sequence[range]) -> bytes:
    """Each of the `parts`, however small, is as likely as any other to have a field changed."""
    data = bytearray(seed)
    for _ in times(chance):
        part, width = chance.choice(parts), chance.choice((1, 1, 2, 4, 4, 8))
        at = part.start + chance.randrange(len(part)) // width * width
        old = int.from_bytes(data[at : at + width], "little")
        elsewhere = part.start + chance.randrange(len(part)) // width * width
        choices = (
            chance.choice(_NUMBERS),
            old + chance.randint(-16, 16),
            old ^ 1 << chance.randrange(8 * width),
            chance.randrange(len(seed) if chance.random() < 0.5 else 32),
            int.from_bytes(data[elsewhere : elsewhere + width], "little"),
        )
        data[at : at + width] = (chance.choice(choices) % 256**width).to_bytes(width, "little")
    is_cut = chance.random() < 0.02
    return bytes(data[: chance.randrange(len(seed)) if is_cut else len(seed)])


def mutated_document(chance: Random, seed: Any) -> Any:
    """A copy of nested lists and dicts, with a few values changed, repeated or taken out."""
    document = copy.deepcopy(seed)
    for _ in times(chance):
        if not (places := list(_places(document))):
            break
        (holder, key), roll = chance.choice(places), chance.random()
        if roll < 0.5:
            holder[key] = _like(chance, holder[key], places)
        elif roll < 0.65:
            holder[key] = copy.deepcopy(chance.choice(_ODD_VALUES))
        elif roll < 0.85:
            del holder[key]
        elif isinstance(holder, list):
            holder.append(copy.deepcopy(holder[key]))
        else:
            other, other_key = chance.choice(places)
            holder[str(other_key)] = copy.deepcopy(other[other_key])
    return document


def _like(chance: Random, value: Any, places: list[tuple[Any, Any]]) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return chance.choice((chance.choice(_NUMBERS), value + chance.randint(-2, 2), 0))
    alike = [holder[key] for holder, key in places if type(holder[key]) is type(value)]
    is_odd = isinstance(value, str) and chance.random() < 0.6
    return copy.deepcopy(chance.choice(_ODD_STRINGS if is_odd else alike))


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
