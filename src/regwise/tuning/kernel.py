"""Tuning one recorded kernel: prove the replay, search, and confirm the winner."""

import time
from collections.abc import Callable
from concurrent.futures import Executor

from msgspec import Struct
from msgspec.structs import asdict, replace

from regwise.build.variants import Key, Variant
from regwise.device.replayer import Replayer, ReplayError
from regwise.model.plan import Choice, TunedKernel
from regwise.model.recording import RecordedKernel, Recording
from regwise.model.verdict import Build, Verdict
from regwise.search.loop import Search
from regwise.search.space import Space
from regwise.toolchain.demangle import short_name
from regwise.toolchain.ptxas import AssemblyError
from regwise.tuning.bench import Bench, Measurement
from regwise.tuning.candidate import Candidate, NotTunableError, prepare
from regwise.tuning.statistics import LEAST_GAIN, doubt
from regwise.tuning.verification import UnverifiableError

# A race errs by far less than the rest of the way to LEAST_GAIN.
_WORTH_CONFIRMING = 1.005


class Result(Struct, frozen=True):
    verdict: Verdict
    winner: TunedKernel | None = None
    unbeaten: Key | None = None
    """The kernel as it is now built, if a search found nothing faster."""


class KernelTuner(Struct, kw_only=True):
    recording: Recording
    replayer: Replayer
    executor: Executor
    budget: float
    tolerance: float | None

    def tune(self, recorded: RecordedKernel, progress: Callable[[str], None]) -> Result:
        started = time.monotonic()
        verdict = Verdict(
            name=recorded.name,
            demangled=short_name(recorded.name),
            share=self.recording.share(recorded),
            result="not tuned",
        )
        try:
            candidate = prepare(self.recording, recorded)
            result = self._tune(candidate, verdict, started + 0.9 * self.budget, progress)
        except (NotTunableError, UnverifiableError, AssemblyError) as error:
            result = Result(replace(verdict, reason=str(error)))
        except ReplayError as error:
            result = Result(replace(verdict, reason=f"the final timing failed: {error}"))
        return replace(result, verdict=replace(result.verdict, seconds=time.monotonic() - started))

    def _tune(
        self,
        candidate: Candidate,
        verdict: Verdict,
        deadline: float,
        progress: Callable[[str], None],
    ) -> Result:
        original, space = candidate.original, candidate.space()
        bench = Bench(candidate, self.replayer)
        search = Search(candidate.builder, space, bench, self.executor, original, progress)
        progress("replaying the original")
        verification = bench.prove_original(self.tolerance)
        search.run(0.85 * (deadline - time.monotonic()))

        progress("confirming the best")
        finalists = _verified_finalists(search, bench)
        measured = bench.confirm(finalists, min(deadline - time.monotonic(), self.budget / 8))
        results = dict(zip(finalists, measured, strict=True))
        winners = [variant for variant in finalists if not doubt(results[variant].speedup)]
        # The second finalist is the one that source can express: it wins unless clearly slower.
        if winners and results[winners[0]].speedup.low <= results[winners[-1]].speedup.high:
            winners = winners[-1:]
        before = measured[0].original_microseconds if measured else bench.original_microseconds()
        verdict = replace(
            verdict,
            before=_describe(space, original, before),
            verification=verification,
            notes=(*candidate.kernel.notes, *_undeliverable(search)),
            trials=tuple(search.trials()),
        )
        if not winners:
            reason = doubt(measured[0].speedup) if measured else "none was faster"
            verdict = replace(verdict, result="no gain", reason=reason)
            return Result(verdict, unbeaten=candidate.builder.key)
        speedup = results[winners[0]].speedup
        after = _describe(space, winners[0], before / speedup.value)
        verdict = replace(
            verdict, result="faster", after=after, plan=winners[0].plan, speedup=speedup
        )
        return Result(verdict, self._entry(candidate, [_choice(v, results[v]) for v in winners]))

    def _entry(self, candidate: Candidate, choices: list[Choice]) -> TunedKernel:
        recorded = candidate.recorded
        return TunedKernel(
            **asdict(candidate.builder.key),
            gpu=self.replayer.gpu.name,
            recording=str(self.recording.folder),
            launches=recorded.launches,
            microseconds=round(recorded.nanoseconds / max(recorded.launches, 1) / 1000, 2),
            best=choices[0],
            in_source=choices[1] if len(choices) > 1 else None,
        )


def _verified_finalists(search: Search, bench: Bench) -> list[Variant]:
    while True:
        finalists = [v for v in search.finalists() if search.speedup(v) >= _WORTH_CONFIRMING]
        objections = {v: found for v in finalists if (found := bench.objection(v, thoroughly=True))}
        if not objections:
            return finalists
        for variant, objection in objections.items():
            search.reject(variant, objection)


def _describe(space: Space, variant: Variant, microseconds: float) -> Build:
    needs = variant.resources
    return Build(
        registers=needs.registers,
        stack_bytes=needs.stack_bytes,
        shared_bytes=needs.shared_bytes,
        blocks=space.blocks(needs, space.main_shape, variant.plan.carve_out),
        largest_block=space.largest_block(needs),
        microseconds=microseconds,
    )


def _undeliverable(search: Search) -> list[str]:
    timed = [(trial.plan, trial.speedup) for trial in search.trials() if trial.speedup]
    usable = max((speedup for plan, speedup in timed if search.can_deliver(plan)), default=1)
    if not timed or timed[0][1] < LEAST_GAIN * max(usable, 1):
        return []
    plan, speedup = timed[0]
    return [
        f"register usage level {plan.usage_level} raced at {speedup:.2f}× (not confirmed), but "
        "would change the other kernels of its file; in a file of its own this one could have it"
    ]


def _choice(variant: Variant, measurement: Measurement) -> Choice:
    return Choice(
        settings=variant.plan,
        registers=variant.resources.registers,
        stack_bytes=variant.resources.stack_bytes,
        code=variant.code,
        speedup=round(measurement.speedup.value, 3),
    )
