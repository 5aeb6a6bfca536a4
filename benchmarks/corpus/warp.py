"""A 3×3 singular value decomposition from Warp, with the backward kernel that Warp derives."""

from pathlib import Path

from benchmarks.corpus.entry import ARCH, PROGRAMS, PTX_NAME, Entry
from benchmarks.corpus.packages import install, matching_recipe, run


def generate(folder: Path) -> Entry:
    ptx, source = folder / PTX_NAME, PROGRAMS / "warp_svd.py"
    run(install("warp", "warp-lang"), source, ptx)
    return Entry(ptx=ptx, recipe=matching_recipe(ptx, ARCH), source=source)
