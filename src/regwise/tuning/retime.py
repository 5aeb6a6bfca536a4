"""Verifying and timing machine code that `tune` did not itself build, such as a patch's."""

from pathlib import Path

from regwise.build.variants import Variant
from regwise.device.native_code import probes_cubin
from regwise.device.replayer import Replayer, ReplayError
from regwise.inputs.recording import open_recording
from regwise.model.errors import RegwiseError
from regwise.model.plan import TunedKernel
from regwise.ptx.fingerprint import stable_name
from regwise.search.space import Space
from regwise.tuning.bench import Bench
from regwise.tuning.kernel import original_variant
from regwise.tuning.obstacles import NotTunableError, prepare
from regwise.tuning.statistics import doubt
from regwise.tuning.tune import gpu_for
from regwise.tuning.verification import UnverifiableError

_SECONDS = 2


def retime(folder: Path, tuned: TunedKernel, variant: Variant) -> float | str:
    """The confirmed speed-up on the recording that `tuned` came from, or why there is none."""
    try:
        recording = open_recording(folder)
        named = (k for k in recording.kernels if k.samples and stable_name(k.name) == tuned.name)
        for recorded in named:
            kernel, code, builder = prepare(recording, recorded)
            original = original_variant(kernel, builder)
            if builder.key.difference(tuned) or original.code in (c.code for c in tuned.choices):
                continue
            gpu = gpu_for([recorded])
            space = Space(
                builder, gpu.arch, original.resources, [use.shape for use in recorded.uses]
            )
            with Replayer(
                folder, recorded.samples, gpu.ordinal, probes_cubin(gpu.arch)
            ) as replayer:
                bench = Bench(recording, recorded, code, replayer)
                bench.prove_original(builder, None)
                if objection := space.objection(variant) or bench.objection(
                    variant, thoroughly=True
                ):
                    return objection
                speedup = bench.confirm([variant], _SECONDS)[0].speedup
                return doubt(speedup) or speedup.value
    except RegwiseError as error:
        return error.message
    except (NotTunableError, UnverifiableError, ReplayError) as error:
        return str(error)
    return f"{folder} no longer holds the run that was tuned"
