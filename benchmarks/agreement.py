"""Compare regwise with `ptxas -v`: registers, spill bytes, stack and shared memory.

    python -m benchmarks.agreement FILE... [--arch SM]... [--cap N]... [--ptxas PATH]... [-- FLAGS]

Each CUDA or PTX file is built here by plain nvcc or ptxas, for every architecture, with no cap and
with each one given. regwise then explains the file itself, and the cubin alone, where it has no
log to read. Builds must be whole programs: without `-rdc` or `-G`, ptxas lists each kernel's
callees straight after it. Exits with 1 if any figure differs.

With `--ptxas`, the cubins are those of another release, such as PyPI's nvidia-cuda-nvcc-cu12 has.
They are read by `explain`, and in a fatbin by `scan`, `show` and `diff`. nvcc and fatbinary are
taken from beside that ptxas if they are there. Otherwise this toolkit's PTX is given the version
that the older ptxas reads, and a file that it still cannot build is left out.
"""

import argparse
import itertools
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import regwise
from regwise.model.listing import KernelListing
from regwise.model.report import KernelReport
from regwise.storage.text import read_text
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool, toolkit_directory

_VERSION = re.compile(r"^\s*\.version .*", re.MULTILINE)
_VERDICTS = ("agree", "agree but for unknown spills", "unknown", "differ")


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
        if self.expected == self.found:
            return "agree"
        spills_aside = self.found._replace(
            spill_stores=self.expected.spill_stores, spill_loads=self.expected.spill_loads
        )
        return "agree but for unknown spills" if spills_aside == self.expected else "unknown"


def compare(file: Path, arch: str, flags: Sequence[str]) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "plain.cubin")
        expected = read_log(build(file, arch, flags, cubin))
        for route, path, route_flags in [("file", file, flags), ("cubin", cubin, ())]:
            found = explained(path, arch, route_flags)
            yield from (Comparison(name, route, expected[name], found[name]) for name in expected)


def compare_release(
    ptxas: Path, file: Path, arch: str, flags: Sequence[str]
) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        cubin, fatbin = Path(folder, "other.cubin"), Path(folder, "other.fatbin")
        try:
            expected = read_log(build_with(ptxas, file, arch, flags, cubin))
        except regwise.RegwiseError as error:
            print(f"left out {file} for {arch}: {error.message}")
            return
        image = f"--image3=kind=elf,sm={arch.removeprefix('sm_')},file={cubin}"
        run(beside(ptxas, "fatbinary"), "-64", "--compress-all", f"--create={fatbin}", image)
        routes = {
            "explain": explained(cubin, arch, ()),
            "scan": {kernel.name: figures(kernel) for kernel in regwise.scan(fatbin).kernels},
            "diff": {
                kernel.name: figures(kernel.new)
                for kernel in regwise.diff(cubin, fatbin).kernels
                if kernel.new and kernel.status == "same"
            },
            "show": {
                kernel.name: listed(kernel, expected[kernel.name])
                for kernel in regwise.show(fatbin, kernel="*", arch=arch).kernels
            },
        }
    for route, found in routes.items():
        yield from (Comparison(name, route, expected[name], found[name]) for name in expected)


def explained(path: Path, arch: str, flags: Sequence[str]) -> dict[str, Figures]:
    report = regwise.explain(path, arch=arch, flags=flags, overview=True)
    found = {kernel.name: figures(kernel) for kernel in report.kernels}
    for name in (kernel.name for kernel in report.kernels if not kernel.detailed):
        if None in found[name]:
            detail = regwise.explain(path, kernel=name, arch=arch, flags=flags)
            found[name] = figures(next(k for k in detail.kernels if k.name == name))
    return found


def listed(kernel: KernelListing, expected: Figures) -> Figures:
    """A listing states neither the stack nor shared memory."""
    return expected._replace(
        registers=kernel.registers.allocated,
        spill_stores=kernel.spills.store_bytes,
        spill_loads=kernel.spills.load_bytes,
    )


def build(file: Path, arch: str, flags: Sequence[str], cubin: Path) -> str:
    tool, options = (
        ("ptxas", ["-v"]) if file.suffix == ".ptx" else ("nvcc", ["-cubin", "-Xptxas=-v"])
    )
    return run(find_tool(tool).path, *options, f"-arch={arch}", *flags, file, "-o", cubin)


def build_with(ptxas: Path, file: Path, arch: str, flags: Sequence[str], cubin: Path) -> str:
    ptx = cubin.with_suffix(".ptx")
    if file.suffix != ".ptx":
        run(beside(ptxas, "nvcc"), "-ptx", "-lineinfo", f"-arch={arch}", *flags, file, "-o", ptx)
        file, flags = ptx, [flag for flag in flags if flag.startswith("-maxrregcount")]
    text = read_text(file)
    ptx.write_text(_VERSION.sub(".version 99.0", text))
    complaint = run_tool(ptxas, [f"-arch={arch}", ptx, "-o", cubin]).stderr
    newest = re.findall(r"current version is '(.*)'", complaint)[0]
    ptx.write_text(_VERSION.sub(f".version {newest}", text))
    return run(ptxas, "-v", f"-arch={arch}", *flags, ptx, "-o", cubin)


def beside(ptxas: Path, name: str) -> Path:
    own = ptxas.with_name(name)
    return own if own.exists() else toolkit_directory() / "bin" / name


def run(tool: Path, *arguments: str | Path) -> str:
    result = run_tool(tool, arguments)
    if result.returncode != 0:
        raise regwise.RegwiseError(f"{tool} ended with {result.returncode}", detail=result.stderr)
    return result.stdout + result.stderr


def read_log(log: str) -> dict[str, Figures]:
    kernels = {}
    for part in log.split("Compiling entry function '")[1:]:
        name = part.partition("'")[0]
        unbounded = f"Stack size for entry function '{name}' cannot" in log
        # Older releases state only frames, which give the stack if calls go one deep.
        own, *callees = map(int, re.findall(r"(\d+) bytes stack frame", part))
        stack = _total(r"(\d+) bytes cumulative stack size", part) or own + max(callees, default=0)
        kernels[name] = Figures(
            registers=_total(r"Used (\d+) registers", part),
            spill_stores=_total(r"(\d+) bytes spill stores", part),
            spill_loads=_total(r"(\d+) bytes spill loads", part),
            stack=None if unbounded else stack,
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
    parser.add_argument("--ptxas", action="append", type=Path, help="of another release")
    arguments = parser.parse_args(sys.argv[1:split])
    caps = [[], *([f"-maxrregcount={count}"] for count in arguments.cap)]
    differing = 0
    for ptxas in arguments.ptxas or [None]:
        tallies: dict[str, Counter[str]] = defaultdict(Counter)
        for file, arch, cap in itertools.product(
            arguments.files, arguments.arch or ["sm_90"], caps
        ):
            job = file, arch, [*sys.argv[split + 1 :], *cap]
            for result in compare_release(ptxas, *job) if ptxas else compare(*job):
                tallies[result.route][result.verdict] += 1
                tallies[result.route]["spill"] += bool(result.expected.spill_stores)
                if result.verdict in ("differ", "unknown"):
                    print(result.verdict, file, arch, *cap, result, flush=True)
        print(ptxas or find_tool("ptxas").path)
        for route, tally in tallies.items():
            counts = ", ".join(f"{tally[word]} {word}" for word in _VERDICTS)
            print(f"  {route}: {counts}; {tally['spill']} of these kernels spill", flush=True)
            differing += tally["differ"]
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
