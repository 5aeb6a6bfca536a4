"""`--variable`: which code it means, and what to suggest when that is none."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import compress

from regwise.analysis.study import Study
from regwise.analysis.values import Value
from regwise.listing.entries import Entry, Ptx
from regwise.listing.records import written_in_ptx
from regwise.model.errors import RegwiseError
from regwise.model.names import Name
from regwise.ptx.effects import accesses
from regwise.sass.program import Step

_SELECTOR = re.compile(r"(?:^|\.|->|::)\w+|\[(?:[^][]|\[[^][]*\])*\]")
_ELEMENTS = re.compile(r"([0-9]{1,9})(?:\.\.([0-9]{1,9}))?")
_ANY_ELEMENT = ("[…]", "[...]", "[]")
_ROOT = re.compile(r"[A-Za-z_]\w*")
_SUGGESTIONS = 5
_NAMES_LISTED = 12


def is_part_of(text: str, wanted: str) -> bool:
    """`s` stands for `s.vel.x` too. As in explain, `acc[0..7,9]` and `acc[…]` do for `acc[3]`."""
    own, asked = _selectors(text), _selectors(wanted)
    return len(asked) <= len(own) and all(map(_selects, asked, own))


def known_names(study: Study) -> dict[str, str]:
    """Its variables, expressions and PTX registers, each with which of those it is."""
    known = {}
    for _, register, name in _results(study):
        known[register] = "register"
        if name:
            known.update(dict.fromkeys(_texts(name), name.kind))
    declared = study.names.variables if study.names else ()
    return {**known, **{variable.name: "variable" for variable in declared}}


def choose_entries(study: Study, entries: Sequence[Entry], wanted: str) -> list[Entry]:
    """The machine code that writes, moves or reads it, and the PTX that does.

    Where no machine register holds it, as with a parameter or an array in memory, that is all the
    code of that PTX.
    """
    is_meant = cache(lambda name: any(is_part_of(text, wanted) for text in _texts(name)))
    declared = (
        (v for v in study.names.variables if is_part_of(v.name, wanted)) if study.names else ()
    )
    listed = {(d.ptx_line, d.register) for variable in declared for d in variable.definitions}
    setting: set[int] = set()
    always: dict[tuple[str, str], bool] = {}
    for (function, instruction), register, name in _results(study):
        is_listed = register == wanted or (instruction.line, register) in listed
        holds = is_listed or bool(name and is_meant(name))
        always[function, register] = holds and always.get((function, register), True)
        if holds:
            setting.add(instruction.line)

    def in_ptx(ptx: Ptx) -> bool:
        operands = ((ptx.function, register.name) for register in accesses(ptx.instruction).reads)
        return ptx.instruction.line in setting or any(map(always.get, operands))

    @cache
    def is_value(value: Value) -> bool:
        tie = value.tie
        if tie and tie.register and tie.role == "result":
            definition = tie.instruction.line, tie.register.name
            if tie.register.name == wanted or definition in listed:
                return True
        return bool(value.name and is_meant(value.name))

    def in_machine(step: Step) -> bool:
        values = (*study.values.read_by(step).values(), *study.values.written_by(step).values())
        return any(map(is_value, values))

    touches = [bool(entry.step and in_machine(entry.step)) for entry in entries]
    found = {e.ptx.instruction.line for e in compress(entries, touches) if e.ptx}
    return [
        entry
        for entry, touched in zip(entries, touches, strict=True)
        if touched or (entry.ptx and entry.ptx.instruction.line not in found and in_ptx(entry.ptx))
    ]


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
    more = "; `regwise explain --json` lists all" if roots[_NAMES_LISTED:] else ""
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
