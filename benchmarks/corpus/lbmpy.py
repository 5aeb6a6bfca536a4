"""A fourth-order D3Q27 cumulant collision from lbmpy: hundreds of named scalars."""

from pathlib import Path

from benchmarks.corpus.entry import PROGRAMS, Entry, compile_with_nvcc
from benchmarks.corpus.packages import install, installed_file, run


def generate(folder: Path) -> Entry:
    python, source = install("lbmpy", "lbmpy==2.0.*"), folder / "cumulant.cu"
    run(python, PROGRAMS / "lbmpy_cumulant.py", source)
    headers = installed_file(python, "pystencils/include")
    return compile_with_nvcc(source, ["-std=c++17", f"-I{headers}"], folder)
