"""What the user asked of `tune`, in a form that can be sent to another machine."""

from collections.abc import Callable
from concurrent.futures import Executor

from msgspec import Struct
from msgspec.structs import asdict

from regwise.device.replayer import Replayer
from regwise.model.errors import WorkerLostError
from regwise.model.recording import RecordedKernel, Recording
from regwise.model.verdict import Verdict
from regwise.toolchain.demangle import short_name
from regwise.tuning.kernel import KernelTuner, Result


class Terms(Struct, frozen=True, kw_only=True):
    budget: float
    tolerance: float | None
    assume: bool

    def tune(
        self,
        recording: Recording,
        recorded: RecordedKernel,
        replayer: Replayer,
        executor: Executor,
        progress: Callable[[str], None],
    ) -> Result:
        tuner = KernelTuner(
            recording=recording, replayer=replayer, executor=executor, **asdict(self)
        )
        try:
            return tuner.tune(recorded, progress)
        except WorkerLostError as loss:
            return not_tuned(recording, recorded, f"it could not be analysed: {loss.message}")


def not_tuned(recording: Recording, recorded: RecordedKernel, reason: str) -> Result:
    return Result(
        Verdict(
            name=recorded.name,
            demangled=short_name(recorded.name),
            share=recording.share(recorded),
            result="not tuned",
            reason=reason,
        )
    )
