"""The answer of `occupancy`, for the terminal."""

from rich.text import Text

from regwise.model.occupancy import Occupancy
from regwise.render.console import stdout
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
    stdout.print(Text(", ".join(needs), "bold"))
    for label, words in [("occupancy", describe_occupancy(occupancy)), *describe_steps(occupancy)]:
        stdout.print(f"{label:<12}{words}")
