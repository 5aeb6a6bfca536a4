"""What the toolchain makes of the project's own small kernels."""

import re
from pathlib import Path

from regwise.toolchain.ptxas import assemble, make_recipe
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool

TESTS = Path(__file__).parents[2] / "tests"
ROWS = TESTS / "checker/kernels/rows.ptx"
"""One short kernel, `rows`."""
HANDWRITTEN = TESTS / "ptx/kernels/handwritten.ptx"
"""Three kernels, with callees, globals and rare syntax."""


def assembled(source: Path, *options: str, arch: str | None = None) -> bytes:
    text = source.read_text()
    return assemble(text, make_recipe(arch or re.findall(r"sm_\w+", text)[0], options)).cubin


def fatbin_of(source: Path, folder: Path, mode: str = "none") -> bytes:
    """With a cubin and PTX for sm_90. `mode` is nvcc's way to compress them."""
    folder.mkdir(exist_ok=True)
    flags = ["-arch=sm_90", "-Xptxas=-O2", f"--compress-mode={mode}", "-Xfatbin=-compress-all"]
    output = folder / "seed.fatbin"
    run_tool(find_tool("nvcc").path, ["-fatbin", *flags, source, "-o", output]).check_returncode()
    return output.read_bytes()
