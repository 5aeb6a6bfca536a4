"""Where a variant's machine code has each value, and so whether it meets the priorities.

A pass says what it moved. What ptxas spilled on top of that is read from the cubin: each spilled
value is followed back to its PTX register, and from a pass's copy to the compiler's own.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from regwise.analysis.grouping import describe_unnamed, summarise_names
from regwise.analysis.marked_spills import spills_without_listing
from regwise.analysis.study import Study
from regwise.analysis.subject import Readers, Subject
from regwise.analysis.values import Value
from regwise.binary.cubin import Cubin
from regwise.binary.encoding import local_transfers
from regwise.build.variants import Builder, Variant
from regwise.fitting.priorities import Part, Priorities, Priority, plan_name
from regwise.model.fit import PriorityOutcome
from regwise.model.kernel import Kernel
from regwise.model.passes import Move
from regwise.ptx.printer import print_module
from regwise.rewrite.editing.editor import origin
from regwise.toolchain.ptxas import assemble, split_options

TO_SHARED_MEMORY = "shared memory"
"""The `text` of a move that promoted an array there."""
_NAMES_LISTED = 3


class Spill(NamedTuple):
    """One value that ptxas spilled."""

    function: str
    description: str
    """For when it has no name."""
    size_bytes: int
    could_be_any: bool
    register: str | None = None
    """In the compiler's PTX."""
    is_address: bool = False
    """It is that register with an offset added."""
    certain: bool = False
    is_shared: bool = False


class Placement:
    """`spills` are the variant's, or none of them to judge what its passes did."""

    def __init__(self, variant: Variant, spills: Sequence[Spill]) -> None:
        self._variant = variant
        self._has_moved = bool(spills) or any(
            m.action in ("parked", "evicted") for m in variant.moves
        )
        self.has_doubt = any(spill.could_be_any for spill in spills)
        self._spilled = {
            plan_name(variant.name, spill.function, spill.register)
            for spill in spills
            if spill.register and not spill.is_address
        }
        self._spilled.update(
            plan_name(variant.name, move.function, move.register)
            for move in variant.moves
            if move.action == "evicted" and move.register
        )
        self._parked = {
            plan_name(variant.name, move.function, move.register)
            for move in variant.moves
            if move.action == "parked" and move.register
        }
        self._promoted: dict[tuple[str, int | None], Move] = {
            (move.function, move.depot_offset): move
            for move in variant.moves
            if move.action == "promoted"
        }

    def missed(self, priority: Priority) -> dict[Part, str]:
        """The parts that are not where they are wanted, each with where it is."""
        if not priority.is_possible:
            return dict.fromkeys(priority.parts, "fixed")
        if all(part.space is None for part in priority.parts) and self._has_moved:
            return dict.fromkeys(priority.parts, "lost from sight")
        judge = self._not_kept if priority.wish == "keep" else self._not_parked
        return {part: place for part in priority.parts if (place := judge(part))}

    def outcome(self, priority: Priority) -> PriorityOutcome:
        missed = self.missed(priority)
        by_place: dict[str, list[str]] = {}
        for part, place in missed.items():
            by_place.setdefault(place, []).append(part.name)
        clauses = (_clause(names, place, priority) for place, names in by_place.items())
        is_in_doubt = priority.wish == "keep" and not missed and self.has_doubt
        return PriorityOutcome(
            name=priority.name,
            wish=priority.wish,
            met=not missed,
            certain=priority.certain and not is_in_doubt,
            reason=priority.fixed_place or " and ".join(clauses) or None,
            ptx=priority.registers,
        )

    def _not_kept(self, part: Part) -> str | None:
        if not self._spilled.isdisjoint(part.sources):
            return "spilled"
        if not self._parked.isdisjoint(part.registers):
            return "parked"
        if part.depot is None:
            return None
        if move := self._promoted.get(part.depot):
            return "in shared memory" if move.text == TO_SHARED_MEMORY else None
        return "in local memory" if self._has_local_arrays() else None

    def _not_parked(self, part: Part) -> str | None:
        if part.depot:
            move = self._promoted.get(part.depot)
            return None if move and move.text == TO_SHARED_MEMORY else "not in shared memory"
        is_left = part.space == "register" and self._parked.isdisjoint(part.registers)
        return "not in shared memory" if is_left else None

    def _has_local_arrays(self) -> bool:
        """ptxas may move a small array into registers by itself."""
        routines = Cubin(self._variant.cubin).routines(self._variant.name)
        return any(set(local_transfers(r.code)) - set(r.spills or ()) for r in routines)


