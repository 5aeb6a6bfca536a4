"""Tuning one recorded kernel: prove the replay, search, and confirm the winner."""

import time
from collections.abc import Callable
from concurrent.futures import Executor

from msgspec import Struct
from msgspec.structs import asdict, replace

from regwise.binary.cubin import Cubin
from regwise.build.variants import Key, Variant
from regwise.device.replayer import Replayer, ReplayError
from regwise.model.errors import WorkerLostError
from regwise.model.plan import Choice, TunedKernel
from regwise.model.recording import RecordedKernel, Recording
from regwise.model.verdict import Build, Speedup, Verdict
from regwise.search.space import Space
from regwise.toolchain.demangle import short_name
from regwise.toolchain.ptxas import AssemblyError
from regwise.tuning.bench import Bench
from regwise.tuning.candidate import Candidate, NotTunableError, prepare
from regwise.tuning.contest import Contest
from regwise.tuning.final import Final
from regwise.tuning.terms import Terms
from regwise.tuning.verification import UnverifiableError

_LAUNCHES_TO_CONFIRM = 40
# Parts of the budget. The rest is for steps that overrun, since none can be cut short.
_PLANNED, _CONFIRMING, _LONG_CONFIRMING = 0.95, 0.1, 0.56


class Result(Struct, frozen=True):
    verdict: Verdict
    winner: TunedKernel | None = None
    unbeaten: Key | None = None
    """The kernel as it is now built, if a search found nothing faster."""


def not_tuned(name: str, share: float, reason: str) -> Verdict:
    return Verdict(
        name=name, demangled=short_name(name), share=share, result="not tuned", reason=reason
    )


class KernelTuner(Struct):
    recording: Recording
    replayer: Replayer
    executor: Executor
    terms: Terms

    def tune(self, recorded: RecordedKernel, progress: Callable[[str], None]) -> Result:
        started, name, share = time.monotonic(), recorded.name, self.recording.share(recorded)
        deadline = started + _PLANNED * self.terms.budget
        try:
            candidate = prepare(self.recording, recorded)
            result = self._tune(candidate, deadline, progress)
        except UnverifiableError as error:
            result = Result(not_tuned(name, share, candidate.why_unverifiable(str(error))))
        except (NotTunableError, AssemblyError) as error:
            result = Result(not_tuned(name, share, str(error)))
        except ReplayError as error:
            result = Result(not_tuned(name, share, f"the final timing failed: {error}"))
        except WorkerLostError as loss:
            result = Result(not_tuned(name, share, f"it could not be analysed: {loss.message}"))
        return replace(result, verdict=replace(result.verdict, seconds=time.monotonic() - started))

    def _tune(
        self, candidate: Candidate, deadline: float, progress: Callable[[str], None]
    ) -> Result:
        bench = Bench(candidate, self.replayer)
        least, most = (part * self.terms.budget for part in (_CONFIRMING, _LONG_CONFIRMING))
        contest = Contest(candidate, bench, self.executor, progress, deadline - least)
        progress("replaying the original")
        verification = bench.prove_original(self.terms.tolerance)
        # Confirming takes a few launches of each finalist, however long they are.
        confirming = _LAUNCHES_TO_CONFIRM * bench.original_microseconds() / 1e6
        contest.run(deadline - min(max(least, confirming), most))

        progress("confirming the best")
        final = Final(candidate, contest, bench, self.terms.assume)
        final.confirm(min(deadline - time.monotonic(), least / 2))
        before, space, winners = final.original_microseconds, contest.stock, final.winners()
        verdict = Verdict(
            name=candidate.recorded.name,
            demangled=short_name(candidate.recorded.name),
            share=self.recording.share(candidate.recorded),
            result="faster" if winners else "no gain",
            reason=None if winners else final.why_no_gain(),
            before=_describe(space, candidate.original, before),
            verification=verification,
            notes=(*candidate.kernel.notes, *contest.notes, *final.notes()),
            trials=tuple(contest.search.trials()),
            rivals=final.rivals(),
            assumptions=final.promises(),
        )
        if not winners:
            return Result(verdict, unbeaten=candidate.builder.key)
        best, speedup = winners[0]
        verdict = replace(
            verdict,
            after=_describe(space, best, before / speedup.value),
            plan=best.plan,
            speedup=speedup,
            moves=best.moves,
        )
        return Result(verdict, self._entry(candidate, [_choice(*winner) for winner in winners]))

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


def _describe(space: Space, variant: Variant, microseconds: float) -> Build:
    needs = variant.resources
    return Build(
        registers=needs.registers,
        stack_bytes=needs.stack_bytes,
        shared_bytes=needs.shared_bytes,
        blocks=space.blocks(needs, space.main_shape, variant.plan.carve_out),
        largest_block=space.largest_block(needs),
        microseconds=microseconds,
        spill_bytes=_spill_bytes(variant),
    )


def _spill_bytes(variant: Variant) -> int | None:
    marked = [routine.spills for routine in Cubin(variant.cubin).routines(variant.name)]
    if None in marked:
        return None
    spills = (spill for each in marked for spill in each or ())
    return sum(spill.size for spill in spills if spill.is_store and not spill.is_shared)


def _choice(variant: Variant, speedup: Speedup) -> Choice:
    return Choice(
        settings=variant.plan,
        registers=variant.resources.registers,
        stack_bytes=variant.resources.stack_bytes,
        code=variant.code,
        speedup=round(speedup.value, 3),
    )
