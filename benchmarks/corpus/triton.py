"""A Triton matmul with too few warps for its tiles: `wgmma`, Python source lines, spills."""

from pathlib import Path

from benchmarks.corpus.entry import ARCH, PROGRAMS, PTX_NAME, Entry
from benchmarks.corpus.packages import install, recipe_with, run


def generate(folder: Path) -> Entry:
    python, source = install("triton", "triton", "setuptools"), PROGRAMS / "triton_matmul.py"
    ptxas = Path(run(python, source, folder / PTX_NAME).strip())
    recipe = recipe_with(ptxas, f"{ARCH}a")
    return Entry(ptx=folder / PTX_NAME, recipe=recipe, source=source)
