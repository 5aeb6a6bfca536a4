"""`--variable`: which code it means, and what to suggest when that is none."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import chain, compress
from pathlib import Path

from regwise.analysis.study import Study
from regwise.analysis.values import Value
from regwise.listing.entries import Entry, Ptx
from regwise.listing.records import result_held_by, written_in_ptx
from regwise.model.errors import RegwiseError
from regwise.model.names import Name
from regwise.ptx.effects import accesses
from regwise.sass.program import Step
from regwise.toolchain.abridging import abridge
from regwise.toolchain.demangle import short_name

_SELECTOR = re.compile(r"(?:^|\.|->|::)\w+|\[(?:[^][]|\[[^][]*\])*\]")
_ELEMENTS = re.compile(r"([0-9]{1,9})(?:\.\.([0-9]{1,9}))?")
_ANY_ELEMENT = ("[…]", "[...]", "[]")
_ROOT = re.compile(r"\w+")
_SCALARS = ("register", "parameter")
_SUGGESTIONS = 5
_NAMES_LISTED = 12


def is_part_of(text: str, wanted: str) -> bool:
    """`s` stands for `s.vel.x` too. As in explain, `acc[0..7,9]` and `acc[…]` do for `acc[3]`."""
    own, asked = _selectors(text), _selectors(wanted)
    return len(asked) <= len(own) and all(map(_selects, asked, own))


def choose_kernels(studies: Sequence[Study], wanted: str, given: Path) -> list[Study]:
    """Those that declare it, or else those that have such an expression or PTX register."""
    declared = {s: [v.name for v in s.names.variables] if s.names else [] for s in studies}
    if having := [s for s in studies if any(is_part_of(name, wanted) for name in declared[s])]:
        return having
    known = {name for names in declared.values() for name in names}
    for study in studies:
        # Naming every PTX register is slow, and a plain name would have been among the declared.
        if declared[study] and wanted.isidentifier():
            continue
        results = list(_results(study))
        names = [name for *_, name in results if name]
        known.update(name.text for name in names if name.kind == "variable")
        texts = {*(register for _, register, _ in results), *chain(*map(_texts, names))}
        if any(is_part_of(text, wanted) for text in texts):
            having.append(study)
    if not having:
        where = abridge(short_name(studies[0].kernel.name)) if len(studies) == 1 else str(given)
        raise unknown_variable(wanted, known, where)
    return having


def choose_entries(study: Study, entries: Sequence[Entry], wanted: str) -> list[Entry]:
    """The machine code that writes, moves or reads it, and the PTX that does.

    Where no machine register holds it, as with a parameter or an array in memory, that is all the
    code of that PTX.
    """
    variable = _Variable(study, wanted)
    touches = [bool(entry.step and variable.is_in_step(entry.step)) for entry in entries]
    found = {e.ptx.instruction.line for e in compress(entries, touches) if e.ptx}
    return [
        entry
        for entry, touched in zip(entries, touches, strict=True)
        if touched
        or (entry.ptx and entry.ptx.instruction.line not in found and variable.is_in_ptx(entry.ptx))
    ]


class _Variable:
    def __init__(self, study: Study, wanted: str) -> None:
        self._study, self._wanted = study, wanted
        everything = study.names.variables if study.names else ()
        declared = [variable for variable in everything if is_part_of(variable.name, wanted)]
        # For an array in memory, `t[i]` and its address are the array. For a pointer they are not.
        self._is_scalar = any(v.name == wanted and v.space in _SCALARS for v in declared)
        self._is_meant = cache(self._means)
        self._definitions = {(d.ptx_line, d.register) for v in declared for d in v.definitions}
        self._always_holds: dict[tuple[str, str], bool] = {}
        for (function, instruction), register, name in _results(study):
            if register == wanted or self._is_meant(name):
                self._definitions.add((instruction.line, register))
            holds = (instruction.line, register) in self._definitions
            key = function, register
            self._always_holds[key] = holds and self._always_holds.get(key, True)

    def is_in_ptx(self, ptx: Ptx) -> bool:
        reads, writes, _ = accesses(ptx.instruction)
        is_made = any((ptx.instruction.line, each.name) in self._definitions for each in writes)
        return is_made or any(self._always_holds.get((ptx.function, each.name)) for each in reads)

    def is_in_step(self, step: Step) -> bool:
        values = self._study.values
        touched = chain(values.read_by(step).values(), values.written_by(step).values())
        return any(map(self._is_value, touched))

    def _is_value(self, value: Value) -> bool:
        return result_held_by(value) in self._definitions or self._is_meant(value.name)

    def _means(self, name: Name | None) -> bool:
        if name is None or (self._is_scalar and name.kind != "variable"):
            return False
        is_itself = name.relation in ("is", "address of")
        return is_itself and any(is_part_of(text, self._wanted) for text in _texts(name))


def unknown_variable(wanted: str, names: Iterable[str], where: str) -> RegwiseError:
    whole = sorted(set(names))
    roots = sorted({root[0] for name in whole if (root := _ROOT.match(name))})
    message = f"{where} has no variable `{wanted}`"
    if not roots:
        return RegwiseError(
            message, help="names need the CUDA source; a PTX register, as %f3, will do"
        )
    # Someone who names a member or an element wants to hear of those.
    choices = roots if _ROOT.fullmatch(wanted) else [*dict.fromkeys([*whole, *roots])]
    by_lower = {choice.lower(): choice for choice in choices}
    close = [by_lower[name] for name in get_close_matches(wanted.lower(), by_lower, _SUGGESTIONS)]
    close += [name for name in whole if name.endswith((f".{wanted}", f"->{wanted}"))]
    close += [root for root in roots if wanted.lower() in root.lower()]
    if close:
        listed = ", ".join([*dict.fromkeys(close)][:_SUGGESTIONS])
        return RegwiseError(message, help=f"the nearest names: {listed}")
    more = "; `regwise explain --variables` lists all" if roots[_NAMES_LISTED:] else ""
    return RegwiseError(message, help=f"it has {', '.join(roots[:_NAMES_LISTED])}{more}")


def _results(study: Study) -> Iterator[tuple[Ptx, str, Name | None]]:
    for function in study.ptx_functions:
        for instruction in function.instructions:
            ptx = Ptx(function.name, instruction)
            yield from ((ptx, *result) for result in written_in_ptx(study, ptx).items())


def _texts(name: Name) -> tuple[str, ...]:
    return name.text, *name.candidates


@lru_cache(maxsize=1 << 12)
def _selectors(text: str) -> tuple[str, ...]:
    """`s`, `.vel` and `[2]`. Any other expression stays in one piece."""
    text = "".join(text.split())
    parts = _SELECTOR.findall(text)
    return tuple(parts) if "".join(parts) == text and parts else (text,)


def _selects(asked: str, own: str) -> bool:
    if asked == own or not asked[:1] == own[:1] == "[":
        return asked == own
    ranges = (_ELEMENTS.fullmatch(part) for part in asked[1:-1].split(","))
    index = own[1:-1]
    return asked in _ANY_ELEMENT or (
        index.isdecimal()
        and any(r and int(r[1]) <= int(index) <= int(r[2] or r[1]) for r in ranges)
    )
