"""Random settings for every pass, and random plans that combine them."""

import random
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from benchmarks.random_kernels.kernel import GRID, RandomKernel
from regwise.build.split import Pair, Splitter
from regwise.build.variants import Builder
from regwise.checker.claim import UnprovenError
from regwise.model import passes
from regwise.model.errors import PlanError
from regwise.model.passes import Pass
from regwise.model.plan import Plan
from regwise.ptx.effects import accesses
from regwise.ptx.pressure import peak_pressure
from regwise.rewrite.table import PASSES

KINDS = list(PASSES)
CAPS = (None, None, 24, 28, 32, 40, 48, 64)

# Passes that copy the whole body slow all that follows. Those that seldom apply are tried more.
_WEIGHTS = {
    passes.Specialise: 0.3, passes.Widen: 0.3, passes.Restrict: 0.3, passes.Coalesce: 0.5,
    passes.Unreached: 0.6, passes.Park: 2, passes.Divide: 3, passes.Outline: 1.5,
}  # fmt: skip
_OUT, _ALIAS, _IN = "0+0:8", "1+0:8", "2+0:8"
_SHARED_BYTES = 22_000
"""For each of the two passes that use some."""


class Draw:
    """Plans for one kernel."""

    def __init__(self, kernel: RandomKernel, builder: Builder, chance: random.Random) -> None:
        self.kernel, self.builder, self.chance = kernel, builder, chance
        function = builder.prepared.function(kernel.name)
        self._peak = peak_pressure(function).registers
        written = (r.name for i in function.instructions for r in accesses(i).writes)
        self._names = list(dict.fromkeys(written))

    def plan(self, kinds: Iterable[type]) -> Plan:
        """With those of the passes that do not decline. Raises UnprovenError."""
        # A bound is not always met exactly.
        threads = self.kernel.threads + self.chance.choice((0, 0, 0, 29))
        plan = Plan(max_threads=threads)
        for kind in sorted(kinds, key=KINDS.index):
            try:
                longer = Plan(max_threads=threads, passes=(*plan.passes, SETTINGS[kind](self)))
                self.builder.rewritten(longer)
            except UnprovenError as error:
                raise UnprovenError(f"seed {self.kernel.seed}, {longer}: {error}") from error
            except PlanError:
                continue
            plan = longer
        return plan

    def pair(self) -> Pair | None:
        """The kernel cut in two at a random line, if a few tries find a legal one."""
        lines = sorted({i.location.line for i in self.builder.function.instructions if i.location})
        caps = (self.chance.choice(CAPS), self.chance.choice(CAPS))
        for line in self.chance.sample(lines, 4):
            try:
                return self._splitter.build(self._splitter.cuts.at_line(line), caps)
            except UnprovenError as error:
                raise UnprovenError(f"seed {self.kernel.seed}, split at {line}: {error}") from error
            except PlanError:
                continue
        return None

    def kinds(self, count: int) -> list[type]:
        keys = {kind: self.chance.expovariate(_WEIGHTS.get(kind, 1)) for kind in KINDS}
        return sorted((kind for kind in KINDS if kind in SETTINGS), key=keys.get)[:count]

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self.builder)

    def pressure(self) -> int:
        return self.chance.randint(self._peak // 4 + 1, self._peak + 1)

    def registers(self) -> tuple[str, ...]:
        return tuple(self.chance.sample(self._names, self.chance.choice((0, 0, 2, 12))))


def _launches(draw: Draw, errors: list[int]) -> dict[str, Any]:
    """A case with an error does not fit the launch."""
    kernel, chance = draw.kernel, draw.chance
    trips, key, wide = kernel.arguments(0, 0)[3:6]
    known = {"3+0:4": trips, "4+0:4": key, "5+0:8": wide, "%nctaid.x": GRID[0]}
    known |= {f"%ntid.{axis}": size for axis, size in zip("xyz", kernel.block, strict=True)}
    inputs = tuple(chance.sample(list(known), chance.randint(1, len(known))))
    cases = tuple(tuple(known[name] + error for name in inputs) for error in errors)
    return {"inputs": inputs, "cases": cases, "grid": chance.choice((None, GRID, (1000, 1, 1)))}


def _specialise(draw: Draw) -> Pass:
    errors = draw.chance.choice(([0], [0], [0], [0], [1], [1, 0]))
    aligned = draw.chance.choice(((), (_IN,), (_OUT, _ALIAS, _IN)))
    return passes.Specialise(aligned=aligned, **_launches(draw, errors))


def _unreached(draw: Draw) -> Pass:
    pointers = (_IN,) if "aliases" in draw.kernel.features else (_OUT, _IN)
    ahead = draw.chance.randint(1, 32)
    return passes.Unreached(pointers=pointers, ahead=ahead, **_launches(draw, [0]))


# An assumption is given only what is true of the launch.
SETTINGS: dict[type, Callable[[Draw], Pass]] = {
    passes.Restrict: lambda draw: passes.Restrict(pointers=(_IN,)),
    passes.Unreached: _unreached,
    passes.Specialise: _specialise,
    passes.Outline: lambda draw: passes.Outline(parts=draw.chance.choice((None, None, 2, 3))),
    passes.Promote: lambda draw: passes.Promote(
        shared_bytes=_SHARED_BYTES, registers=draw.chance.choice((0, 0, 12, 32))
    ),
    passes.Coalesce: lambda draw: passes.Coalesce(),
    passes.Widen: lambda draw: passes.Widen(),
    passes.Prefetch: lambda draw: passes.Prefetch(level=draw.chance.choice((1, 2))),
    passes.Share: lambda draw: passes.Share(shortest=draw.chance.choice((8, 12, 24))),
    passes.Tabulate: lambda draw: passes.Tabulate(),
    passes.Divide: lambda draw: passes.Divide(group=draw.chance.choice((1, 3, 8))),
    passes.Pin: lambda draw: passes.Pin(
        registers=draw.chance.randint(0, 24), keep=draw.registers()
    ),
    passes.Recompute: lambda draw: passes.Recompute(
        pressure=draw.pressure(), keep=draw.registers()
    ),
    passes.Reload: lambda draw: passes.Reload(pressure=draw.pressure(), keep=draw.registers()),
    passes.Park: lambda draw: passes.Park(
        pressure=draw.pressure(),
        shared_bytes=draw.chance.randint(1024, _SHARED_BYTES),
        keep=draw.registers(),
        park=draw.registers(),
        overflow=draw.chance.random() < 0.5,
    ),
}

NEEDS: dict[type, dict[str, tuple[str, ...]]] = {
    passes.Unreached: {"having": ("stores",), "without": ("aliases", "calls")},
    passes.Share: {"having": ("formulas",)},
    passes.Tabulate: {"having": ("floats",)},
    passes.Divide: {"having": ("divisions", "floats")},
    passes.Promote: {"having": ("local arrays",)},
}
"""Arguments of `generate`, for the passes that would otherwise seldom apply."""
