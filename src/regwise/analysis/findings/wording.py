"""The phrases that rules share."""

from collections import Counter
from collections.abc import Iterable, Sequence

from regwise.sass.program import Step

_NAMES_IN_A_SENTENCE = 3


def listed(phrases: Iterable[str], most: int = _NAMES_IN_A_SENTENCE) -> str:
    """As "a, b and c", or "a, b, c and 4 more"."""
    items = list(dict.fromkeys(phrases))
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def quoted(names: Iterable[str]) -> str:
    return listed(f"`{name}`" for name in names)


def subject_of(names: Sequence[str], unnamed: int, noun: str) -> tuple[str, bool]:
    """As "`a`, `b` and 2 arrays" or "an array", and whether that is a plural."""
    one = f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
    rest = [one if unnamed == 1 else counted(unnamed, noun)] if unnamed else []
    return listed([*(f"`{name}`" for name in names), *rest]), len(names) + unnamed > 1


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def traffic(steps: Iterable[Step]) -> list[str]:
    """A sentence on the local loads and stores that are deepest in loops, if there are any."""
    counts = Counter((step.loop_depth, step.instruction.opcode) for step in steps)
    if not counts:
        return []
    depth, _ = max(counts)
    kinds = (("LDL", "local load"), ("STL", "local store"))
    parts = (
        counted(counts[depth, opcode], noun) for opcode, noun in kinds if counts[depth, opcode]
    )
    return [f"the machine code has {listed(parts)} {in_loops(depth)}"]


def in_loops(depth: int) -> str:
    if depth > 1:
        return f"in a loop nest {depth} deep"
    return "in a loop" if depth else "outside any loop"
