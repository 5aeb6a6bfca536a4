"""`regwise explain`: registers, spills and occupancy of the kernels in a file."""

import contextlib
import threading
from collections.abc import Iterator
from importlib import import_module
from typing import Annotated, Any

import typer

from regwise.cli.options import (
    ArchOption,
    BlockOption,
    BuildOption,
    DynamicSharedOption,
    FileArgument,
    FlagsArgument,
    HtmlOption,
    JsonOption,
    KernelOption,
    database_choice,
    refuse_second_file,
)

_SECONDS_TO_START_A_TOOL = 0.15


def explain(
    file: FileArgument,
    flags: FlagsArgument = None,
    kernel: KernelOption = None,
    arch: ArchOption = None,
    compile_commands: BuildOption = None,
    block: BlockOption = None,
    dynamic_shared: DynamicSharedOption = 0,
    variables: Annotated[
        bool, typer.Option("--variables", help="List every variable, and cut no table short.")
    ] = False,
    json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Show what holds the registers, what spilled, and what to do. Needs no GPU."""
    from regwise.analysis.explain import explain as make_report

    refuse_second_file("explain", flags)
    choices: dict[str, Any] = {
        "kernel": kernel,
        "arch": arch,
        "block": block,
        "dynamic_shared_bytes": dynamic_shared,
        "flags": flags or (),
        "compile_commands": database_choice(compile_commands),
        "overview": not json,
    }
    if html:
        from regwise.listing.atlas import make_atlas
        from regwise.render.html.explain import write_atlas

        atlas = make_atlas(file, **choices)
        write_atlas(atlas, html)
        report = atlas.report
    else:
        with _importing(
            "regwise.render.json" if json else "regwise.render.terminal.explain.report"
        ):
            report = make_report(file, **choices)
    if json:
        from regwise.render.json import print_json

        print_json(report)
    else:
        from regwise.render.terminal.explain.report import print_report

        chosen = ["-k", kernel] if kernel and len(report.kernels) == 1 else []
        build = [
            *(["--arch", arch] if arch else []),
            *(["-p", compile_commands] if compile_commands else []),
            *(["--", *flags] if flags else []),
        ]
        print_report(report, in_full=variables, options=[*chosen, *build])


@contextlib.contextmanager
def _importing(module: str) -> Iterator[None]:
    """While nvcc or nvdisasm runs, rather than before or after. It is 5% of a quick report."""
    timer = threading.Timer(_SECONDS_TO_START_A_TOOL, import_module, [module])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
