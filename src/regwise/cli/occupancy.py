"""`regwise occupancy`: resident blocks for given needs, with no kernel in hand."""

from typing import Annotated

import typer

from regwise.cli.options import ArchOption, JsonOption


def occupancy(
    registers: Annotated[int, typer.Option(metavar="COUNT", help="Registers of a thread.")],
    block: Annotated[int, typer.Option(metavar="THREADS", help="Threads in a block.")],
    shared: Annotated[
        int, typer.Option(metavar="BYTES", help="Shared memory of a block, static and dynamic.")
    ] = 0,
    arch: ArchOption = None,
    json: JsonOption = False,
) -> None:
    """Count resident blocks, with their limit and the next steps."""
    from regwise.hardware import occupancy as calculator

    if arch is None:
        from regwise.hardware.gpus import default_arch

        arch = default_arch()
    result = calculator.occupancy(arch, registers, block, shared)
    if json:
        from regwise.render.json import print_json

        print_json(result)
    else:
        from regwise.render.terminal.occupancy import print_occupancy

        print_occupancy(result)
