"""`regwise check`: a build against its budgets and its baseline, for CI."""

import sys
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from regwise.cli.options import (
    ArchOption,
    BlockOption,
    BuildOption,
    JsonOption,
    KernelOption,
    database_choice,
)
from regwise.model.errors import RegwiseError

_STDOUT = "-"


def check(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH... [-- FLAGS]",
            help="Build folders, or any inputs; then your compiler's flags, for source.",
        ),
    ],
    budgets: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Default: regwise-budgets.toml, if it exists."),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Default: regwise-baseline.json, if it exists."),
    ] = None,
    update_baseline: Annotated[
        bool, typer.Option("--update-baseline", help="Accept this build as the baseline.")
    ] = False,
    kernel: KernelOption = None,
    arch: ArchOption = None,
    block: BlockOption = None,
    compile_commands: BuildOption = None,
    markdown: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write Markdown for a pull request; - prints."),
    ] = None,
    sarif: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write SARIF for code scanning; - prints.")
    ] = None,
    github: Annotated[bool, typer.Option("--github", help="Print GitHub's annotations.")] = False,
    json: JsonOption = False,
) -> None:
    """Fail if a kernel is over its budget, or worse than the baseline. Needs no GPU."""
    from regwise.comparison.check import check as run_check
    from regwise.render.ci.github import to_annotations
    from regwise.render.ci.markdown import to_markdown
    from regwise.render.ci.sarif import to_sarif
    from regwise.render.json import print_json
    from regwise.render.terminal.check import print_check
    from regwise.storage.atomic import write_atomically
    from regwise.storage.text import harmless

    printed = [json, github, markdown == _STDOUT, sarif == _STDOUT]
    if sum(printed) > 1:
        raise RegwiseError("only one format can be printed", "give --markdown and --sarif a file")
    for file in filter(None, (markdown, sarif, baseline if update_baseline else None)):
        if Path(file).is_dir() or not Path(file).parent.is_dir():
            raise RegwiseError(f"cannot write {file}", "give a file in a folder that exists")
    paths = list(takewhile(lambda word: not word.startswith("-"), words))
    result = run_check(
        *paths,
        budgets=budgets,
        baseline=baseline,
        update_baseline=update_baseline,
        kernel=kernel,
        arch=arch,
        block=block,
        flags=words[len(paths) :],
        compile_commands=database_choice(compile_commands),
    )
    forms = (markdown, to_markdown), (sarif, to_sarif), (_STDOUT * github, to_annotations)
    for target, render in forms:
        if target == _STDOUT:
            sys.stdout.write(harmless(render(result)))
        elif target:
            write_atomically(Path(target), harmless(render(result)).encode())
    if json:
        print_json(result)
    elif not any(printed):
        print_check(result)
    if not result.passed:
        raise typer.Exit(1)
