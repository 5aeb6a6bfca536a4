"""Verifying and timing machine code that `tune` did not itself build, such as a patch's."""

from pathlib import Path

from regwise.build.variants import Variant
from regwise.device.replayer import ReplayError, replayer_for
from regwise.inputs.recording import open_recording
from regwise.model.errors import RegwiseError
from regwise.model.plan import TunedKernel
from regwise.ptx.fingerprint import stable_name
from regwise.tuning.bench import Bench
from regwise.tuning.candidate import Candidate, NotTunableError, prepare
from regwise.tuning.statistics import doubt
from regwise.tuning.verification import UnverifiableError

_SECONDS = 2


def retime(folder: Path, tuned: TunedKernel, variant: Variant) -> float | str:
    """The confirmed speed-up on the recording that `tuned` came from, or why there is none."""
    try:
        recording = open_recording(folder)
        named = (k for k in recording.kernels if k.samples and stable_name(k.name) == tuned.name)
        for candidate in (prepare(recording, recorded) for recorded in named):
            if not (
                candidate.builder.key.difference(tuned) or tuned.gives(candidate.original.code)
            ):
                return _time(candidate, variant)
    except RegwiseError as error:
        return error.message
    except (NotTunableError, UnverifiableError, ReplayError) as error:
        return str(error)
    return f"{folder} no longer holds the run that was tuned"


def _time(candidate: Candidate, variant: Variant) -> float | str:
    if objection := candidate.space().objection(variant):
        return objection
    with replayer_for(candidate.folder, [candidate.recorded]) as replayer:
        bench = Bench(candidate, replayer)
        bench.prove_original(None)
        if objection := bench.objection(variant, thoroughly=True):
            return objection
        speedup = bench.confirm([variant], _SECONDS)[0].speedup
    return doubt(speedup) or speedup.value
