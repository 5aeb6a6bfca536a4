"""What recording adds to a program's run, and what ten times as much to record costs.

    python -m benchmarks.recording [LIST] [--only overhead|growth] [--rounds N]

Runs alone, under a library that only listens to CUPTI, and under the recorder take turns; figures
are medians. Snapshots are shown apart, from one more run. LIST names programs that are already
built, as for benchmarks.tuning, to be measured in place of workloads.cu. Exits with 1 if recording
adds more than 10%, or if ten times as much costs more than twelve times the time or the memory.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.recording import growth, overhead
from benchmarks.recording.runs import Runner
from regwise.hardware.gpus import local_gpus


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path, nargs="?")
    parser.add_argument("--only", choices=("overhead", "growth"))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if not (gpus := local_gpus()):
        print("recording: skipped, as there is no NVIDIA GPU")
        return 0
    print(f"recording on {gpus[0].name}\n")
    misses: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(Path(scratch))
        program = runner.build(gpus[0].arch)
        runner.recorded([program])  # compiles the recorder, the first time
        if arguments.list:
            misses += overhead.of_programs(runner, arguments.list, arguments.rounds)
        elif arguments.only != "growth":
            misses += overhead.of_workloads(runner, program, arguments.rounds)
        if not arguments.list and arguments.only != "overhead":
            misses += growth.of_recordings(runner, program)
    print(*(f"missed: {miss}" for miss in misses), sep="\n")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
