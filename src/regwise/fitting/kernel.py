"""Fitting one kernel: search, and then say what the result is."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial

from msgspec.structs import asdict

from regwise.analysis.study import Study
from regwise.analysis.subject import Readers, Subject
from regwise.binary.cubin import Resources
from regwise.build.variants import Builder
from regwise.fitting.goal import Goal
from regwise.fitting.placement import Placement, has_spills
from regwise.fitting.priorities import Priorities, Priority
from regwise.fitting.rows import Namer
from regwise.fitting.scorer import StaticScorer
from regwise.fitting.space import BudgetSpace
from regwise.hardware.architectures import DEFAULT_BLOCK_SHARED_BYTES
from regwise.hardware.occupancy import largest_block
from regwise.hardware.terms import in_terms
from regwise.model.fit import Counts, KernelFit, PriorityOutcome
from regwise.model.kernel import Kernel
from regwise.model.passes import Promote
from regwise.model.plan import Plan
from regwise.model.report import KernelReport
from regwise.rewrite.hazards import why_left_alone, why_limits_stay
from regwise.search.loop import Search


class KernelFitter:
    """`chosen` is the stock build until `search` finds a better. The `seconds` start at once."""

    def __init__(
        self, study: Study, goal: Goal, priorities: Priorities, executor: Executor, seconds: float
    ) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        assert study.module is not None
        assert study.kernel.recipe is not None
        self.builder = Builder(study.module, study.kernel.name, study.kernel.recipe)
        self.chosen = self._original = self.builder.build(Plan())
        self._study, self._goal, self._priorities = study, goal, priorities
        self._executor = executor
        self._scorer = StaticScorer(
            self.builder, self._original, goal, priorities, executor, self._deadline
        )
        self._variants = 0
        self._is_late = False
        self._faults: list[str] = []
        self._refusals: dict[Plan, str] = {}

    def search(self, progress: Callable[[str], None]) -> None:
        if why_limits_stay(self.builder.module) or self._obstacle() or self._needs_nothing():
            return
        progress("searching")
        builder, original, scorer = self.builder, self._original, self._scorer
        executor, seconds, deadline = self._executor, self._seconds, self._deadline
        space = BudgetSpace(
            builder, original, self._goal, self._priorities, scorer, executor, deadline
        )
        search = Search(builder, space, scorer, executor, original, progress, scorer.cost, deadline)
        halfway = deadline - seconds / 2
        search.explore(
            space.opening(), max(halfway - time.monotonic(), 0), surely=space.is_essential
        )
        search.refine(deadline)
        self._is_late = time.monotonic() > deadline - seconds / 4
        self.chosen = scorer.best()
        self._variants, self._faults = len(search.trials()), space.jobs.notes()
        unproved = (t for t in search.trials() if t.rejected and t.registers is None)
        self._refusals = search.declined | {t.plan: str(t.rejected) for t in unproved}

    def report(self, assembled: Kernel) -> KernelFit:
        """`assembled` has the cubin of the whole module, whose counts are the ones promised."""
        goal, variant, before = self._goal, self.chosen, self._study.outline
        subject = Subject(assembled, Readers(), goal.threads, goal.dynamic_shared_bytes)
        assert subject.cubin is not None
        needs = subject.cubin.resources(variant.name)
        spills = self._scorer.spills(variant)
        outcomes = tuple(map(Placement(variant, spills).outcome, self._priorities.ranked))
        obstacle = self._obstacle()
        reasons = (*([obstacle] if obstacle else goal.reasons(needs)), *self._unmet(outcomes))
        namer = Namer(self._study)
        say = partial(in_terms, before.language)
        return KernelFit(
            **asdict(counts_in(subject.outline)),
            name=variant.name,
            demangled=before.demangled,
            arch=before.arch,
            language=before.language,
            block=goal.threads,
            met=not reasons,
            reasons=tuple(map(say, reasons)),
            before=counts_in(before),
            plan=variant.plan,
            estimated_cost=round(self._scorer.cost(variant), 3),
            variants=self._variants,
            priorities=outcomes,
            moved=namer.rows(variant.moves, spills),
            stayed=namer.stayed(variant.moves, spills),
            limits=tuple(map(say, self._limits(needs))),
            notes=tuple(map(say, self._notes())),
        )

    def _obstacle(self) -> str | None:
        needs = self._original.resources
        is_wanting = self._priorities or any(self._goal.distance(needs))
        if is_wanting and (reason := why_limits_stay(self.builder.module)):
            return f"{reason}, and could hang under any other limit"
        return self._goal.obstacle(needs)

    def _needs_nothing(self) -> bool:
        original = self._original
        if any(self._goal.distance(original.resources)) or has_spills(original):
            return False
        return not any(map(Placement(original, ()).missed, self._priorities.ranked))

    def _unmet(self, outcomes: tuple[PriorityOutcome, ...]) -> Iterator[str]:
        causes: dict[str, None] = {}
        for priority, outcome in zip(self._priorities.ranked, outcomes, strict=True):
            if not outcome.met:
                verb = "kept" if outcome.wish == "keep" else "parked"
                yield f"`{outcome.name}` is not {verb}: {outcome.reason}"
                causes |= {} if priority.fixed_place else {self._cause(priority): None}
        yield from causes if self._variants else ()

    def _cause(self, priority: Priority) -> str:
        if reason := why_left_alone(self.builder.module):
            return f"the kernel cannot be rewritten: {reason}"
        if any(part.depot for part in priority.parts):
            alone = (why for plan, why in self._refusals.items() if _is_only_promoted(plan))
            if reason := next(alone, None):
                return f"its arrays in local memory cannot be moved: {reason}"
        registers, blocks = self._goal.step(self._original.resources)
        room = self._goal.spare_shared_bytes(self._original.resources) // self._goal.threads
        tried = f"none of {self._variants} variants did better with {registers} registers"
        tried += f" and {room:,} B of shared memory for each thread"
        tried += (
            f", which is what {blocks} blocks leave" if self._goal.blocks and blocks > 1 else ""
        )
        return f"{tried}; a longer --budget tries more" if self._is_late else tried

    def _limits(self, needs: Resources) -> Iterator[str]:
        before, after = (self._largest_block(each) for each in (self._original.resources, needs))
        if after < before:
            yield f"a block may now have {after} threads, not {before}"
        before, after = (self._goal.occupancy(n).blocks for n in (self._original.resources, needs))
        if after < before:
            yield f"a cooperative launch may now have {after} blocks a multiprocessor, not {before}"
        asked = self._original.resources.shared_bytes + self._goal.dynamic_shared_bytes
        added = needs.shared_bytes - self._original.resources.shared_bytes
        if added > 0 and self._has_dynamic_shared():
            room = f"{DEFAULT_BLOCK_SHARED_BYTES - needs.shared_bytes:,} B without opting in"
            if asked > DEFAULT_BLOCK_SHARED_BYTES:
                room = f"{added:,} B less than before"
            yield f"a block's dynamic shared memory may now be at most {room}"

    def _largest_block(self, needs: Resources) -> int:
        by_registers = largest_block(self._goal.arch, needs.registers)
        return min(by_registers, needs.required_threads or needs.max_threads or by_registers)

    def _has_dynamic_shared(self) -> bool:
        variables = self.builder.module.variables
        is_declared = any(v.space == "shared" and v.linkage == "extern" for v in variables)
        return is_declared or self._goal.dynamic_shared_bytes > 0

    def _notes(self) -> Iterator[str]:
        study = self._study
        yield from (*study.kernel.notes, *study.notes_on_linking, *self._priorities.notes)
        yield from self._faults
        yield from study.names.notes if study.names else ()
        if self._has_dynamic_shared() and not self._goal.dynamic_shared_bytes:
            yield "its dynamic shared memory is taken as 0 B; give its size with --dynamic-shared"
        is_rewrite = self.chosen.plan.passes or self._priorities
        if self._variants and not is_rewrite and (reason := why_left_alone(self.builder.module)):
            yield f"only stock settings were tried: {reason}"


def _is_only_promoted(plan: Plan) -> bool:
    return [type(settings) for settings in plan.passes] == [Promote]


def counts_in(report: KernelReport) -> Counts:
    assert report.shared_bytes is not None
    assert report.occupancy is not None
    return Counts(
        registers=report.registers,
        spills=report.spills,
        stack_bytes=report.stack_bytes,
        shared_bytes=report.shared_bytes,
        occupancy=report.occupancy,
    )
