"""Which source variable each definition of the real build is, by the values that both took.

1. A definition's candidates are the variables that held its values. One value with many
   significant bits is proof enough. Small integers are not: a loop counter holds them all.
2. A variable that another definition accounts for is dropped. `max(x, 0)` is often equal to `x`.
3. The writes of one register narrow each other, which names an accumulator's initial zero.
4. Scope decides among copies: a callee's variable loses to the caller's that it is passed from or
   returned to.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from regwise.model.names import Definition
from regwise.naming.dataflow import Dataflow, Write, inline_chain
from regwise.naming.debug.scopes import DebugVariable, Site
from regwise.naming.source.files import is_toolkit_header
from regwise.naming.twin.runs import Runs
from regwise.naming.twin.traces import Call, Holder, Holding, Sample
from regwise.ptx.syntax import Float, Instruction, Integer, Register

_READERS_CONSIDERED = 24
_ENCLOSES_ALL, _ENCLOSES_WRITE, _ENCLOSES_A_READ, _ELSEWHERE = range(4)


class Match(NamedTuple):
    holders: list[Holder]  # the best first; none if an expression would say more
    certain: bool
    aliases: list[Holder]  # those that hold the value too, in other scopes


class _Candidate(NamedTuple):
    holding: Holding
    anchored: bool  # the twin assigned it on a line that the definition has
    proven: bool


_Candidates = dict[int, _Candidate]


class Matcher:
    """`in_memory` are the variables that the real build keeps in its depot."""

    def __init__(self, runs: Runs, in_memory: set[DebugVariable]) -> None:
        self._runs = runs
        self._holders = runs.twin.holders
        self.matches: dict[Definition, Match] = {}
        self.suspected: set[int] = set()  # holders whose values some definition had
        found = {d: self._candidates(d, s) for d, s in runs.real.samples.items() if s}
        for candidates in found.values():
            for holder in [h for h in candidates if self._holders[h].variable in in_memory]:
                del candidates[holder]
        self._drop_accounted_for(found)
        by_register: dict[tuple[str, Register], list[Definition]] = defaultdict(list)
        for definition in runs.real.samples:
            by_register[definition.function, self._write(definition).register].append(definition)
        for definitions in by_register.values():
            self._settle(definitions, found)
        # Where the builds ended differently, a value may lack a match only because they parted.
        self.temporaries = [
            definition
            for definition, samples in runs.real.samples.items()
            if definition not in self.matches
            and len({s.value for s in samples if s.faithful and runs.agreed[s.run]}) > 1
        ]

    def _write(self, definition: Definition) -> Write:
        write = self._runs.flow(definition.function).write_at(
            definition.register, definition.ptx_line
        )
        assert write is not None
        return write

    def _chain(self, instruction: Instruction) -> tuple[Site, ...]:
        paths = self._runs.paths
        return tuple((paths.get(at.file, ""), at.line) for at in inline_chain(instruction.location))

    def _candidates(self, definition: Definition, samples: list[Sample]) -> _Candidates:
        runs, write = self._runs, self._write(definition)
        if _is_constant(runs.flow(definition.function), write):
            return {}
        telling = [sample for sample in samples if is_telling(sample.value)]
        if not telling:
            return self._small_candidates(definition, write, samples)
        counts = Counter(holder for sample in telling for holder in runs.holders(sample))
        self.suspected.update(h for h, count in counts.items() if 2 * count > len(telling))
        binding = [runs.holders(sample) for sample in samples if runs.binds(sample)]
        steady = {holder for holder in counts if all(holder in held for held in binding)}
        chain, found = self._chain(write.instruction), {}
        most = max((counts[holder] for holder in steady or counts), default=0)
        for holder in (h for h in steady or counts if counts[h] == most):
            holdings = list(self._holdings(holder, telling))
            anchored = any(holding.site in chain for holding in holdings)
            # A pointer is equal to the address of its first element, and to no other.
            if anchored or (steady and (binding or 2 * most > len(telling))):
                proven = bool(steady)
                found[holder] = _Candidate(holdings[0], anchored, proven)
        return found

    def _small_candidates(
        self, definition: Definition, write: Write, samples: list[Sample]
    ) -> _Candidates:
        runs = self._runs
        first = {sample.run: sample for sample in reversed(samples) if sample.faithful}
        needed = [s for s in samples if runs.binds(s) or first.get(s.run) is s] or samples
        variety = len({sample.value for sample in needed})
        if variety < 2:
            return {}
        fewest, *others = sorted(map(runs.holders, needed), key=len)
        pool = [holder for holder in fewest if all(holder in held for held in others)]
        chain, found = self._chain(write.instruction), {}
        is_carried = len(runs.flow(definition.function).writes[write.register]) > 1
        for holder in pool:
            holdings = list(self._holdings(holder, needed))
            anchored = any(holding.site in chain for holding in holdings)
            held = [runs.values_of(run)[holder] for run in {sample.run for sample in needed}]
            if max(map(len, held)) <= 2:
                accepted, proven = anchored or variety >= 3, variety >= (3 if anchored else 4)
            elif all(2 * len(values) > max(values) - min(values) for values in held):
                accepted = _in_step(needed, holdings) and (anchored or is_carried)
                accepted = accepted and self._is_in_block(self._holders[holder], chain)
                proven = anchored and is_carried
            else:
                accepted, proven = anchored, variety >= 3
            accepted = accepted and (anchored or self._holds_on_trips(holder, samples))
            if accepted or (variety >= 3 and is_carried):
                self.suspected.add(holder)
            if accepted:
                found[holder] = _Candidate(holdings[0], anchored, proven)
        anchored_only = {holder: c for holder, c in found.items() if c.anchored and c.proven}
        return anchored_only if is_carried and anchored_only else found

    def _holds_on_trips(self, holder: int, samples: list[Sample]) -> bool:
        first = {sample.run: sample for sample in reversed(samples)}.values()
        runs = self._runs
        return all(holder in runs.holders(s) for s in first if holder in runs.values_of(s.run))

    def _holdings(self, holder: int, samples: Iterable[Sample]) -> Iterator[Holding]:
        return filter(None, (self._runs.holders(sample).get(holder) for sample in samples))

    def _is_in_block(self, holder: Holder, chain: tuple[Site, ...]) -> bool:
        variable = holder.variable
        last = variable.owner.last_line(variable) if variable.owner else 0
        return any(f == variable.file and (variable.line or 0) <= n <= last for f, n in chain)

    def _drop_accounted_for(self, found: dict[Definition, _Candidates]) -> None:
        samples = self._runs.real.samples
        computed = {
            definition: candidates
            for definition, candidates in found.items()
            if candidates and not self._is_copy(definition)
        }
        claimed = {
            (holder, sample.run, sample.value)
            for definition, candidates in computed.items()
            for holder, candidate in candidates.items()
            if candidate.anchored
            for sample in samples[definition]
        }
        assignments = {
            (holder, candidate.holding.site)
            for candidates in computed.values()
            for holder, candidate in candidates.items()
            if candidate.anchored
        }
        for definition, candidates in computed.items():
            is_anchored = any(candidate.anchored for candidate in candidates.values())
            own = [s for s in samples[definition] if s.faithful] or samples[definition]
            for holder in [h for h, candidate in candidates.items() if not candidate.anchored]:
                has_own = is_anchored and (holder, candidates[holder].holding.site) in assignments
                if has_own or all((holder, sample.run, sample.value) in claimed for sample in own):
                    del candidates[holder]

    def _is_copy(self, definition: Definition) -> bool:
        return self._runs.flow(definition.function).copied(self._write(definition)) is not None

    def _settle(self, definitions: list[Definition], found: dict[Definition, _Candidates]) -> None:
        """The writes of one register."""
        runs = self._runs
        named = [found[d] for d in definitions if found.get(d)]
        if not named:
            return
        shared = [holder for holder in named[0] if all(holder in other for other in named[1:])]
        for definition in definitions:
            binding = [runs.holders(s) for s in runs.real.samples[definition] if runs.binds(s)]
            shared = [h for h in shared if all(h in held for held in binding)] or shared
        pooled = {
            holder: max((other[holder] for other in named), key=lambda c: (c.proven, c.anchored))
            for holder in shared
        }
        for definition in definitions:
            own = found.get(definition)
            held = [runs.holders(s) for s in runs.real.samples[definition] if runs.binds(s)]
            is_borne_out = all(not holders.keys().isdisjoint(pooled) for holders in held)
            candidates = (pooled or own) if own or is_borne_out else None
            if candidates and (match := self._choose(definition, candidates)):
                self.matches[definition] = match

    def _choose(self, definition: Definition, candidates: _Candidates) -> Match | None:
        flow, write = self._runs.flow(definition.function), self._write(definition)
        written, read = self._chains(flow, write)
        symbol = self._runs.twin_symbol(definition.function)
        ranks = {}
        for number, candidate in candidates.items():
            variable = self._holders[number].variable
            calls = _sites_within(candidate.holding.call, symbol)
            sites = None if calls is None else calls + variable.scope.sites
            fit = _fit(sites, written, read)
            is_library = is_toolkit_header(variable.file or "")
            # The argument of `sqrtf` is the user's expression, not the library's `x`.
            if variable.name and not (is_library and fit > _ENCLOSES_WRITE):
                is_copy = variable.layout.is_closure or (variable.is_parameter and bool(sites))
                tier = (fit == _ELSEWHERE, is_library, fit, is_copy, len(sites or ()))
                order = (variable.scope.depth, not candidate.anchored)
                ranks[number] = tier, order, candidate.holding.time
        if not ranks:
            return None
        ranked = sorted(ranks, key=ranks.__getitem__)
        _, _, fit, is_copy, _ = ranks[ranked[0]][0]
        # In `square(a - b)` the value is `a - b`, although the callee calls it `x`.
        if is_copy and fit != _ENCLOSES_ALL and len({chain[-1] for chain in read}) <= 1:
            return Match([], False, [self._holders[number] for number in ranked])
        best = [number for number in ranked if ranks[number][0] == ranks[ranked[0]][0]]
        holders = list({self._holders[n].text: self._holders[n] for n in reversed(best)}.values())
        holders.sort(key=lambda holder: best.index(self._runs.twin.number(*holder)))
        is_in_scope = not ranks[best[0]][0][0]
        certain = len(holders) == 1 and is_in_scope and any(candidates[n].proven for n in best)
        return Match(holders, certain, [self._holders[n] for n in ranked if n not in best[:1]])

    def _chains(
        self, flow: Dataflow, write: Write
    ) -> tuple[list[tuple[Site, ...]], list[tuple[Site, ...]]]:
        """Where a value is computed and where it is read. A move has no line of its own."""
        readers = flow.readers.get(write.register, [])[:_READERS_CONSIDERED]
        moved = [r.operands[0] for r in readers if r.opcode == "mov"]
        for register in moved:
            if isinstance(register, Register):
                readers = readers + flow.readers.get(register, [])[-_READERS_CONSIDERED:]
        writers = [w.instruction for w in flow.writes[write.register][:_READERS_CONSIDERED]]
        written, read = (
            [
                self._chain(i)
                for i in instructions
                if i.opcode != "mov" and i.location and i.location.line
            ]
            for instructions in (writers, readers)
        )
        return written, read


def is_telling(value: int) -> bool:
    """Whether two unrelated computations are unlikely to share this bit pattern."""
    length, zeros = value.bit_length(), (value & -value).bit_length() - 1
    # The exponent of a small whole number takes up to 11 of a double's bits.
    if length - zeros <= (24 if zeros >= 32 else 13):
        return False
    # Small negative numbers, masks and NaNs are nearly all ones.
    return length not in (16, 31, 32, 64) or (1 << length) - value > 2**13


def _is_constant(flow: Dataflow, write: Write) -> bool:
    for _ in range(4):
        source = flow.copied(write)
        if source is None or len(flow.writes[source.register]) > 1:
            break
        write = source
    instruction = write.instruction
    return instruction.opcode == "mov" and isinstance(instruction.operands[-1], Integer | Float)


def _in_step(samples: list[Sample], holdings: list[Holding]) -> bool:
    """Whether a register took several values in a run, in the order that a counter did."""
    times: dict[int, list[int]] = defaultdict(list)
    for sample, holding in zip(samples, holdings, strict=True):
        times[sample.run].append(holding.time)
    starts = [list(dict.fromkeys(run))[:3] for run in times.values()]
    return all(run == sorted(run) for run in starts) and any(len(run) > 1 for run in starts)


def _sites_within(call: Call | None, function: str | None) -> tuple[Site, ...] | None:
    """The calls that lead from `function` to this one; None if it was not on the way."""
    sites: tuple[Site, ...] = ()
    while call and call.callee != function:
        sites, call = call.sites + sites, call.caller
    return sites if call else None


def _fit(
    sites: tuple[Site, ...] | None, written: list[tuple[Site, ...]], read: list[tuple[Site, ...]]
) -> int:
    """How much of a value's life lies in the inlined call that these sites lead to."""
    if sites is None:
        return _ELSEWHERE
    depth = len(sites)
    writes, reads = (
        [c[:depth] == sites and len(c) > depth for c in part] for part in (written, read)
    )
    if all(writes) and all(reads):
        return _ENCLOSES_ALL
    if any(writes):
        return _ENCLOSES_WRITE
    # Instructions that the optimiser has merged may keep only the line of the call.
    return _ENCLOSES_A_READ if any(c[:depth] == sites for c in (*written, *read)) else _ELSEWHERE
