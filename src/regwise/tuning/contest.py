"""All that is tried on one kernel, in turn: settings and exact rewrites, assumptions, splits."""

import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor

from regwise.build.split import Pair
from regwise.build.variants import Variant
from regwise.fitting.marks import priorities_in_source
from regwise.fitting.placement import shortfall
from regwise.model.passes import Pass, is_assumption
from regwise.model.plan import Plan
from regwise.rewrite.hazards import why_left_alone
from regwise.search.builds import Wanted
from regwise.search.estimate import relative_cost
from regwise.search.loop import Search
from regwise.search.rewrites import RewriteSpace
from regwise.tuning.assumptions import Assumption, find_assumptions, joined, parts_of, passes_of
from regwise.tuning.bench import Bench
from regwise.tuning.candidate import Candidate
from regwise.tuning.splitting import pair_variants
from regwise.tuning.statistics import LEAST_GAIN

# The parts of the time by which each stage must end.
_EXACT, _ASSUMING, _REFINING, _SPLITTING = 0.55, 0.72, 0.86, 0.98
# A first try at an assumption that comes this near may pass the leader once it is refined.
_NEARLY = 0.97
_SPLIT_BUILDS = 0.2
_MOST_PARTS = 12
# A part stands for its whole assumption if it earns this much of the gain.
_MOST_OF_THE_GAIN = 0.8
_SECONDS_A_RACE = 0.2
# Each may need the disassembler.
_MOST_PLACEMENTS_READ = 6


def is_stock(plan: Plan) -> bool:
    return not plan.passes


def is_exact(plan: Plan) -> bool:
    return not any(map(is_assumption, plan.passes))


def is_assumed(plan: Plan) -> bool:
    return not is_exact(plan)


def _resting_on(assumption: Assumption) -> Wanted:
    return lambda plan: tuple(filter(is_assumption, plan.passes)) == (assumption.settings,)


