"""`regwise explain`: registers, spills and occupancy of the kernels in a file."""

from pathlib import Path
from typing import Annotated

import typer

from regwise.cli.options import ArchOption, BlockOption, JsonOption, KernelOption


def explain(
    file: Annotated[str, typer.Argument(metavar="FILE", help="CUDA source, PTX or a cubin.")],
    flags: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- FLAGS]", help="Your build's flags: nvcc's, or ptxas's for PTX."
        ),
    ] = None,
    kernel: KernelOption = None,
    arch: ArchOption = None,
    block: BlockOption = None,
    dynamic_shared: Annotated[
        int, typer.Option(metavar="BYTES", min=0, help="Dynamic shared memory of a block.")
    ] = 0,
    json: JsonOption = False,
) -> None:
    """Show a file's registers, spills and occupancy. Needs no GPU."""
    from regwise.analysis.explain import explain as make_report
    from regwise.model.errors import RegwiseError

    if flags and not flags[0].startswith("-") and Path(flags[0]).is_file():
        raise RegwiseError(
            f"explain takes one file, and {flags[0]} is a second",
            help="run it once for each; compiler flags go after `--`",
        )
    report = make_report(
        file,
        kernel=kernel,
        arch=arch,
        block=block,
        dynamic_shared_bytes=dynamic_shared,
        flags=flags or (),
        overview=not json,
    )
    if json:
        from regwise.render.json import print_json

        print_json(report)
    else:
        from regwise.render.explain import print_report

        print_report(report)
