"""The variables that a definition of the real build may be: those that held its values.

One value with many significant bits is proof enough. Small integers are not, since a loop counter
holds them all; they must also agree in line or in order.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import combinations
from typing import NamedTuple

from regwise.model.names import Definition
from regwise.naming.dataflow import Dataflow, Write
from regwise.naming.debug.scopes import DebugVariable, Site
from regwise.naming.twin.runs import Runs
from regwise.naming.twin.traces import Holding, Sample
from regwise.ptx.syntax import Float, Integer

_COPIES_FOLLOWED = 4
_CROWD = 64
"""More variables than this, all with one value."""
_CROWD_GIVEN = 32
"""To so many samples of a telling value. A small one proves less, and gets an eighth of that."""


class Candidate(NamedTuple):
    holding: Holding
    anchored: bool  # the twin assigned it on a line that the definition has
    proven: bool


Candidates = dict[int, Candidate]
"""By the number of the holder."""


class CandidateSearch:
    """`in_memory` are the variables that the real build keeps in its depot, so in no register."""

    def __init__(self, runs: Runs, in_memory: set[DebugVariable]) -> None:
        self._runs = runs
        self.suspected: set[int] = set()
        """The holders whose values some definition had, be it their candidate or not."""
        self._times_asked: Counter[tuple[int, int]] = Counter()
        self._crowd = cache(self._by_place)
        self.found: dict[Definition, Candidates] = {}
        for definition, samples in runs.real.samples.items():
            if samples:
                self.found[definition] = {
                    holder: candidate
                    for holder, candidate in self._candidates(definition, samples).items()
                    if runs.twin.holders[holder].variable not in in_memory
                }
        self._drop_accounted_for()

    def _candidates(self, definition: Definition, samples: list[Sample]) -> Candidates:
        flow, write = self._runs.flow(definition.function), self._runs.write(definition)
        if _is_constant(flow, write):
            return {}
        sites = self._runs.sites(write.instruction)
        if any(is_telling(sample.value) for sample in samples):
            return self._by_telling_values(samples, sites)
        return self._by_small_values(samples, sites, len(flow.writes[write.register]) > 1)

    def _by_telling_values(self, samples: list[Sample], sites: tuple[Site, ...]) -> Candidates:
        runs = self._runs
        telling = [sample for sample in samples if is_telling(sample.value)]
        counts = Counter(holder for sample in telling for holder in self._holders(sample, sites))
        self.suspected.update(h for h, count in counts.items() if 2 * count > len(telling))
        binding = runs.binding_holders(samples)
        steady = {holder for holder in counts if all(holder in held for held in binding)}
        most = max((counts[holder] for holder in steady or counts), default=0)
        found = {}
        for holder in (h for h in steady or counts if counts[h] == most):
            holdings = self._holdings(holder, telling)
            anchored = any(holding.site in sites for holding in holdings)
            # Agreeing now and then is not enough: a pointer equals its first element's address.
            if anchored or (steady and (binding or 2 * most > len(telling))):
                found[holder] = Candidate(holdings[0], anchored, proven=bool(steady))
        return found

    def _by_small_values(
        self, samples: list[Sample], sites: tuple[Site, ...], is_carried: bool
    ) -> Candidates:
        """A register `is_carried` if it has several writes, as a loop's counter does."""
        runs = self._runs
        first = {sample.run: sample for sample in reversed(samples) if sample.faithful}
        needed = [s for s in samples if runs.binds(s) or first.get(s.run) is s] or samples
        variety = len({sample.value for sample in needed})
        if variety < 2:
            return {}
        found = {}
        rarest = min(needed, key=lambda sample: len(runs.holders(sample)))
        held = list(map(runs.holders, needed))
        for holder in (h for h in self._holders(rarest, sites) if all(h in each for each in held)):
            holdings = self._holdings(holder, needed)
            anchored = any(holding.site in sites for holding in holdings)
            by_run = [runs.values_of(run)[holder] for run in {sample.run for sample in needed}]
            # The more values a variable takes, the less it means that it took these.
            if max(map(len, by_run)) <= 2:
                accepted, proven = anchored or variety >= 3, variety >= (3 if anchored else 4)
            elif all(map(_is_dense, by_run)):
                accepted = _in_step(needed, holdings) and (anchored or is_carried)
                accepted = accepted and self._is_in_block(holder, sites)
                proven = anchored and is_carried
            else:
                accepted, proven = anchored, variety >= 3
            accepted = accepted and (anchored or self._holds_on_trips(holder, samples))
            if accepted or (variety >= 3 and is_carried):
                self.suspected.add(holder)
            if accepted:
                found[holder] = Candidate(holdings[0], anchored, proven)
        surest = {holder: each for holder, each in found.items() if each.anchored and each.proven}
        return surest if is_carried and surest else found

    def _holders(self, sample: Sample, sites: tuple[Site, ...]) -> Iterable[int]:
        """Those that held the value, but not every one of a crowd for every definition.

        Hundreds of loop counters have the same values, and so have hundreds of registers. Once a
        crowd has been given often, only those of it that were assigned at the sites are.
        """
        holders, key = self._runs.holders(sample), (sample.run, sample.value)
        self._times_asked[key] += 1
        given = _CROWD_GIVEN if is_telling(sample.value) else _CROWD_GIVEN // 8
        if len(holders) <= _CROWD or self._times_asked[key] <= given:
            return holders
        crowd = self._crowd(*key)
        places = (sites[start:end] for start, end in combinations(range(len(sites) + 1), 2))
        near = (crowd.get(place, ()) for place in places)
        return dict.fromkeys(holder for own in near if len(own) <= _CROWD for holder in own)

    def _by_place(self, run: int, value: int) -> dict[tuple[Site, ...], list[int]]:
        """The holders of a value, by the inlined calls and the line that assigned it.

        None of them can be ruled out as a definition's variable, so all become suspected.
        """
        twin, by_place = self._runs.twin, defaultdict(list)
        for holder, holding in twin.held[run][value].items():
            by_place[*twin.holders[holder].variable.scope.sites, holding.site].append(holder)
        self.suspected.update(twin.held[run][value])
        return by_place

    def _holds_on_trips(self, holder: int, samples: list[Sample]) -> bool:
        """Whether it held the first value of each run that assigned it, faithful or not."""
        first = {sample.run: sample for sample in reversed(samples)}.values()
        runs = self._runs
        return all(holder in runs.holders(s) for s in first if holder in runs.values_of(s.run))

    def _holdings(self, holder: int, samples: Iterable[Sample]) -> list[Holding]:
        return [held[holder] for held in map(self._runs.holders, samples) if holder in held]

    def _is_in_block(self, holder: int, sites: tuple[Site, ...]) -> bool:
        """Whether one of the sites is in the block that declares the holder."""
        variable = self._runs.twin.holders[holder].variable
        return any(file == variable.file and line in variable.lines for file, line in sites)

    def _drop_accounted_for(self) -> None:
        """`max(x, 0)` is often equal to `x`, but `x` has a definition on its own line."""
        runs = self._runs
        computed = {
            definition: candidates
            for definition, candidates in self.found.items()
            if candidates and not runs.flow(definition.function).copied(runs.write(definition))
        }
        anchored = [
            (definition, holder, candidate.holding.site)
            for definition, candidates in computed.items()
            for holder, candidate in candidates.items()
            if candidate.anchored
        ]
        assignments = {(holder, site) for _, holder, site in anchored}
        claimed = {
            (holder, sample.run, sample.value)
            for definition, holder, _ in anchored
            for sample in runs.real.samples[definition]
        }
        for definition, candidates in computed.items():
            is_anchored = any(candidate.anchored for candidate in candidates.values())
            samples = runs.real.samples[definition]
            own = [sample for sample in samples if sample.faithful] or samples
            for holder in [h for h, candidate in candidates.items() if not candidate.anchored]:
                has_own = is_anchored and (holder, candidates[holder].holding.site) in assignments
                if has_own or all((holder, sample.run, sample.value) in claimed for sample in own):
                    del candidates[holder]