class Contest:
    """Nothing here is confirmed yet."""

    def __init__(
        self,
        candidate: Candidate,
        bench: Bench,
        executor: Executor,
        progress: Callable[[str], None],
        deadline: float,
    ) -> None:
        """Starts the analyses, which go on while `bench` proves the original."""
        self._candidate, self._bench, self._executor = candidate, bench, executor
        self._progress = progress
        self._priorities = priorities_in_source(candidate.kernel, candidate.builder)
        self._placements_read = 0
        self._cleared: set[Variant] = set()
        self.notes = list(self._priorities.notes)
        self.stock = candidate.space()
        self._rewrites = RewriteSpace(
            self.stock,
            candidate.builder,
            executor,
            lambda: self.search.trials(),
            deadline,
            keep=self._priorities.keep,
            park=self._priorities.park,
        )
        self._found = executor.submit(find_assumptions, candidate)
        self.search: Search
        self.assumptions: list[Assumption] = []
        self._known: dict[Pass, Assumption] = {}
        self.pair: Pair | None = None
        """The fastest split, if it raced ahead of every exact plan."""

    def run(self, deadline: float) -> None:
        started, candidate = time.monotonic(), self._candidate

        def by(part: float) -> float:
            return started + part * (deadline - started)

        obstacle = why_left_alone(candidate.builder.module)
        if not self._bench.is_bit_for_bit:
            obstacle = "its results are not compared bit for bit"
        self.search = Search(
            candidate.builder,
            self.stock if obstacle else self._rewrites,
            self._bench,
            self._executor,
            candidate.original,
            self._progress,
            lambda variant: relative_cost(variant, candidate.original),
            deadline,
        )
        if obstacle:
            self.notes.append(f"only settings were tried, since {obstacle}")
            self.search.run(deadline - started)
            return
        jobs = self._rewrites.jobs
        self.search.run(by(_EXACT) - started)
        with ThreadPoolExecutor(1) as aside:
            # Two halves take longer to build than a variant, and seldom win.
            pairs = None
            if self.search.build_seconds < _SPLIT_BUILDS * (deadline - started):
                pairs = aside.submit(pair_variants, candidate, self._executor, by(_SPLITTING))
            self.assumptions = jobs.result(self._found, by(_EXACT)) or []
            if self.assumptions:
                self._assume(by(_ASSUMING), by(_REFINING))
            self.search.refine(by(_SPLITTING), is_exact)
        if self.search.was_hurried or jobs.was_late:
            self.notes.append("time ran out before every rewrite was tried; raise --budget")
        self._split((jobs.result(pairs, deadline) if pairs else None) or [])
        self.notes += jobs.notes()

    def finalists(self, wanted: Wanted) -> list[Variant]:
        """The search's, once they match on every sampled launch and meet the source's wishes."""
        while True:
            finalists = self.search.finalists(wanted)
            unchecked = (variant for variant in finalists if variant not in self._cleared)
            objections = {v: found for v in unchecked if (found := self._objection(v))}
            self._cleared.update(finalists)
            if not objections:
                return finalists
            for variant, objection in objections.items():
                self.search.reject(variant, objection)

    def best_with(self, assumption: Assumption) -> Variant | None:
        """The fastest that rests on just this."""
        found = self.finalists(_resting_on(assumption))
        return found[0] if found else None

    def described(self, plan: Plan) -> Assumption:
        """All that a plan assumes, as one."""
        parts = [self._known[each] for each in plan.passes if is_assumption(each)]
        return Assumption(
            settings=parts[0].settings,
            title=", and ".join(part.title for part in parts),
            fact="; ".join(part.fact for part in parts),
            change="; ".join(part.change for part in parts),
        )

    def _assume(self, tried_by: float, refined_by: float) -> None:
        """Each alone and all together; then the best is refined, and taken apart."""
        leader, to_beat = self._leader(is_exact)
        together = joined(self._candidate, self.assumptions)
        self._known |= {each.settings: each for each in (*together, *self.assumptions)}
        groups = [together, *([each] for each in self.assumptions)]
        by_group = [self._rewrites.assuming(passes_of(group), leader) for group in groups]
        plans = [plan for turn in zip(*by_group, strict=False) for plan in turn]
        self.search.explore(plans, tried_by - time.monotonic())
        if self._leader(is_assumed)[1] < _NEARLY * to_beat:
            return
        self.search.refine((time.monotonic() + refined_by) / 2, is_assumed)
        self.assumptions = [self._narrowed(a, to_beat, refined_by) for a in self.assumptions]

    def _narrowed(self, whole: Assumption, to_beat: float, deadline: float) -> Assumption:
        """One argument is less to change than ten, if it earns nearly as much."""
        plan, speedup = self._leader(_resting_on(whole))
        if speedup < LEAST_GAIN * to_beat or time.monotonic() > deadline:
            return whole
        parts = parts_of(self._candidate, whole)[:_MOST_PARTS]
        self._known |= {part.settings: part for part in parts}
        plans = (
            near for part in parts for near in self._rewrites.assuming(passes_of([part]), plan)[:1]
        )
        self.search.explore(plans, deadline - time.monotonic())
        enough = to_beat + _MOST_OF_THE_GAIN * (speedup - to_beat)
        speedups = [(self._leader(_resting_on(part))[1], part) for part in parts]
        found, best = max(speedups, key=lambda pair: pair[0], default=(0, whole))
        return best if found >= enough else whole

    def _split(self, pairs: list[Pair]) -> None:
        right = [pair for pair in pairs if not self._bench.objection(pair, thoroughly=True)]
        scores = self._bench.score(right, _SECONDS_A_RACE) if right else []
        timed = [(s, pair) for s, pair in zip(scores, right, strict=True) if isinstance(s, float)]
        speedup, pair = max(timed, key=lambda entry: entry[0], default=(0, None))
        if pair and speedup > self._leader(is_exact)[1]:
            self.pair = pair
        elif pair:
            self.notes.append(f"split in two, it raced at {speedup:.2f}×")

    def _leader(self, wanted: Wanted) -> tuple[Plan, float]:
        """The original, unless one of these is faster."""
        search = self.search
        ranked = search.ranked(lambda plan: wanted(plan) and search.can_deliver(plan))
        if ranked and search.speedup(ranked[0]) > 1:
            return ranked[0].plan, search.speedup(ranked[0])
        return Plan(), 1.0

    def _objection(self, variant: Variant) -> str | None:
        if self._priorities:
            self._placements_read += 1
            if self._placements_read > _MOST_PLACEMENTS_READ * len(self._priorities.ranked):
                return "no time was left to see whether it meets the priorities in the source"
            if missed := shortfall(self._priorities, self._candidate.builder, variant):
                return missed
        return self._bench.objection(variant, thoroughly=True)
