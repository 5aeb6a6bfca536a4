"""The result of `fit --split`, for the terminal."""

import shlex
from pathlib import Path

from rich.text import Text

from regwise.model.fit import Counts
from regwise.model.split import Split
from regwise.render.console import stdout
from regwise.render.terminal.moved import print_moved
from regwise.render.terminal.page import labelled, print_row, print_rows
from regwise.render.words.counts import describe_spills_briefly
from regwise.render.words.places import file_and_line
from regwise.render.words.units import counted
from regwise.toolchain.abridging import abridge


def print_split(split: Split) -> None:
    where = f" at {file_and_line(split.cut_file, split.cut_line)}" if split.cut_file else ""
    verdict = Text(f"split{where}", "bold green")
    if not split.met:
        verdict = Text(f"split{where}, but not met" if split.halves else "not split", "bold red")
    setting = f"   {split.arch}, {counted(split.block, 'thread')}   "
    stdout.print(Text.assemble((abridge(split.demangled), "bold"), setting, verdict))
    print_rows("reason", split.reasons)
    if not split.halves:
        return
    for label, counts in zip(
        ("whole", "first", "second"), (split.before, *split.halves), strict=True
    ):
        print_row(label, _describe(counts))
    print_row("scratch", f"{split.scratch_bytes:,} B for each thread of the grid")
    print_moved(split.crossing, made_again="by the second half")
    for note in split.notes:
        print_row("note", note)
    stdout.print()
    if any(row.guesses for row in split.crossing):
        stdout.print(Text("? marks a guess.", "dim"))
    if split.output:
        cubin = str(Path(split.output).with_suffix(".cubin"))
        command = shlex.join(["ptxas", *split.ptxas, split.output, "-o", cubin])
        stdout.print(f"wrote both kernels to {split.output}, and their launch to {split.host}")
        stdout.print("the pair is not timed, and no plan is saved: the program must launch it")
        stdout.print(labelled("next: ", f"`{command}`, then see the top of {split.host}"))
    else:
        stdout.print(labelled("next: ", "add -o OUT.ptx to write both kernels and their launch"))


def _describe(counts: Counts) -> str:
    spills = describe_spills_briefly(counts.spills)
    return (
        f"{counts.registers.allocated} registers, {counted(counts.occupancy.blocks, 'block')}; "
        f"spills: {spills}"
    )
