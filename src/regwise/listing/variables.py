"""`--variable`: which code it means, and what to suggest when that is none."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from itertools import compress

from regwise.analysis.study import Study
from regwise.listing.entries import Entry, Ptx
from regwise.listing.records import written_in_ptx
from regwise.model.errors import RegwiseError
from regwise.model.names import Name
from regwise.ptx.effects import accesses
from regwise.sass.program import Step

_MEMBER = re.compile(r"(?:\.|->)\w+")
_ELEMENTS = re.compile(r"\[(\d+)\.\.(\d+)\]")
_ROOT = re.compile(r"[A-Za-z_]\w*")
_SUGGESTIONS = 5
_NAMES_LISTED = 12


def is_part_of(text: str, wanted: str) -> bool:
    """`s` stands for `s.vel.x` too, and `acc`, or explain's `acc[0..7]`, for `acc[3]`."""
    text, wanted = text.replace(" ", ""), wanted.replace(" ", "").removesuffix("[…]")
    if elements := _ELEMENTS.search(wanted):
        before, after = wanted[: elements.start()], wanted[elements.end() :]
        index = re.match(rf"{re.escape(before)}\[(\d+)\]", text)
        if index and int(elements[1]) <= int(index[1]) <= int(elements[2]):
            return is_part_of(text, f"{index[0]}{after}")
    return text.startswith(wanted) and _only_selects(text[len(wanted) :])


def known_names(study: Study) -> set[str]:
    """Of its variables, and of the expressions that its PTX computes."""
    declared = (variable.name for variable in study.names.variables) if study.names else ()
    return {*declared, *(text for *_, name in _results(study) if name for text in _texts(name))}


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
        holds = (instruction.line, register) in listed or bool(name and is_meant(name))
        always[function, register] = holds and always.get((function, register), True)
        if holds:
            setting.add(instruction.line)

    def in_ptx(ptx: Ptx) -> bool:
        operands = ((ptx.function, register.name) for register in accesses(ptx.instruction).reads)
        return ptx.instruction.line in setting or any(map(always.get, operands))

    def in_machine(step: Step) -> bool:
        values = (*study.values.read_by(step).values(), *study.values.written_by(step).values())
        return any(value.name and is_meant(value.name) for value in values)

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
        return RegwiseError(message, help="no variable is known by name; give the CUDA source")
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


def _only_selects(suffix: str) -> bool:
    """Whether it is nothing but subscripts and members."""
    depth = 0
    for character in _MEMBER.sub("", suffix):
        if depth == 0 and character != "[":
            return False
        depth += (character == "[") - (character == "]")
    return depth == 0
