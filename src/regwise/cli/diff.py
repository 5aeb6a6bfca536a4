"""`regwise diff`: what changed between two builds, and why."""

from pathlib import Path
from typing import Annotated

import typer

from regwise.cli.options import (
    ArchOption,
    BlockOption,
    BuildOption,
    DynamicSharedOption,
    FlagsArgument,
    HtmlOption,
    JsonOption,
    KernelOption,
    database_choice,
)
from regwise.model.errors import RegwiseError

_SIDE = "Any input, a folder, or the saved --json of `explain` or `scan`."


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help=_SIDE)],
    new: Annotated[
        str | None, typer.Argument(metavar="NEW", help="The same. With a toolkit, OLD by default.")
    ] = None,
    flags: FlagsArgument = None,
    kernel: KernelOption = None,
    arch: ArchOption = None,
    block: BlockOption = None,
    dynamic_shared: DynamicSharedOption = 0,
    compile_commands: BuildOption = None,
    old_toolkit: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="The CUDA toolkit to compile OLD with.")
    ] = None,
    new_toolkit: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="The CUDA toolkit to compile NEW with.")
    ] = None,
    fail: Annotated[bool, typer.Option("--fail", help="Exit with 1 on a regression.")] = False,
    json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Compare two builds: what changed, and which variable is the cause. Needs no GPU."""
    from regwise.comparison.diff import diff as compare

    flags = flags or []
    if new is not None and new.startswith("-"):  # the first word after `--`
        flags, new = [new, *flags], None
    if new is None and old_toolkit is None and new_toolkit is None:
        raise RegwiseError(
            f"there is nothing to compare {old} with",
            help="give NEW too, or another compiler with --old-toolkit or --new-toolkit",
        )
    if flags and not flags[0].startswith("-") and Path(flags[0]).exists():
        raise RegwiseError(
            f"diff takes two builds, and {flags[0]} is a third",
            help="give folders, to compare many files; compiler flags go after `--`",
        )
    result = compare(
        old,
        old if new is None else new,
        kernel=kernel,
        arch=arch,
        block=block,
        dynamic_shared_bytes=dynamic_shared,
        flags=flags,
        old_toolkit=old_toolkit,
        new_toolkit=new_toolkit,
        compile_commands=database_choice(compile_commands),
    )
    if json:
        from regwise.render.json import print_json

        print_json(result)
    else:
        from regwise.render.terminal.diff import print_diff

        print_diff(result)
    if html:
        from regwise.render.html.diff import write_diff

        write_diff(result, html)
    if fail and result.regressions:
        raise typer.Exit(1)
