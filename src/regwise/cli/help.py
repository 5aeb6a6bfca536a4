"""`regwise help`: what a finding means, and what can be done about it."""

from typing import Annotated

import typer


def help(
    code: Annotated[
        str | None, typer.Argument(metavar="[CODE]", help="A finding's code, such as `spill`.")
    ] = None,
) -> None:
    """Explain a finding, or list them all."""
    from regwise.render.help import print_codes, print_text

    if code is None:
        print_codes()
    else:
        print_text(code)
