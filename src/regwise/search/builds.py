"""Building plans side by side, against the clock."""

import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait

from msgspec.structs import replace

from regwise.build.variants import Builder, Variant
from regwise.build.workers import capacity
from regwise.checker.claim import UnprovenError
from regwise.model.errors import PlanError, WorkerLostError
from regwise.model.plan import Plan
from regwise.model.verdict import Trial
from regwise.search.jobs import FAULTS
from regwise.toolchain.ptxas import AssemblyError

Wanted = Callable[[Plan], bool]


class Builds:
    """A build cannot be called off, so no more are started than can run, and none that would end
    after `horizon`. Those still running when a round ends are part of the next.
    """

    def __init__(self, builder: Builder, executor: Executor, horizon: float) -> None:
        self._builder = builder
        self._executor = executor
        self._horizon = horizon
        self._workers = capacity(executor)
        self._running: dict[Future[Variant], Plan] = {}
        self._built: dict[Plan, Variant] = {}
        self._rewrite_seconds: list[float] = []
        self.tried: dict[Plan, int] = {}
        self.refused: list[Trial] = []
        self.declined: dict[Plan, str] = {}
        """Plans in which a pass found nothing that it might do, and what it said."""

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    @property
    def usual_seconds(self) -> float:
        return statistics.median(self._rewrite_seconds or [0])

    @property
    def has_time(self) -> bool:
        return time.monotonic() + self.usual_seconds < self._horizon

    def have_ended(self, plans: Iterable[Plan]) -> bool:
        return all(plan in self.tried and plan not in self._running.values() for plan in plans)

    def round(self, plans: Iterable[Plan], deadline: float, surely: Wanted) -> list[Variant]:
        """In the order given. Plans that are `surely` wanted come first, and ignore the clock."""
        done: list[Variant] = []
        for plan in (plan for plan in plans if plan not in self.tried):
            while len(self._running) >= self._workers and (
                surely(plan) or time.monotonic() < deadline
            ):
                done += self._collect(None if surely(plan) else deadline)
            if not (surely(plan) or (len(self._running) < self._workers and self.has_time)):
                break
            done += self._start(plan)
        while any(map(surely, self._running.values())):
            done += self._collect(None)
        # The last few are not worth idling the other cores for.
        while self._running and time.monotonic() < deadline:
            if done and len(self._running) <= self._workers // 4:
                break
            done += self._collect(deadline)
        return sorted(done, key=lambda variant: self.tried[variant.plan])

    def _start(self, plan: Plan) -> list[Variant]:
        self.tried[plan] = len(self.tried)
        # A carve-out is the host's to set, and leaves the cubin as it is.
        if twin := self._built.get(replace(plan, carve_out=None)):
            return [replace(twin, plan=plan)]
        started, build = time.monotonic(), self._executor.submit(self._builder.build, plan)
        self._running[build] = plan

        def note_time(ended: Future[Variant]) -> None:
            if plan.passes and not ended.cancelled() and not ended.exception():
                self._rewrite_seconds.append(time.monotonic() - started)

        build.add_done_callback(note_time)
        return []

    def _collect(self, deadline: float | None) -> list[Variant]:
        seconds = None if deadline is None else max(deadline - time.monotonic(), 0)
        variants = []
        for build in wait(self._running, seconds, FIRST_COMPLETED).done:
            plan = self._running.pop(build)
            if variant := self._outcome(plan, build):
                self._built[plan] = variant
                variants.append(variant)
        return variants

    def _outcome(self, plan: Plan, build: Future[Variant]) -> Variant | None:
        try:
            return build.result()
        except UnprovenError as refusal:
            self.refused.append(Trial(plan=plan, rejected=f"not proved: {refusal.message}"))
        except PlanError as refusal:
            self.declined[plan] = refusal.message
        except AssemblyError as refusal:
            self.refused.append(Trial(plan=plan, rejected=refusal.detail))
        except WorkerLostError as loss:
            self.refused.append(Trial(plan=plan, rejected=f"not built: {loss.message}"))
        except FAULTS as fault:
            self.refused.append(Trial(plan=plan, rejected=f"a fault in regwise: {fault!r}"))
        return None
