"""Compare `regwise explain` with `ptxas -v`: registers, spill bytes, stack and shared memory.

    python -m benchmarks.agreement FILE... [--arch SM]... [--cap N]... [-- FLAGS]

Each CUDA or PTX file is built here by plain nvcc or ptxas, for every architecture, with no cap and
with each one given. regwise then explains the file itself, and the cubin alone, where it has no
log to read. Builds must be whole programs: without `-rdc` or `-G`, ptxas lists each kernel's
callees straight after it. Exits with 1 if any figure differs.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import regwise
from regwise.model.report import KernelReport
from regwise.toolchain.tools import find_tool, run_tool


class Figures(NamedTuple):
    registers: int | None
    spill_stores: int | None
    spill_loads: int | None
    stack: int | None
    shared: int | None


class Comparison(NamedTuple):
    kernel: str
    route: str
    expected: Figures
    found: Figures

    @property
    def verdict(self) -> str:
        pairs = list(zip(self.expected, self.found, strict=True))
        if any(found not in (None, expected) for expected, found in pairs):
            return "differ"
        return "agree" if self.expected == self.found else "unknown"


def compare(file: Path, arch: str, flags: Sequence[str]) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "plain.cubin")
        expected = read_log(build(file, arch, flags, cubin))
        for route, path, route_flags in [("file", file, flags), ("cubin", cubin, ())]:
            report = regwise.explain(path, arch=arch, flags=route_flags, overview=True)
            found = {kernel.name: figures(kernel) for kernel in report.kernels}
            for name in expected:
                if None in found[name]:
                    detail = regwise.explain(path, kernel=name, arch=arch, flags=route_flags)
                    found[name] = figures(next(k for k in detail.kernels if k.name == name))
                yield Comparison(name, route, expected[name], found[name])


def build(file: Path, arch: str, flags: Sequence[str], cubin: Path) -> str:
    tool, options = (
        ("ptxas", ["-v"]) if file.suffix == ".ptx" else ("nvcc", ["-cubin", "-Xptxas=-v"])
    )
    result = run_tool(find_tool(tool).path, [*options, f"-arch={arch}", *flags, file, "-o", cubin])
    if result.returncode != 0:
        raise regwise.RegwiseError(f"{tool} cannot build {file} for {arch}", detail=result.stderr)
    return result.stdout + result.stderr


def read_log(log: str) -> dict[str, Figures]:
    kernels = {}
    for part in log.split("Compiling entry function '")[1:]:
        name = part.partition("'")[0]
        unbounded = f"Stack size for entry function '{name}' cannot" in log
        kernels[name] = Figures(
            registers=_total(r"Used (\d+) registers", part),
            spill_stores=_total(r"(\d+) bytes spill stores", part),
            spill_loads=_total(r"(\d+) bytes spill loads", part),
            stack=None if unbounded else _total(r"(\d+) bytes cumulative stack size", part),
            shared=_total(r"(\d+) bytes smem", part),
        )
    return kernels


def figures(kernel: KernelReport) -> Figures:
    return Figures(
        kernel.registers.allocated,
        kernel.spills.store_bytes,
        kernel.spills.load_bytes,
        kernel.stack_bytes,
        kernel.shared_bytes,
    )


def _total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))


def main() -> int:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--arch", action="append", help="default: sm_90")
    parser.add_argument("--cap", action="append", default=[], type=int)
    arguments = parser.parse_args(sys.argv[1:split])
    tally: Counter[tuple[str, str]] = Counter()
    for file in arguments.files:
        for arch in arguments.arch or ["sm_90"]:
            for cap in [[], *([f"-maxrregcount={count}"] for count in arguments.cap)]:
                for result in compare(file, arch, [*sys.argv[split + 1 :], *cap]):
                    tally[result.route, result.verdict] += 1
                    tally[result.route, "spill"] += bool(result.expected.spill_stores)
                    if result.verdict != "agree":
                        print(result.verdict, file, arch, *cap, result, flush=True)
    for route in ("file", "cubin"):
        counts = ", ".join(
            f"{tally[route, word]} {word}" for word in ("agree", "differ", "unknown")
        )
        print(f"{route}: {counts}; {tally[route, 'spill']} of these kernels spill")
    return int(tally["file", "differ"] + tally["cubin", "differ"] > 0)


if __name__ == "__main__":
    sys.exit(main())
