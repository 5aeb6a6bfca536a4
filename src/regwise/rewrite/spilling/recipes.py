"""How to make a value again: which instructions to repeat, and from which registers.

An ingredient must be in a register when the value is wanted. That is free if it is live anyway, and
nearly free if it serves many values at once, as one index does for forty addresses. Otherwise it is
made again too, if that is cheaper than holding it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from regwise.ptx.effects import Effect, effects
from regwise.ptx.pressure import reads_constant
from regwise.ptx.syntax import Register
from regwise.ptx.types import has_floats
from regwise.rewrite.editing.opaque import DISGUISED_TYPES
from regwise.rewrite.spilling.lifetimes import Lifetimes
from regwise.rewrite.spilling.ranges import as_bits

_CHEAP = frozenset({
    "abs", "add", "and", "bfe", "cvt", "cvta", "lop3", "mad", "max", "min", "mov", "mul", "neg",
    "not", "or", "prmt", "shf", "shl", "shr", "sub", "xor",
})  # fmt: skip
_DEEPEST = 5
_MOST_INSTRUCTIONS = 6
_INSTRUCTIONS_A_REGISTER_IS_WORTH = 24


class Recipe(NamedTuple):
    made: tuple[int, ...]
    """The values whose definitions are repeated, in order. The last is the one that is wanted."""
    ingredients: tuple[int, ...]
    held: float
    """The registers that the ingredients add, on average, where pressure is high."""

    @property
    def cost(self) -> float:
        return len(self.made) + _INSTRUCTIONS_A_REGISTER_IS_WORTH * self.held


def is_cheap(lifetimes: Lifetimes, value: int) -> bool:
    """Whether it is integer arithmetic, or a conversion from an integer."""
    instruction = lifetimes.only_definition(value)
    if not instruction or instruction.opcode not in _CHEAP or effects(instruction) != Effect.NONE:
        return False
    is_from_integer = instruction.opcode == "cvt" and instruction.modifiers[-1][0] in "su"
    return is_from_integer or not has_floats(instruction.modifiers)


def find_recipes(lifetimes: Lifetimes, wanted: Iterable[int], target: int) -> dict[int, Recipe]:
    """For those of `wanted` whose absence would lower pressure where it is above the target.

    The caller vouches that their own definitions may be repeated. No value with a recipe is an
    ingredient of another.
    """
    return _Kitchen(lifetimes, wanted, target).recipes()


class _Kitchen:
    def __init__(self, lifetimes: Lifetimes, wanted: Iterable[int], target: int) -> None:
        self._lifetimes, self._steps = lifetimes, lifetimes.steps
        self._live_steps = cache(lifetimes.ranges.live_steps)
        self._operands = cache(self._repeatable_operands)
        self._is_intermediate = cache(self._can_be_intermediate)
        crowded = as_bits(s for s, needed in enumerate(lifetimes.pressure) if needed > target)
        self._crowded = {
            value: steps
            for value in sorted(wanted)
            if lifetimes.sizes[value]
            and len(lifetimes.definitions[value]) == 1
            and self._operands(value)
            and (steps := self._live_steps(value) & crowded)
        }
        self._customers = self._count_customers()
        self._found: dict[int, Recipe] = {}

    def recipes(self) -> dict[int, Recipe]:
        for value in self._crowded:
            recipe = self._repeating(value, value, 1)
            if recipe and recipe.held <= self._lifetimes.sizes[value] / 2:
                for ingredient in recipe.ingredients:
                    self._found.pop(ingredient, None)
                self._found[value] = recipe
        return self._found

    def _repeatable_operands(self, value: int) -> tuple[int, ...]:
        """None at all if its definition cannot be repeated under a disguise."""
        lifetimes = self._lifetimes
        instruction = lifetimes.only_definition(value)
        if not instruction or instruction.guard or value not in lifetimes.movable:
            return ()
        operands = self._steps.reads[lifetimes.sources[value]]
        is_plain = isinstance(instruction.operands[0], Register) and all(
            operand in lifetimes.movable and self._steps.registers[operand].type in DISGUISED_TYPES
            for operand in operands
        )
        return operands if is_plain else ()

    def _count_customers(self) -> dict[int, float]:
        """By ingredient, how many of the values that could be made from it are live at once."""
        total: dict[int, int] = defaultdict(int)
        union: dict[int, int] = defaultdict(int)
        for value, steps in self._crowded.items():
            for ancestor in set(self._ancestors(value, 1)):
                total[ancestor] += steps.bit_count()
                union[ancestor] |= steps
        return {value: total[value] / union[value].bit_count() for value in total}

    def _ancestors(self, value: int, depth: int) -> Iterator[int]:
        for operand in self._operands(value):
            yield operand
            if self._may_repeat(operand, depth):
                yield from self._ancestors(operand, depth + 1)

    def _may_repeat(self, operand: int, depth: int) -> bool:
        return depth < _DEEPEST and self._is_intermediate(operand)

    def _can_be_intermediate(self, value: int) -> bool:
        instruction = self._lifetimes.only_definition(value)
        if not (instruction and self._lifetimes.sizes[value] and self._operands(value)):
            return False
        return is_cheap(self._lifetimes, value) or reads_constant(instruction, self._steps.function)

    def _repeating(self, value: int, wanted: int, depth: int) -> Recipe | None:
        parts = []
        for operand in self._operands(value):
            best = self._holding(operand, value, wanted)
            if (not best or best.cost > 1) and self._may_repeat(operand, depth):
                other = self._repeating(operand, wanted, depth + 1)
                best = other if other and (not best or other.cost < best.cost) else best
            if not best:
                return None
            parts.append(best)
        made = (*dict.fromkeys(v for part in parts for v in part.made), value)
        ingredients = tuple(dict.fromkeys(v for part in parts for v in part.ingredients))
        held = sum(part.held for part in parts)
        return Recipe(made, ingredients, held) if len(made) <= _MOST_INSTRUCTIONS else None

    def _holding(self, operand: int, reader: int, wanted: int) -> Recipe | None:
        if not self._is_unchanged(operand, reader, wanted):
            return None
        needed = self._crowded[wanted]
        there_anyway = 0 if operand in self._found else self._live_steps(operand)
        part = (needed & ~there_anyway).bit_count() / needed.bit_count()
        return Recipe(
            (), (operand,), self._lifetimes.sizes[operand] * part / self._customers[operand]
        )

    def _is_unchanged(self, operand: int, reader: int, wanted: int) -> bool:
        """Whether it holds, wherever `wanted` is live, what the definition of `reader` read."""
        lifetimes = self._lifetimes
        # Each definition then dominates the next, so none can run again without those after it.
        if operand in lifetimes.sources:
            return True
        first, last = lifetimes.sources[reader], lifetimes.sources[wanted]
        exposed = self._live_steps(wanted)
        return self._steps.block_of[first] == self._steps.block_of[last] and not any(
            first <= step <= last or exposed >> step & 1 for step in lifetimes.definitions[operand]
        )
