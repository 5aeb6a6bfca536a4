"""A block radix sort from the toolkit's CUB: launch bounds, barriers, static shared memory."""

from pathlib import Path

from benchmarks.corpus.entry import PROGRAMS, Entry, compile_with_nvcc


def generate(folder: Path) -> Entry:
    return compile_with_nvcc(PROGRAMS / "radix_sort.cu", ["-std=c++17"], folder)
