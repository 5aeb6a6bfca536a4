"""cuxray, the closest peer, installed from PyPI into regwise's cache."""

from pathlib import Path

from benchmarks.corpus.packages import install
from benchmarks.costs import Command
from regwise.toolchain.tools import find_tool


def cuxray(command: str, file: Path) -> Command:
    """It gets the nvdisasm and cuobjdump that regwise finds, so that it downloads none."""
    root = install("cuxray", "cuxray==0.6.0").parent.parent
    tools = root / "tools"
    tools.mkdir(exist_ok=True)
    for name in ("nvdisasm", "cuobjdump", "ptxas"):
        (tools / name).unlink(missing_ok=True)
        (tools / name).symlink_to(find_tool(name).path)
    settings = "CUXRAY_NO_FETCH=1", f"CUXRAY_TOOLCHAIN={tools}"
    return "env", *settings, root / "bin/cuxray", command, "--no-cache", file
