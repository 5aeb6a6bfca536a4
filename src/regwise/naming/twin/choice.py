"""Which of the variables that hold one value it is named after. Scope decides.

A callee's variable loses to the caller's that it is passed from or returned to, a library's to the
user's, and an inner block's to an outer one's.
"""

from enum import IntEnum
from typing import NamedTuple

from regwise.model.names import Definition
from regwise.naming.debug.scopes import Site
from regwise.naming.source.files import is_toolkit_header
from regwise.naming.twin.candidates import Candidate, Candidates
from regwise.naming.twin.runs import Runs
from regwise.naming.twin.traces import Call, Holder
from regwise.ptx.syntax import Instruction, Register

_INSTRUCTIONS_CONSIDERED = 24


class Match(NamedTuple):
    holders: list[Holder]  # the best first; none if an expression would say more
    certain: bool
    aliases: list[Holder]  # those that hold the value too, in other scopes


class _Life(NamedTuple):
    """Where a value is computed and where it is read, each as its chain of inlined calls."""

    written: list[tuple[Site, ...]]
    read: list[tuple[Site, ...]]


class _Encloses(IntEnum):
    """How much of a value's life lies in the call that has a variable."""

    ALL = 0
    THE_WRITE = 1
    A_READ = 2
    NOTHING = 3


class _Tier(NamedTuple):
    """The least is the best. Scope cannot tell the variables of one tier apart."""

    is_out_of_scope: bool
    is_library: bool
    encloses: _Encloses
    is_copy: bool  # an inlined call's parameter, or what a lambda captured
    call_depth: int


def choose(runs: Runs, definition: Definition, candidates: Candidates) -> Match | None:
    holders, life = runs.twin.holders, _life(runs, definition)
    function = runs.info.symbol_for(definition.function)
    tiers = {
        number: tier
        for number, candidate in candidates.items()
        if (tier := _tier(holders[number], candidate, function, life))
    }
    if not tiers:
        return None

    def rank(number: int) -> tuple[_Tier, int, bool, int]:
        candidate, depth = candidates[number], holders[number].variable.scope.depth
        return tiers[number], depth, not candidate.anchored, candidate.holding.time

    ranked = sorted(tiers, key=rank)
    top = tiers[ranked[0]]
    # In `square(a - b)` the value is `a - b`, although the callee calls it `x`.
    if top.is_copy and top.encloses != _Encloses.ALL and len({at[-1] for at in life.read}) <= 1:
        return Match([], False, [holders[number] for number in ranked])
    best = [number for number in ranked if tiers[number] == top]
    by_text: dict[str, Holder] = {}
    for number in best:
        by_text.setdefault(holders[number].text, holders[number])
    is_proven = any(candidates[number].proven for number in best)
    certain = len(by_text) == 1 and is_proven and not top.is_out_of_scope
    return Match(list(by_text.values()), certain, [holders[number] for number in ranked[1:]])


def _tier(holder: Holder, candidate: Candidate, function: str | None, life: _Life) -> _Tier | None:
    """None for a variable that is no name for the value at all."""
    variable = holder.variable
    calls = _sites_within(candidate.holding.call, function)
    sites = () if calls is None else calls + variable.scope.sites
    encloses = _Encloses.NOTHING if calls is None else _enclosed(sites, life)
    is_library = is_toolkit_header(variable.file or "")
    # The argument of `sqrtf` is the user's expression, not the library's `x`.
    if not variable.name or (is_library and encloses > _Encloses.THE_WRITE):
        return None
    is_copy = variable.layout.is_closure or (variable.is_parameter and bool(sites))
    return _Tier(encloses == _Encloses.NOTHING, is_library, encloses, is_copy, len(sites))


def _life(runs: Runs, definition: Definition) -> _Life:
    """A move has no line of its own, so the readers of its result stand in for it."""
    flow, register = runs.flow(definition.function), runs.write(definition).register
    writers = [write.instruction for write in flow.writes[register][:_INSTRUCTIONS_CONSIDERED]]
    readers = flow.readers.get(register, [])[:_INSTRUCTIONS_CONSIDERED]
    for copy in [reader.operands[0] for reader in readers if reader.opcode == "mov"]:
        if isinstance(copy, Register):
            readers += flow.readers.get(copy, [])[-_INSTRUCTIONS_CONSIDERED:]

    def chains(instructions: list[Instruction]) -> list[tuple[Site, ...]]:
        placed = (each for each in instructions if each.location and each.location.line)
        return [runs.sites(each) for each in placed if each.opcode != "mov"]

    return _Life(chains(writers), chains(readers))


def _sites_within(call: Call | None, function: str | None) -> tuple[Site, ...] | None:
    """The calls that lead from `function` to this one; None if it was not on the way."""
    sites: tuple[Site, ...] = ()
    while call and call.callee != function:
        sites, call = call.sites + sites, call.caller
    return sites if call else None


def _enclosed(sites: tuple[Site, ...], life: _Life) -> _Encloses:
    """For the inlined call that these sites lead to."""
    depth = len(sites)

    def is_inside(chain: tuple[Site, ...]) -> bool:
        return chain[:depth] == sites and len(chain) > depth

    whole = (*life.written, *life.read)
    if all(map(is_inside, whole)):
        return _Encloses.ALL
    if any(map(is_inside, life.written)):
        return _Encloses.THE_WRITE
    # Instructions that the optimiser has merged may keep only the line of the call.
    is_touched = any(chain[:depth] == sites for chain in whole)
    return _Encloses.A_READ if is_touched else _Encloses.NOTHING
