"""CUTLASS's default double GEMM: deep templates and inlining."""

from pathlib import Path

from benchmarks.corpus.entry import PROGRAMS, Entry, compile_with_nvcc
from benchmarks.corpus.packages import install, installed_file


def generate(folder: Path) -> Entry:
    python = install("cutlass", "--no-deps", "nvidia-cutlass==4.2.*")
    headers = installed_file(python, "cutlass_library/source/include")
    flags = ["-std=c++17", "--expt-relaxed-constexpr", f"-I{headers}"]
    return compile_with_nvcc(PROGRAMS / "gemm.cu", flags, folder)
