"""An n-body step compiled by the newest NVRTC: calls, `printf`, and another release's PTX."""

from pathlib import Path

from benchmarks.corpus.entry import ARCH, PROGRAMS, PTX_NAME, Entry
from benchmarks.corpus.packages import install, matching_recipe, run


def generate(folder: Path) -> Entry:
    python = install("nvrtc", "cuda-bindings>=13", "nvidia-cuda-nvrtc>=13")
    ptx, source = folder / PTX_NAME, PROGRAMS / "bodies.cu"
    flags = (f"-arch={ARCH}", "-lineinfo")
    run(python, PROGRAMS / "nvrtc_compile.py", source, ptx, *flags)
    return Entry(ptx=ptx, recipe=matching_recipe(ptx, ARCH), source=source, flags=flags)
