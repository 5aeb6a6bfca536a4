"""Ways to shorten a kernel that is too long for the instruction caches."""

from regwise.build.variants import Builder
from regwise.model.passes import Pass, Share, Tabulate
from regwise.rewrite.dividing.quotients import is_division
from regwise.rewrite.sharing.steps import is_long_literal

_CACHED_INSTRUCTIONS = 2000
"""32 KB, which is about what the nearest caches hold."""
_DIVISION_SIZE = 16
_FEWEST_LITERALS = 16


def shortenings(builder: Builder) -> list[Pass]:
    """Up to two, the likeliest first. The pass may still decline one."""
    instructions = builder.function.instructions
    divisions = sum(map(is_division, instructions))
    literals = sum(is_long_literal(o) for each in instructions for o in each.operands)
    size = len(instructions) + _DIVISION_SIZE * divisions + literals
    found: list[Pass] = [Share()] * (size > _CACHED_INSTRUCTIONS)
    return found + [Tabulate()] * (literals >= _FEWEST_LITERALS)
