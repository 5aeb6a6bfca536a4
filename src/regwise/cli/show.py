"""`regwise show`: source, PTX and machine code together."""

from typing import Annotated

import typer

from regwise.cli.options import (
    ArchOption,
    BlockOption,
    BuildOption,
    DynamicSharedOption,
    FileArgument,
    FlagsArgument,
    JsonOption,
    KernelOption,
    database_choice,
    refuse_second_file,
)


def show(
    file: FileArgument,
    flags: FlagsArgument = None,
    kernel: KernelOption = None,
    line: Annotated[
        str | None,
        typer.Option(metavar="[FILE:]N[-M]", help="Only these source lines and what they inline."),
    ] = None,
    variable: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only the code that makes, moves or reads it."),
    ] = None,
    ptx: Annotated[
        bool, typer.Option("--ptx", help="Print the PTX, with what each register holds.")
    ] = False,
    arch: ArchOption = None,
    compile_commands: BuildOption = None,
    block: BlockOption = None,
    dynamic_shared: DynamicSharedOption = 0,
    json: JsonOption = False,
) -> None:
    """Show source, PTX and machine code together. Needs no GPU."""
    from regwise.listing.show import show as make_listing

    refuse_second_file("show", flags)
    listing = make_listing(
        file,
        kernel=kernel,
        line=line,
        variable=variable,
        ptx=ptx,
        arch=arch,
        block=block,
        dynamic_shared_bytes=dynamic_shared,
        flags=flags or (),
        compile_commands=database_choice(compile_commands),
        overview=not json,
    )
    if json:
        from regwise.render.json import print_json

        print_json(listing)
    else:
        from regwise.render.terminal.show.listing import print_listing

        print_listing(listing)
