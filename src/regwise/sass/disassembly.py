"""Running nvdisasm on just the functions that are wanted."""

import contextlib
import os
import resource
import signal
from collections.abc import Callable, Sequence
from typing import Protocol

from regwise.model.errors import RegwiseError
from regwise.sass.listing import parse_listing
from regwise.sass.syntax import Function
from regwise.storage.cache import cache_key, cached
from regwise.storage.scratch import scratch_folder
from regwise.toolchain.children import Child
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool

_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=8388608"}
"""nvdisasm builds 50 MB of tables as it starts, and page faults are a tenth of that time."""
_CPU_SECONDS, _BYTES_A_SECOND = 10, 8 << 10
"""Its allowance, over ten times what it needs. A wrong relocation can make it loop for ever."""


class Section(Protocol):
    """Of machine code, as `binary.cubin.Routine` describes it."""

    @property
    def symbol(self) -> int: ...

    @property
    def has_jump_table(self) -> bool: ...


def disassemble(
    cubin: bytes, sections: Sequence[Section], started: Callable[[], None] = lambda: None
) -> list[Function]:
    """Every function in these sections. One run serves all, since nvdisasm starts slowly.

    `started` is called once nvdisasm is running, if it is needed.
    """
    nvdisasm = find_tool("nvdisasm")
    symbols = sorted({section.symbol for section in sections})
    options = ["-c", "-gi", "-gp", "-fun", ",".join(map(str, symbols))]
    # Its data flow analysis takes a quarter of the time, and adds only the targets of jump tables.
    if not any(section.has_jump_table for section in sections):
        options.append("--no-dataflow")

    seconds = _CPU_SECONDS + len(cubin) // _BYTES_A_SECOND

    def on_start(child: Child) -> None:
        # Refused if it has ended already, or has a lower limit.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            resource.prlimit(child.pid, resource.RLIMIT_CORE, (0, 0))
            resource.prlimit(child.pid, resource.RLIMIT_CPU, (seconds, seconds + 1))
        started()

    def run() -> bytes:
        with scratch_folder() as folder:
            (folder / "input.cubin").write_bytes(cubin)
            result = run_tool(
                nvdisasm.path,
                [*options, "input.cubin"],
                cwd=folder,
                env=_HUGE_PAGES | os.environ,
                started=on_start,
            )
        if result.returncode == -signal.SIGXCPU:
            raise RegwiseError(
                f"nvdisasm {nvdisasm.version} passed its limit of {seconds} s of processor time",
                help="the cubin may be damaged; build it or copy it again",
            )
        if result.returncode != 0:
            raise RegwiseError(
                f"nvdisasm {nvdisasm.version} cannot read the machine code",
                detail=result.stderr.strip() or f"it ended with status {result.returncode}",
                help="build the cubin again; if a newer toolkit made it, run `regwise doctor`",
            )
        return result.stdout.encode(errors="replace")

    key = cache_key(cubin, nvdisasm.version, *options)
    return parse_listing(cached("listing", key, run).decode())
