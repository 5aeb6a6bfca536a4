"""`regwise tune`: find faster settings for a program's kernels, and prove them."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from regwise.cli.options import DaskOption, HtmlOption, JsonOption, KernelOption
from regwise.cli.record import SizeLimitOption


def tune(
    target: Annotated[
        list[str] | None, typer.Argument(metavar="[RECORDING | -- PROGRAM [ARGS]...]")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to add the winning plans.")
    ] = Path("regwise.toml"),
    recording: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where to record a program.")
    ] = Path("regwise-recording"),
    kernel: KernelOption = None,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", help="The most time to spend on each kernel.")
    ] = 20,
    tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="ERROR",
            help="The relative error allowed to kernels with floating-point atomics. "
            "Default: ten times their own run-to-run spread.",
        ),
    ] = None,
    assume: Annotated[
        bool,
        typer.Option(
            "--assume",
            help="Let plans rest on what held in the recording, such as pointers not aliasing.",
        ),
    ] = False,
    size_limit: SizeLimitOption = 16,
    dask: DaskOption = None,
    json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Try settings and rewrites on a program's own launches, and keep verified gains.

    An interrupted run resumes when the same command is given again.
    """
    from regwise.render.json import print_json
    from regwise.render.terminal.progress import showing_progress
    from regwise.render.terminal.tuning import print_tuning
    from regwise.tuning.tune import tune

    # Only what the user names is run, even if a program lies where the recording should.
    first, *rest = words = target or [str(recording)]
    is_program = target and (rest or Path(first).is_file() or shutil.which(first))
    with showing_progress() as progress:
        tuning = tune(
            words if is_program else first,
            output=output,
            recording=recording,
            kernel=kernel,
            budget=budget,
            tolerance=tolerance,
            size_limit=size_limit,
            quiet=json,
            assume=assume,
            dask=dask,
            progress=progress,
        )
    (print_json if json else print_tuning)(tuning)
    if html:
        from regwise.render.html.tuning import write_tuning

        write_tuning(tuning, html)
