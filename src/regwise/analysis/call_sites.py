"""The inlined calls of each machine instruction, corrected from the PTX.

The cubin's line table starts no new row when only the call site changes, so in `put(a); put(b);` it
credits the code of the second call to the first. The `.loc` of the PTX instruction is right.
"""

import re
from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from regwise.naming.dataflow import inline_chain
from regwise.ptx import syntax as ptx
from regwise.sass.syntax import Function, Instruction, Position
from regwise.storage.text import printable


def mend_call_sites(
    code: Sequence[Function], module: ptx.Module, functions: Sequence[ptx.Function]
) -> list[Function]:
    """A function that is linked in has lines of other PTX, which must not pass for this one's."""
    paths = module.paths.items()
    files = {number: printable(path) for number, path in paths}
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
        return replace(instruction, positions=stated) if is_better else instruction

    known = {function.name for function in functions}
    defined = {function.name for function in module.functions}

    def as_known(function: Function) -> Function:
        if function.name in known:
            return function._replace(instructions=list(map(mended, function.instructions)))
        # ptxas numbers the copies that it makes of a function: `push$1`.
        if re.sub(r"\$\d+$", "", function.section) in defined:
            return function
        unlined = [replace(each, ptx_line=None) for each in function.instructions]
        return function._replace(instructions=unlined)

    return list(map(as_known, code))
