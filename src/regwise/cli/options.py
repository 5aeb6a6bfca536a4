"""Options that several commands share, so that they are spelled and explained alike."""

from typing import Annotated

import typer

KernelOption = Annotated[
    str | None,
    typer.Option(
        "--kernel",
        "-k",
        metavar="GLOB",
        help="Only the kernels whose readable or mangled name matches.",
    ),
]
ArchOption = Annotated[
    str | None,
    typer.Option(
        "--arch",
        metavar="SM",
        help="Architecture, as sm_90. Default: the input's, else the local GPU's, else sm_90.",
    ),
]
BlockOption = Annotated[
    int | None,
    typer.Option("--block", metavar="THREADS", min=1, max=1024, help="Threads in a block."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
