"""What the shims run, in place of ptxas or fatbinary, once a plan may match."""

import contextlib
import os
import signal
import sys
from pathlib import Path
from typing import TextIO

import msgspec

from regwise.delivery.assembly import assemble_with_plans
from regwise.delivery.carve_outs import set_carve_outs
from regwise.model.errors import RegwiseError, in_words
from regwise.storage.plans import read_plans
from regwise.storage.text import harmless
from regwise.toolchain.demangle import short_name
from regwise.toolchain.ptxas import split_options
from regwise.toolchain.tools import tool_at

_CARVE_OUTS = ".carve-outs"


def run_hook(name: str, arguments: list[str]) -> None:
    hooks = {
        "ptxas": _instead_of_ptxas,
        "triton": _instead_of_tritons_ptxas,
        "fatbinary": _instead_of_fatbinary,
    }
    try:
        hooks[name](arguments)
    except (RegwiseError, OSError) as error:
        _say(f"error: {in_words(error) if isinstance(error, OSError) else error}")
        sys.exit(2)


def _say(message: str, stream: TextIO | None = None) -> None:
    print(f"regwise-launch: {harmless(message)}", file=stream or sys.stderr, flush=True)


def _become(command: list[str]) -> None:
    # Python ignores this signal. If ptxas did too, it would cut its cubin short and succeed.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execvp(command[0], command)


def _instead_of_ptxas(arguments: list[str]) -> None:
    plans = read_plans(Path(os.environ["REGWISE_PLAN"]))
    # The toolkit is that of the nvcc being launched, whichever regwise would otherwise choose.
    os.environ["CUDA_HOME"] = str(Path(os.environ["_HERE_"]).parent)
    applied = assemble_with_plans(arguments, plans, os.environ["REGWISE_TARGETS"].split(), _say)
    if not applied:
        _become(["ptxas", *arguments])
    carve_outs = {name: p.carve_out for name, p in applied.items() if p.carve_out is not None}
    # With -cubin there is no host code, and no fatbinary step to take the note away.
    if carve_outs and os.environ.get("REGWISE_HOST_CODE"):
        note = Path(f"{split_options(arguments).output}{_CARVE_OUTS}")
        note.write_bytes(msgspec.json.encode(carve_outs))


def _instead_of_tritons_ptxas(command: list[str]) -> None:
    def say(message: str) -> None:
        # Triton keeps to itself what ptxas writes to standard error.
        with contextlib.suppress(OSError), Path(f"/proc/{os.getppid()}/fd/2").open("a") as stream:
            _say(message, stream)

    real, *arguments = command
    plans = read_plans(Path(os.environ["REGWISE_PLAN"]))
    applied = assemble_with_plans(arguments, plans, (), say, tool_at("ptxas", Path(real)))
    if not applied:
        _become(command)
    for name, plan in applied.items():
        if plan.carve_out is not None:
            say(f"warning: {name} lacks its carve-out, which regwise.tune(kernel, ...) sets")


def _instead_of_fatbinary(arguments: list[str]) -> None:
    carve_outs: dict[str, int] = {}
    for word in arguments:
        note = Path(word.partition("file=")[2] + _CARVE_OUTS)
        if "file=" in word and note.exists():
            carve_outs |= msgspec.json.decode(note.read_bytes(), type=dict[str, int])
            note.unlink()
    embedded = next(word for word in arguments if word.startswith("--embedded-fatbin="))
    for name in set_carve_outs(Path(embedded.partition("=")[2]), carve_outs):
        _say(
            f"warning: {short_name(name)} has no launch stub here; set its carve-out to "
            f"{carve_outs[name]} with cudaFuncSetAttribute"
        )
    _become(["fatbinary", *arguments])
