"""Tuning one recorded kernel: prove the replay, search, and confirm the winner."""

import time
from collections.abc import Callable
from concurrent.futures import Executor

from msgspec import Struct
from msgspec.structs import asdict, replace

from regwise.binary.cubin import Cubin
from regwise.build.variants import Builder, Variant
from regwise.device.replayer import Replayer, ReplayError
from regwise.model.kernel import Kernel
from regwise.model.plan import Choice, Plan, TunedKernel
from regwise.model.recording import RecordedKernel, Recording
from regwise.model.verdict import Build, Verdict
from regwise.rewrite.settings import source_can_express
from regwise.search.loop import Search
from regwise.search.space import Space
from regwise.toolchain.demangle import short_name
from regwise.toolchain.ptxas import AssemblyError
from regwise.tuning.bench import Bench, Measurement
from regwise.tuning.obstacles import NotTunableError, prepare
from regwise.tuning.statistics import LEAST_GAIN, doubt
from regwise.tuning.verification import UnverifiableError


class Result(Struct, frozen=True):
    verdict: Verdict
    winner: TunedKernel | None = None


class KernelTuner(Struct, kw_only=True):
    recording: Recording
    replayer: Replayer
    executor: Executor
    gpu: str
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
            result = self._tune(recorded, verdict, started + self.budget, progress)
        except (NotTunableError, UnverifiableError, AssemblyError) as error:
            result = Result(replace(verdict, reason=str(error)))
        except ReplayError as error:
            result = Result(replace(verdict, reason=f"the final timing failed: {error}"))
        return replace(result, verdict=replace(result.verdict, seconds=time.monotonic() - started))

    def _tune(
        self,
        recorded: RecordedKernel,
        verdict: Verdict,
        deadline: float,
        progress: Callable[[str], None],
    ) -> Result:
        kernel, code, builder = prepare(self.recording, recorded)
        original = original_variant(kernel, builder)
        shapes = [use.shape for use in recorded.uses]
        snapshots = [sample.snapshot for sample in recorded.samples]
        sets_carve_out = any(s.carve_out is not None or s.cache_preference for s in snapshots)
        space = Space(
            builder, kernel.arch, original.resources, shapes, sets_carve_out=sets_carve_out
        )
        bench = Bench(self.recording, recorded, code, self.replayer)
        search = Search(builder, space, bench, self.executor, original, progress)
        progress("replaying the original")
        verification = bench.prove_original(builder, self.tolerance)
        search.run(0.8 * (deadline - time.monotonic()))

        progress("confirming the best")
        finalists = _verified_finalists(search, bench)
        measured = bench.confirm(finalists, min(deadline - time.monotonic(), self.budget / 8))
        results = dict(zip(finalists, measured, strict=True))
        winners = [variant for variant in finalists if not doubt(results[variant].speedup)]
        # The second finalist is the one that source can express: it wins unless clearly slower.
        if winners and results[winners[0]].speedup.low <= results[winners[-1]].speedup.high:
            winners = winners[-1:]

        def describe(variant: Variant, microseconds: float | None) -> Build:
            return Build(
                registers=variant.resources.registers,
                stack_bytes=variant.resources.stack_bytes,
                shared_bytes=variant.resources.shared_bytes,
                blocks=space.blocks(variant.resources, shapes[0], variant.plan.carve_out),
                largest_block=space.largest_block(variant.resources),
                microseconds=microseconds,
            )

        microseconds = measured[0].original_microseconds if measured else None
        verdict = replace(
            verdict,
            result="no gain",
            before=describe(original, microseconds),
            verification=verification,
            notes=(*kernel.notes, *_undeliverable(search)),
            trials=tuple(search.trials()),
        )
        if not winners:
            reason = doubt(measured[0].speedup) if measured else "no other machine code was usable"
            return Result(replace(verdict, reason=reason))
        best = results[winners[0]]
        verdict = replace(
            verdict,
            result="faster",
            after=describe(winners[0], best.original_microseconds / best.speedup.value),
            plan=winners[0].plan,
            speedup=best.speedup,
        )
        choices = [_choice(variant, results[variant]) for variant in winners]
        return Result(verdict, self._entry(recorded, builder, choices))

    def _entry(
        self, recorded: RecordedKernel, builder: Builder, choices: list[Choice]
    ) -> TunedKernel:
        in_source = [c for c in choices[1:] if source_can_express(builder.function, c.settings)]
        return TunedKernel(
            **asdict(builder.key),
            gpu=self.gpu,
            recording=str(self.recording.folder),
            launches=recorded.launches,
            microseconds=round(recorded.nanoseconds / max(recorded.launches, 1) / 1000, 2),
            best=choices[0],
            in_source=in_source[0] if in_source else None,
        )


def original_variant(kernel: Kernel, builder: Builder) -> Variant:
    """The program's own cubin; or, where the driver compiled it, what ptxas makes of the PTX."""
    if kernel.cubin is None:
        return builder.build(Plan())
    cubin = Cubin(kernel.cubin)
    return Variant(
        name=kernel.name,
        plan=Plan(),
        cubin=cubin.data,
        code=cubin.code_digest(kernel.name),
        resources=cubin.resources(kernel.name),
    )


def _verified_finalists(search: Search, bench: Bench) -> list[Variant]:
    while True:
        finalists = search.finalists()
        objections = {v: found for v in finalists if (found := bench.objection(v, thoroughly=True))}
        if not objections:
            return finalists
        for variant, objection in objections.items():
            search.reject(variant, objection)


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
