"""Options that several commands share, so that they are spelled and explained alike."""

import math
import re
from pathlib import Path
from typing import Annotated

import typer

from regwise.model.errors import RegwiseError

_MOST_THREADS = 1024

FileArgument = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="CUDA or OpenCL source, PTX, a cubin, or a program or library."
    ),
]
FlagsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[-- FLAGS]", help="Your build's flags: nvcc's, OpenCL's, or ptxas's for PTX."
    ),
]
BuildOption = Annotated[
    str | None,
    typer.Option(
        "--compile-commands",
        "-p",
        metavar="PATH",
        help="compile_commands.json or its folder, or `none`. Default: one near the source.",
    ),
]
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


def _threads(text: str) -> int:
    if not re.fullmatch(r"\d{1,9}([x×,]\d{1,9}){0,2}", text):
        raise typer.BadParameter(f"{text} is neither a count, as 256, nor a shape, as 16x16")
    threads = math.prod(map(int, re.findall(r"\d+", text)))
    if not 1 <= threads <= _MOST_THREADS:
        raise typer.BadParameter(f"a block has 1 to {_MOST_THREADS} threads, not {threads}")
    return threads


BlockOption = Annotated[
    int | None,
    typer.Option(
        "--block", metavar="THREADS", parser=_threads, help="Threads in a block, as 256 or 16x16."
    ),
]
DynamicSharedOption = Annotated[
    int, typer.Option(metavar="BYTES", min=0, help="Dynamic shared memory of a block.")
]
DaskOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Spread the work over the workers of a Dask scheduler."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _page_path(path: Path | None) -> Path | None:
    """Checked first, so that a slip overwrites no source and wastes no long run."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter(f"{path} does not end in .html")
    if path and (path.is_dir() or not path.parent.is_dir()):
        raise typer.BadParameter(
            f"{path} is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        )
    return path


HtmlOption = Annotated[
    Path | None,
    typer.Option(metavar="PAGE", callback=_page_path, help="Also write a self-contained web page."),
]


def database_choice(option: str | None) -> str | bool:
    return option != "none" and (option or True)


def refuse_second_file(command: str, flags: list[str] | None) -> None:
    """A second file would otherwise be taken for a compiler flag."""
    if flags and not flags[0].startswith("-") and Path(flags[0]).is_file():
        raise RegwiseError(
            f"{command} takes one file, and {flags[0]} is a second",
            help="run it once for each; compiler flags go after `--`",
        )
