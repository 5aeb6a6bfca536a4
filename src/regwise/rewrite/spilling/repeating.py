"""Evicting values that can be made again, and making them again where they come back.

ptxas would merge a plain repeat with its original, and hold the value after all. So each repeat
starts from a disguised ingredient. Repeats that stand close together share their disguises and
their intermediate results.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from msgspec import Struct
from msgspec.structs import replace

from regwise.model.passes import Move
from regwise.ptx.syntax import Function, Instruction, Register
from regwise.ptx.types import type_bits
from regwise.rewrite.editing.callees import callee_of, with_rewritten
from regwise.rewrite.editing.editor import Editor, make, renamed
from regwise.rewrite.editing.opaque import OpaqueZero
from regwise.rewrite.spilling.eviction import evict
from regwise.rewrite.spilling.frames import Frames
from regwise.rewrite.spilling.lifetimes import RETURNING, Lifetimes
from regwise.rewrite.spilling.ranges import Ranges
from regwise.rewrite.spilling.recipes import Recipe, find_recipes
from regwise.rewrite.spilling.transfers import Absences
from regwise.rewrite.subject import Rewritten, Subject

_STEPS_THAT_SHARE = 24
_PLAIN_LOADS = (("global",), ("global", "nc"), ("shared",))


class _Recipes(Struct, frozen=True):
    recipes: Mapping[int, Recipe]

    @property
    def values(self) -> Set[int]:
        return self.recipes.keys()

    def price(self, value: int, *, again: bool) -> float:
        return len(self.recipes[value].made) + 1


def repeat_definitions(
    subject: Subject,
    repeatable: Callable[[Lifetimes], Iterable[int]],
    *,
    pressure: int,
    keep: Sequence[str],
    action: str,
) -> Rewritten:
    """`repeatable` lists the values whose definitions give the same wherever they are live."""
    frames = Frames(subject, pressure)
    changed: dict[str, Function] = {}
    moves: list[Move] = []
    for lifetimes, target in frames:
        wanted = set(repeatable(lifetimes)) - frames.named(lifetimes, keep)
        recipes = find_recipes(lifetimes, wanted, target)
        returns, left = _choose(lifetimes, recipes, target)
        frames.settle(lifetimes, left)
        if returns:
            repeats = _Repeats(lifetimes)
            for step, value in sorted((s, v) for v, steps in returns.items() for s in steps):
                repeats.add(step, recipes[value])
            changed[lifetimes.steps.function.name] = repeats.editor.finish()
            moves += [frames.move(action, lifetimes, value) for value in sorted(returns)]
    return Rewritten(with_rewritten(subject, changed), tuple(moves))


def most_relief(frames: Frames, repeatable: Callable[[Lifetimes], Iterable[int]]) -> list[int]:
    """By step of the kernel, a guess at how many registers repeating can free."""
    at_peak: dict[str | None, int] = {}
    relief: list[int] = []
    for lifetimes, target in reversed(list(frames)):
        recipes = find_recipes(lifetimes, repeatable(lifetimes), target)
        _, own = _choose(lifetimes, recipes, target, rounds=1)
        callees = map(callee_of, lifetimes.steps.instructions)
        left = [needed - at_peak.get(name, 0) for needed, name in zip(own, callees, strict=True)]
        relief = [max(a - b, 0) for a, b in zip(lifetimes.pressure, left, strict=True)]
        at_peak[lifetimes.steps.function.name] = max(lifetimes.pressure) - max(left)
    return relief


def _choose(
    lifetimes: Lifetimes, recipes: Mapping[int, Recipe], target: int, rounds: int = 3
) -> tuple[dict[int, list[int]], list[int]]:
    """Where values come back, and the pressure that is then left.

    Ingredients live longer for it, which the next round makes up for.
    """
    pressure = lifetimes.pressure
    for _ in range(rounds):
        absences = Absences(lifetimes, evict(lifetimes, _Recipes(recipes), pressure, target))
        earlier, pressure = pressure, _with_ingredients(lifetimes, recipes, absences.returns)
        if pressure == earlier:
            break
    return absences.returns, absences.pressure(pressure)


def _with_ingredients(
    lifetimes: Lifetimes, recipes: Mapping[int, Recipe], returns: Mapping[int, Sequence[int]]
) -> list[int]:
    steps = lifetimes.steps
    held = {ingredient for value in returns for ingredient in recipes[value].ingredients}
    reads = [[value for value in values if value in held] for values in steps.reads]
    writes = [[value for value in values if value in held] for values in steps.writes]
    for value, own in returns.items():
        for step in own:
            reads[step] += recipes[value].ingredients
    return lifetimes.pressure_with(lifetimes.pressure, Ranges(steps, reads, writes), held)


class _Repeats:
    """They are added in the order of their steps."""

    def __init__(self, lifetimes: Lifetimes) -> None:
        self._lifetimes, self._steps = lifetimes, lifetimes.steps
        self.editor = Editor(self._steps.function)
        self._zero = OpaqueZero(self.editor)
        self._recent: dict[int, tuple[int, Register]] = {}
        """By value, a register that holds it unknown to ptxas, and the step that made it."""

    def add(self, step: int, recipe: Recipe) -> None:
        wanted = recipe.made[-1]
        own = self._steps.registers[wanted]
        again = self.editor.register(own.type, RETURNING)
        self._repeat(step, wanted, again, recipe)
        self._steps.insert(self.editor, step, make(f"mov.b{type_bits(own.type)}", own, again))

    def _repeat(self, step: int, value: int, result: Register, recipe: Recipe) -> None:
        steps, sizes = self._steps, self._lifetimes.sizes
        place = self._lifetimes.sources[value]
        original = steps.instructions[place]
        assert original
        operands = steps.reads[place]
        hidden = [v for v in operands if v in recipe.made or self._fresh(v, step)]
        if self._would_be_hoisted(original, place, step):
            insistent = ("relaxed", "cta", original.modifiers[0], original.modifiers[-1])
            original = replace(original, modifiers=insistent)
        elif not hidden:
            # One operand in disguise is enough, and a 32-bit one takes least work.
            hidden = [min(operands, key=lambda operand: (not sizes[operand], sizes[operand]))]
        copies = {steps.registers[v]: self._copy(step, v, recipe) for v in hidden}
        sources = renamed(original.operands[1:], lambda register: copies.get(register, register))
        repeat = replace(original, operands=(result, *sources), line=0)
        steps.insert(self.editor, step, repeat)

    def _would_be_hoisted(self, original: Instruction, place: int, step: int) -> bool:
        """ptxas moves a plain load out of a loop, disguise and all, but not a relaxed one."""
        home, here = (self._steps.loops[self._steps.block_of[each]] for each in (place, step))
        is_plain_load = original.opcode == "ld" and original.modifiers[:-1] in _PLAIN_LOADS
        return is_plain_load and not set(home).issuperset(here)

    def _copy(self, step: int, value: int, recipe: Recipe) -> Register:
        if copy := self._fresh(value, step):
            return copy
        register = self._steps.registers[value]
        copy = self.editor.copy_of(register)
        if value in recipe.made:
            self._repeat(step, value, copy, recipe)
        else:
            self._steps.insert(self.editor, step, self._zero.disguise(copy, register))
        self._recent[value] = (step, copy)
        return copy

    def _fresh(self, value: int, step: int) -> Register | None:
        if value not in self._recent:
            return None
        made_at, copy = self._recent[value]
        is_near = step - made_at <= _STEPS_THAT_SHARE
        is_in_block = self._steps.block_of[made_at] == self._steps.block_of[step]
        is_rewritten = any(made_at <= s < step for s in self._lifetimes.definitions[value])
        return copy if is_near and is_in_block and not is_rewritten else None
