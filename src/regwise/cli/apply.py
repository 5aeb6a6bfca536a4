"""`regwise apply`: the plans of regwise.toml as a patch to the source."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from regwise.cli.options import BuildOption, JsonOption, KernelOption, database_choice
from regwise.cli.record import PlanOption


def apply(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]... [-- NVCC_FLAGS...]")
    ] = None,
    plan: PlanOption = Path("regwise.toml"),
    kernel: KernelOption = None,
    compile_commands: BuildOption = None,
    write: Annotated[bool, typer.Option("--write", help="Change the files.")] = False,
    json: JsonOption = False,
) -> None:
    """Print a patch that puts the tuned settings into the source, after proving it.

    Give the flags with which your build compiles the kernels, unless it has a
    compile_commands.json. Without FILEs, they are looked for under the plan's folder. For PTX that
    the program loads as it runs, the tuned module is written instead.
    """
    from msgspec.structs import replace

    from regwise.delivery.apply import apply
    from regwise.render.json import print_json
    from regwise.render.terminal.patch import print_patch
    from regwise.storage.text import printable

    sources = list(itertools.takewhile(lambda word: not word.startswith("-"), words or ()))
    flags = (words or [])[len(sources) :]
    patch = apply(
        sources,
        flags=flags,
        compile_commands=database_choice(compile_commands),
        plan=plan,
        kernel=kernel,
        write=write,
    )
    if json:
        # JSON is UTF-8 throughout; the plain diff keeps any other bytes of the source.
        print_json(replace(patch, diff=printable(patch.diff)))
    else:
        print_patch(patch, str(plan))
