"""Runs a command and writes down what it took. The recorder follows it into the command.

python stopwatch.py RESULT COMMAND...
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    run = subprocess.run(sys.argv[2:], capture_output=True, errors="replace", check=False)
    seconds = time.perf_counter() - started
    peak_bytes = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    figures = {"seconds": seconds, "peak_bytes": peak_bytes, "status": run.returncode}
    with open(sys.argv[1], "w") as result:  # noqa: PTH123
        json.dump({**figures, "output": run.stdout, "errors": run.stderr}, result)
