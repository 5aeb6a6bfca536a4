"""Running nvdisasm on just the functions that are wanted."""

from collections.abc import Sequence

from regwise.model.errors import RegwiseError
from regwise.sass.listing import parse_listing
from regwise.sass.syntax import Function
from regwise.storage.cache import cache_key, cached
from regwise.storage.scratch import scratch_folder
from regwise.toolchain.tools import find_tool, run_tool


def disassemble(cubin: bytes, symbols: Sequence[int]) -> list[Function]:
    """Every function in the sections of these symbols. One run serves all: it starts slowly."""
    nvdisasm = find_tool("nvdisasm")
    options = ["-c", "-gi", "-gp", "-fun", ",".join(map(str, sorted(set(symbols))))]

    def run() -> bytes:
        with scratch_folder() as folder:
            (folder / "input.cubin").write_bytes(cubin)
            result = run_tool(nvdisasm.path, [*options, "input.cubin"], cwd=folder)
        if result.returncode != 0:
            raise RegwiseError(
                f"nvdisasm {nvdisasm.version} cannot read the machine code",
                detail=result.stderr.strip() or f"it ended with status {result.returncode}",
                help="build the cubin again; if a newer toolkit made it, run `regwise doctor`",
            )
        return result.stdout.encode(errors="replace")

    key = cache_key(cubin, nvdisasm.version, *options)
    return parse_listing(cached("listing", key, run).decode())
