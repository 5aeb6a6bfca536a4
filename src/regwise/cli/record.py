"""`regwise record`: run a program unchanged, and keep what is needed to replay its kernels."""

from pathlib import Path
from typing import Annotated

import typer

from regwise.cli.options import JsonOption, KernelOption

SizeLimitOption = Annotated[
    float,
    typer.Option(metavar="GIB", help="The most to store in snapshots, and half the free disk."),
]
PlanOption = Annotated[Path, typer.Option("--plan", metavar="FILE", help="The plans to use.")]


def record(
    command: Annotated[list[str], typer.Argument(metavar="-- PROGRAM [ARGS]...")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to record.")
    ] = Path("regwise-recording"),
    kernel: KernelOption = None,
    size_limit: SizeLimitOption = 16,
    plan: PlanOption = Path("regwise.toml"),
    json: JsonOption = False,
) -> None:
    """Run a program, time its kernels, and snapshot launches of those that matter.

    The program keeps its standard output and its exit status; the summary goes to standard error.
    With --json the summary takes standard output, and the program's goes to standard error.
    The recording holds the program's data, so only you can read it.
    """
    from regwise.render.json import print_json
    from regwise.render.terminal.profile import print_profile
    from regwise.tuning.record import record

    profile = record(
        command, output=output, kernel=kernel, size_limit=size_limit, plan=plan, quiet=json
    )
    (print_json if json else print_profile)(profile)
    status = profile.exit_status or 0
    raise typer.Exit(128 - status if status < 0 else status)
