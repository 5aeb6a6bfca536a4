"""`regwise fit`: rewrite kernels to a budget of registers, by the user's priorities."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer

from regwise.cli.options import (
    ArchOption,
    BlockOption,
    BuildOption,
    DaskOption,
    DynamicSharedOption,
    FlagsArgument,
    JsonOption,
    KernelOption,
    database_choice,
    refuse_second_file,
)
from regwise.model.errors import RegwiseError

_UNMET_STATUS = 1


def fit(
    file: Annotated[str, typer.Argument(metavar="FILE", help="CUDA or OpenCL source, or PTX.")],
    flags: FlagsArgument = None,
    block: BlockOption = None,
    blocks: Annotated[
        int | None, typer.Option(metavar="N", help="Blocks to fit on one multiprocessor.")
    ] = None,
    registers: Annotated[
        int | None, typer.Option(metavar="R", help="The most registers for a thread.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Variables to hold in registers, most important first."),
    ] = None,
    park: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="Variables to hold in shared memory.")
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="[LINE]",
            help="Cut the kernel in two, at LINE or the cheapest cut. The budget is then optional.",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT.ptx", help="Write the module.")
    ] = None,
    plan: Annotated[
        Path, typer.Option(metavar="FILE", help="Where to save the plan for regwise-launch.")
    ] = Path("regwise.toml"),
    kernel: KernelOption = None,
    arch: ArchOption = None,
    compile_commands: BuildOption = None,
    dynamic_shared: DynamicSharedOption = 0,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", help="The longest to search for each kernel.")
    ] = 20,
    dask: DaskOption = None,
    json: JsonOption = False,
) -> None:
    """Rewrite kernels to fit a budget, and say what moved where. Needs no GPU.

    If the request cannot be met, the nearest result is given and the exit status is 1.
    """
    refuse_second_file("fit", flags)
    choices: dict[str, Any] = {
        "block": block,
        "blocks": blocks,
        "registers": registers,
        "output": output,
        "kernel": kernel,
        "arch": arch,
        "dynamic_shared_bytes": dynamic_shared,
        "flags": flags or (),
        "compile_commands": database_choice(compile_commands),
    }
    if split is None:
        choices |= {"keep": keep or (), "park": park or (), "plan": plan, "budget": budget}
        is_met = _fit_whole(file, choices | {"dask": dask}, json=json)
    elif dask is not None:
        raise RegwiseError("--split builds too little to use a cluster", help="leave out --dask")
    elif keep or park:
        raise RegwiseError(
            "--split does not take --keep or --park",
            help="split first, then fit each half of the PTX that it writes",
        )
    else:
        is_met = _fit_halves(file, choices | {"line": _line(split)}, json=json)
    if not is_met:
        raise typer.Exit(_UNMET_STATUS)


def _fit_whole(file: str, choices: dict[str, Any], *, json: bool) -> bool:
    from regwise.fitting.fit import fit
    from regwise.render.json import print_json
    from regwise.render.terminal.fit import print_fit
    from regwise.render.terminal.progress import showing_progress

    with showing_progress() as progress:
        result = fit(file, progress=progress, **choices)
    (print_json if json else print_fit)(result)
    return result.met


def _fit_halves(file: str, choices: dict[str, Any], *, json: bool) -> bool:
    from regwise.fitting.split import split
    from regwise.render.json import print_json
    from regwise.render.terminal.split import print_split

    result = split(file, **choices)
    (print_json if json else print_split)(result)
    return result.met


def with_split_line(words: list[str]) -> list[str]:
    """typer has no option whose value may be left out, so a bare `--split` gets an empty one."""
    if words[:1] != ["fit"]:
        return words
    own = words.index("--") if "--" in words else len(words)
    return [
        "--split=" if n < own and word == "--split" and not following.isdecimal() else word
        for n, (word, following) in enumerate(pairwise([*words, ""]))
    ]


def _line(text: str) -> int | None:
    if text and not (text.isdecimal() and len(text) < 10):
        raise RegwiseError(
            f"{text} is not a line", help="give a line number of the source, or none"
        )
    return int(text) if text else None
