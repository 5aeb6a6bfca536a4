"""The answer of `occupancy`, for the terminal. Importing rich would add a third to its time."""

import typer

from regwise.model.occupancy import Occupancy
from regwise.render.words.occupancy import describe_occupancy, describe_steps
from regwise.render.words.units import counted


def print_occupancy(occupancy: Occupancy) -> None:
    needs = [
        occupancy.arch,
        counted(occupancy.block, "thread"),
        counted(occupancy.registers, "register"),
    ]
    if occupancy.shared_bytes:
        needs.append(f"{occupancy.shared_bytes:,} B of shared memory")
    typer.secho(", ".join(needs), bold=True)
    for label, words in [("occupancy", describe_occupancy(occupancy)), *describe_steps(occupancy)]:
        typer.echo(f"{label:<12}{words}")