def is_telling(value: int) -> bool:
    """Whether two unrelated computations are unlikely to share this bit pattern."""
    length, zeros = value.bit_length(), (value & -value).bit_length() - 1
    # The exponent of a small whole number takes up to 11 of a double's bits.
    if length - zeros <= (24 if zeros >= 32 else 13):
        return False
    # Small negative numbers, masks and NaNs are nearly all ones.
    return length not in (16, 31, 32, 64) or (1 << length) - value > 2**13


def _is_constant(flow: Dataflow, write: Write) -> bool:
    for _ in range(_COPIES_FOLLOWED):
        source = flow.copied(write)
        if source is None or len(flow.writes[source.register]) > 1:
            break
        write = source
    instruction = write.instruction
    return instruction.opcode == "mov" and isinstance(instruction.operands[-1], Integer | Float)


def _is_dense(values: list[int]) -> bool:
    """Whether they fill most of their range, as a counter's do."""
    return 2 * len(values) > max(values) - min(values)


def _in_step(samples: list[Sample], holdings: list[Holding]) -> bool:
    """Whether a register took several values in a run, in the order that a counter did."""
    times: dict[int, list[int]] = defaultdict(list)
    for sample, holding in zip(samples, holdings, strict=True):
        times[sample.run].append(holding.time)
    starts = [list(dict.fromkeys(run))[:3] for run in times.values()]
    return all(run == sorted(run) for run in starts) and any(len(run) > 1 for run in starts)
