"""What held in a recording but need not in every run, as passes and in the user's words."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from regwise.model.errors import PlanError
from regwise.model.passes import Pass, Restrict, Specialise, Unreached
from regwise.naming.parameters import parameter_names
from regwise.ptx.arguments import Slot
from regwise.ptx.linear import LARGEST_GRID, Algebra
from regwise.ptx.syntax import Function
from regwise.rewrite.analyses.alignment import worth_aligning
from regwise.rewrite.analyses.launches import SIZES
from regwise.rewrite.editing.folding import folded, folded_kernel
from regwise.rewrite.hazards import why_left_alone
from regwise.rewrite.subject import Subject
from regwise.rewrite.table import in_order, run_pass
from regwise.tuning.aliasing import find_unaliased
from regwise.tuning.candidate import Candidate
from regwise.tuning.steady import find_steady

_AHEAD = 64
_FEW_INSTRUCTIONS = 3
_MOST_IN_TITLE = 3
_BUILT_IN = {"%ntid": "blockDim", "%nctaid": "gridDim"}


class Assumption(Struct, frozen=True, kw_only=True):
    settings: Restrict | Unreached | Specialise
    title: str
    """What stands before its speed-up: "`__restrict__` on `flux`"."""
    fact: str
    """What the recording shows, and of how many launches."""
    change: str
    """The edit that would tell the compiler."""


def find_assumptions(candidate: Candidate) -> list[Assumption]:
    """At most one for each pass, which takes in all that the pass can use."""
    builder, recorded = candidate.builder, candidate.recorded
    if why_left_alone(builder.module):
        return []
    steady = find_steady(builder.function, recorded)
    read, written = find_unaliased(builder.module, builder.name, recorded.samples)
    inputs, cases, grid = steady.inputs, steady.cases, steady.grid
    found: list[Restrict | Unreached | Specialise] = []
    if read and _moved(candidate, restrict := Restrict(pointers=tuple(map(str, read)))):
        found.append(restrict)
    if written:
        pointers = tuple(map(str, written))
        unreached = Unreached(
            pointers=pointers, inputs=inputs, cases=cases, grid=grid, ahead=_AHEAD
        )
        if freed := _moved(candidate, unreached):
            found.append(replace(unreached, pointers=tuple(p for p in pointers if p in freed)))
    if inputs:
        # `widen` would copy the copies, so its work is done here.
        algebra = Algebra(builder.function, dict(zip(inputs, cases[0], strict=True)), grid)
        slots = worth_aligning(folded_kernel(builder.function, algebra))
        aligned = tuple(str(slot) for slot in slots if slot in steady.aligned)
        found.append(Specialise(inputs=inputs, cases=cases, grid=grid, aligned=aligned))
    return list(map(_Wording(candidate).of, found))


def parts_of(candidate: Candidate, assumption: Assumption) -> list[Assumption]:
    """One for each pointer or argument, or none if that is the whole.

    The integers from which strides are made gain nothing apart, so they are one part, the first.
    The other launch sizes are the last.
    """
    whole = assumption.settings
    parts: Sequence[Restrict | Unreached | Specialise]
    if isinstance(whole, Specialise):
        strides = _strides(candidate.builder.function, whole)
        rest = [name for name in whole.inputs if name not in strides]
        groups = [strides, *([name] for name in rest if name not in SIZES)]
        groups.append([name for name in rest if name in SIZES])
        parts = [_with_inputs(whole, group) for group in groups if group]
    else:
        parts = [replace(whole, pointers=(pointer,)) for pointer in whole.pointers]
    return list(map(_Wording(candidate).of, parts)) if len(parts) > 1 else []


def joined(candidate: Candidate, assumptions: Iterable[Assumption]) -> list[Assumption]:
    """Those of one pass made one: parts put back together, all or only some."""
    by_pass: dict[type, list[Restrict | Unreached | Specialise]] = {}
    for assumption in assumptions:
        by_pass.setdefault(type(assumption.settings), []).append(assumption.settings)
    wording, merged = _Wording(candidate), []
    for group in by_pass.values():
        names = {n for s in group for n in (s.inputs if isinstance(s, Specialise) else s.pointers)}
        if isinstance(group[0], Specialise):
            # A part no longer knows which of its values go with another part's.
            steady = wording.steady
            whole = replace(group[0], inputs=steady.inputs, cases=steady.cases)
            merged.append(wording.of(_with_inputs(whole, [n for n in steady.inputs if n in names])))
        else:
            pointers = tuple(sorted(names, key=Slot.named))
            merged.append(wording.of(replace(group[0], pointers=pointers)))
    return merged


def passes_of(assumptions: Iterable[Assumption]) -> tuple[Pass, ...]:
    """Of assumptions that `find_assumptions` or `joined` gave."""
    return in_order(assumption.settings for assumption in assumptions)


def _strides(kernel: Function, whole: Specialise) -> list[str]:
    """The inputs without any one of which much of the index arithmetic comes back."""
    fixed = dict(zip(whole.inputs, whole.cases[0], strict=True))

    def dropped(unknown: Sequence[str]) -> int:
        known = {name: value for name, value in fixed.items() if name not in unknown}
        return folded(kernel, Algebra(kernel, known, whole.grid or LARGEST_GRID)).count(None)

    most = dropped(())
    telling = max(_FEW_INSTRUCTIONS, (most - dropped(whole.inputs)) / 10)
    return [name for name in whole.inputs if most - dropped([name]) > telling]


def _with_inputs(whole: Specialise, names: Sequence[str]) -> Specialise:
    cases = (tuple(case[whole.inputs.index(name)] for name in names) for case in whole.cases)
    return replace(whole, inputs=tuple(names), cases=tuple(dict.fromkeys(cases)))


def _moved(candidate: Candidate, settings: Pass) -> set[str | None]:
    """The pointers that a pass finds a use for."""
    builder = candidate.builder
    try:
        done = run_pass(Subject(builder.module, builder.name), settings)
    except PlanError:
        return set()
    return {move.text for move in done.moves}


class _Wording:
    def __init__(self, candidate: Candidate) -> None:
        self._kernel = candidate.builder.function
        self._recorded = candidate.recorded
        self.steady = find_steady(self._kernel, self._recorded)
        module, name = candidate.builder.module, candidate.builder.name
        self._names = parameter_names(module, name, Path.cwd()) or []

    def of(self, settings: Restrict | Unreached | Specialise) -> Assumption:
        if isinstance(settings, Specialise):
            return self._specialise(settings)
        names = _listed(map(self._name, settings.pointers))
        few = (
            names
            if len(settings.pointers) <= _MOST_IN_TITLE
            else f"{len(settings.pointers)} arrays"
        )
        them = "it" if len(settings.pointers) == 1 else "each"
        if isinstance(settings, Unreached):
            return Assumption(
                settings=settings,
                title=f"early loads from {few}",
                fact=f"some loads through {names} read what the stores before them do not write, "
                f"in {self._launches(complete=False)}",
                change="read those values into variables before the stores, and keep a value that "
                "is stored and needed again in a variable too",
            )
        is_member = any(self._is_member(Slot.named(pointer)) for pointer in settings.pointers)
        return Assumption(
            settings=settings,
            title=f"`__restrict__` on {few}",
            fact=f"nothing writes what is read through {names}, "
            f"in {self._launches(complete=False)}",
            change=f"pass {them} as a `const T *__restrict__` parameter of the kernel"
            + (", since nvcc ignores that on a member; or read it with `__ldg`" * is_member),
        )

    def _specialise(self, settings: Specialise) -> Assumption:
        names = list(map(self._name, settings.inputs))
        values = [
            " or ".join(map(str, dict.fromkeys(column)))
            for column in zip(*settings.cases, strict=True)
        ]
        facts = [f"{name} is {value}" for name, value in zip(names, values, strict=True)]
        launches = self._launches(self.steady.is_complete or not _has_slot(settings))
        title = f"{_listed(names)} fixed"
        change = "make each a template argument or constexpr"
        if len(names) == 1:
            title, change = f"{title} at {values[0]}", "make it a template argument or constexpr"
        elif len(names) > _MOST_IN_TITLE:
            title = "the problem's size known at compile time"
            change = f"compile the kernel for this size: {change}"
        return Assumption(
            settings=settings, title=title, fact=f"{_listed(facts)} in {launches}", change=change
        )

    def _name(self, name: str) -> str:
        if name in SIZES:
            stem, _, axis = name.partition(".")
            return f"`{_BUILT_IN[stem]}.{axis}`"
        slot = Slot.named(name)
        own = self._names[slot.argument] if self._names else ""
        whole = f"`{own}`" if own else f"argument {slot.argument + 1}"
        return f"the member at byte {slot.offset} of {whole}" if self._is_member(slot) else whole

    def _is_member(self, slot: Slot) -> bool:
        return bool(self._kernel.params[slot.argument].dimensions)

    def _launches(self, complete: bool) -> str:
        every, sampled = self._recorded.launches, len(self._recorded.samples)
        if complete or sampled >= every:
            return (
                "the one launch"
                if max(every, sampled) == 1
                else f"all {max(every, sampled)} launches"
            )
        return "the one sampled launch" if sampled == 1 else f"the {sampled} sampled launches"


def _has_slot(settings: Specialise) -> bool:
    return any(name not in SIZES for name in settings.inputs)


def _listed(items: Iterable[str]) -> str:
    words = list(items)
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
