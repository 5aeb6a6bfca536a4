"""What `tune` does with a recording before it builds a variant: load it, and prove the replay.

python -m benchmarks.recording.replay FOLDER
"""

import sys
from pathlib import Path

from regwise.device.replayer import replayer_for
from regwise.inputs.recording import open_recording
from regwise.tuning.bench import Bench
from regwise.tuning.candidate import prepare

if __name__ == "__main__":
    recording = open_recording(Path(sys.argv[1]))
    kernel = next(kernel for kernel in recording.kernels if kernel.samples)
    with replayer_for(recording.folder, [kernel]) as replayer:
        candidate = prepare(recording, kernel)
        candidate.space()
        Bench(candidate, replayer).prove_original(None)
