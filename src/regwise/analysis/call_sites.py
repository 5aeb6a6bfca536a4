"""The inlined calls of each machine instruction, corrected from the PTX.

The cubin's line table starts no new row when only the call site changes, so in `put(a); put(b);` it
credits the code of the second call to the first. The `.loc` of the PTX instruction is right.
"""

import os
from collections.abc import Sequence
from functools import cache

from regwise.naming.dataflow import inline_chain
from regwise.ptx import syntax as ptx
from regwise.sass.syntax import Function, Instruction, Position


def mend_call_sites(
    code: Sequence[Function], module: ptx.Module, functions: Sequence[ptx.Function]
) -> list[Function]:
    """A routine of ptxas's own, or one linked in, has lines of other PTX, and is left alone."""
    paths = module.paths.items()
    files = {number: os.fsencode(path).decode(errors="replace") for number, path in paths}
    locations = {each.line: each.location for f in functions for each in f.instructions}

    @cache
    def positions(location: ptx.Location | None) -> tuple[Position, ...]:
        sites = reversed(inline_chain(location))
        return tuple(Position(files[s.file], s.line) for s in sites if s.line and s.file in files)

    def mended(instruction: Instruction) -> Instruction:
        listed = instruction.positions
        if len(listed) < 2:
            return instruction
        stated = positions(locations.get(instruction.ptx_line or 0))
        is_better = stated[:1] == listed[:1] and len(stated) >= len(listed) and stated != listed
        return instruction._replace(positions=stated) if is_better else instruction

    known = {function.name for function in functions}
    return [
        each._replace(instructions=list(map(mended, each.instructions)))
        if each.name in known
        else each
        for each in code
    ]
