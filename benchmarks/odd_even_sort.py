"""Measure what pinning its constant does for examples/odd_even_sort.cu.

    python benchmarks/odd_even_sort.py

The program is built, checks itself and is recorded. The pinned kernel is then verified and timed
against the original as `tune` would, on interleaved launches.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import regwise
from regwise.binary.cubin import Cubin
from regwise.build.variants import Variant
from regwise.device.replayer import replayer_for
from regwise.hardware.gpus import require_gpu
from regwise.inputs.recording import open_recording
from regwise.model.passes import Pin
from regwise.model.plan import Plan
from regwise.sass.disassembly import disassemble
from regwise.sass.program import Program
from regwise.toolchain.tools import find_tool
from regwise.tuning.bench import Bench
from regwise.tuning.candidate import prepare

SOURCE = Path(__file__).parents[1] / "examples" / "odd_even_sort.cu"
PINNED = Plan(passes=(Pin(registers=1),))
_SECONDS = 3


def constant_reads_in_loops(variant: Variant) -> int:
    """Of the bank that holds `__constant__` variables."""
    routines = Cubin(variant.cubin).routines(variant.name)
    steps = Program(variant.name, disassemble(variant.cubin, routines)).steps()
    return sum(
        "c[0x3]" in o for step in steps if step.loop_depth for o in step.instruction.operands
    )


def main() -> int:
    gpu = require_gpu()
    with tempfile.TemporaryDirectory() as name:
        program, folder = Path(name, "odd_even_sort"), Path(name, "recording")
        nvcc = find_tool("nvcc").path
        subprocess.run([nvcc, f"-arch={gpu.arch}", SOURCE, "-o", program], check=True)
        if regwise.record([program], output=folder).exit_status != 0:
            return 1
        recording = open_recording(folder)
        candidate = prepare(recording, recording.kernels[0])
        pinned = candidate.builder.build(PINNED)
        with replayer_for(folder, [candidate.recorded]) as replayer:
            bench = Bench(candidate, replayer)
            verification = bench.prove_original(None)
            if objection := bench.objection(pinned, thoroughly=True):
                print(f"the pinned kernel was rejected: {objection}")
                return 1
            measured = bench.confirm([pinned], _SECONDS)[0]
    speedup, before = measured.speedup, measured.original_microseconds
    print(f"{gpu.name}: {verification}")
    rows = (("default", candidate.original, before), ("pinned", pinned, before / speedup.value))
    for title, variant, microseconds in rows:
        print(
            f"{title:8}{microseconds:9.1f} µs, {variant.resources.registers} registers, "
            f"{constant_reads_in_loops(variant)} reads of the constant in loops"
        )
    print(
        f"speed-up {speedup.value:.3f}× (95%: {speedup.low:.3f} to {speedup.high:.3f}; "
        f"the original against itself: {speedup.noise:.1%})"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