def shortfall(priorities: Priorities, builder: Builder, variant: Variant) -> str | None:
    """Why the variant does not meet the priorities. It is disassembled only if that can matter."""

    def first_missed(spills: Sequence[Spill]) -> str | None:
        outcomes = map(Placement(variant, spills).outcome, priorities.ranked)
        missed = (outcome for outcome in outcomes if not outcome.met)
        return next(
            (f"against `regwise: {o.wish}` on `{o.name}`, {o.reason}" for o in missed), None
        )

    if (reason := first_missed(())) or not priorities.keep:
        return reason
    return first_missed(read_spills(builder, variant))


def has_spills(variant: Variant) -> bool:
    """Also if it may have: a callee's saves are not marked, nor is any spill before ptxas 12.6."""
    routines = Cubin(variant.cubin).routines(variant.name)
    is_unknown = spills_without_listing(routines).store_bytes is None
    return is_unknown or any(routine.spills for routine in routines)


def read_spills(builder: Builder, variant: Variant) -> list[Spill]:
    if not has_spills(variant):
        return []
    module = builder.rewritten(variant.plan).module
    text, cubin = print_module(module), variant.cubin
    if not module.files:
        options = split_options([*builder.recipe.options, "--generate-line-info"]).options
        lined = Cubin(assemble(text, replace(builder.recipe, options=options)).cubin)
        cubin = lined.data if lined.code_digest(variant.name) == variant.code else cubin
    kernel = Kernel(
        name=variant.name, demangled="", arch=builder.recipe.arch, cubin=cubin, ptx=text
    )
    study = Study(Subject(kernel, Readers(), None, 0), None)
    if study.accesses is None:
        return [Spill(builder.name, "values that this ptxas does not mark", 0, could_be_any=True)]
    spills = [spill for value in study.values.all for spill in _spills_of(value, builder)]
    saves = (access for access in study.accesses if access.is_save and access.kind == "save")
    if size := sum(save.transfer.size for save in saves if save.transfer.is_store):
        description = "a caller's registers, saved by its callee"
        spills.append(Spill(builder.name, description, size, could_be_any=True))
    return spills


def _own_function(builder: Builder, function: str) -> str:
    """The compiler's function that this one is or copies. An outlined part is the kernel's."""
    names = (each.name for each in builder.module.functions)
    return next((name for name in names if f"${function}".endswith(f"${name}")), builder.name)


def _spills_of(value: Value, builder: Builder) -> Iterator[Spill]:
    tie = value.tie
    is_accounted_for = value.is_constant or value.is_in_library or value.is_argument
    for is_shared in sorted({spill.access.transfer.is_shared for spill in value.spills}):
        yield Spill(
            function=_own_function(builder, tie.function) if tie else builder.name,
            register=origin(tie.register) if tie and tie.register else None,
            is_address=bool(tie and tie.role == "address"),
            certain=bool(tie and tie.certain),
            description=describe_unnamed(value),
            is_shared=is_shared,
            size_bytes=value.size_bytes,
            could_be_any=tie is None and not is_accounted_for,
        )


def _clause(names: Sequence[str], place: str, priority: Priority) -> str:
    if len(names) == len(priority.parts):
        return f"it is {place}"
    names = list(dict.fromkeys(names))
    listed = f"`{summary}`" if (summary := summarise_names(names)) else ""
    if not listed:
        listed = ", ".join(f"`{name}`" for name in names[:_NAMES_LISTED])
        listed += f" and {more} more" if (more := len(names[_NAMES_LISTED:])) else ""
    return f"{listed} {'are' if names[1:] else 'is'} {place}"
