"""Break the output of each pass at random, and see that the checker lets no wrong kernel through.

    python -m benchmarks.random_kernels.mutants [--kernels N] [--mutants N] [--seed N] [PASS ...]

The interpreter is the oracle: a mutant that the checker accepts must give the original's results.
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from benchmarks.random_kernels.block import FaultError, run_block
from benchmarks.random_kernels.generator import generate
from benchmarks.random_kernels.kernel import RandomKernel
from benchmarks.random_kernels.plans import KINDS, NEEDS, SETTINGS, Draw
from regwise.build.passes import claim_for
from regwise.checker.claim import UnprovenError
from regwise.checker.table import check
from regwise.interpreter.machine import LimitError
from regwise.model.errors import PlanError
from regwise.model.passes import Pass
from regwise.model.plan import Plan
from regwise.ptx.effects import accesses
from regwise.ptx.printer import Printer
from regwise.ptx.syntax import (
    Address,
    Function,
    Instruction,
    Integer,
    Module,
    Negated,
    Operand,
    Register,
    Special,
    Statement,
    Symbol,
    Vector,
)
from regwise.ptx.types import type_bits
from regwise.rewrite.settings import with_settings
from regwise.rewrite.subject import Subject
from regwise.rewrite.table import run_pass

_NEARBY = 12
_ALIKE = [
    words.split()
    for words in (
        "add sub", "min max", "and or xor", "shl shr", "eq ne", "lt le gt ge", "s32 u32", "s64 u64",
        "s8 u8", "s16 u16", "%tid.x %tid.y %tid.z", "%ntid.x %ntid.y", "%nctaid.z %nctaid.x %tid.x",
    )
]  # fmt: skip


@dataclass(frozen=True)
class Mutant:
    module: Module
    description: str


@dataclass(frozen=True)
class Trial:
    """One pass's correct output for one kernel."""

    kernel: RandomKernel
    subject: Subject
    settings: Pass
    output: Module

    def is_accepted(self, module: Module) -> bool:
        try:
            check(claim_for(self.subject, module), self.settings)
        except UnprovenError:
            return False
        return True

    def results(self, module: Module) -> dict[tuple[int, int], int] | None:
        """None if it faults, or does not end."""
        try:
            return run_block(self.kernel, module)
        except (FaultError, LimitError):
            return None

    def mutants(self, chance: random.Random) -> Iterator[Mutant]:
        """Without end. Each has one change, mostly to an instruction that the pass wrote."""
        old = {f.name: f for f in self.subject.module.functions}
        kept = {i for function in old.values() for i in function.instructions}
        changed = [f for f in self.output.functions if f is not old.get(f.name)]
        sites = [
            (function, position)
            for function in changed
            for position, statement in enumerate(function.statements)
            if isinstance(statement, Instruction)
        ]
        written = [(f, position) for f, position in sites if f.statements[position] not in kept]
        while True:
            function, position = chance.choice(
                sites if chance.random() < 0.15 else written or sites
            )
            mutate = chance.choice(_MUTATIONS)
            statements = list(function.statements)
            mutate(_Site(function, statements, position, chance))
            if statements != list(function.statements):
                old_text, new_text = (
                    Printer().statement(body[min(position, len(body) - 1)])
                    for body in (function.statements, statements)
                )
                yield Mutant(
                    self.output.with_function(function.with_statements(statements)),
                    f"seed {self.kernel.seed}, {self.settings}: {mutate.__name__[1:]} at statement "
                    f"{position} of {function.name}: {old_text} -> {new_text}",
                )


def trials(kind: type, first_seed: int = 0) -> Iterator[Trial]:
    """For each kernel to which the pass applies."""
    for seed in range(first_seed, first_seed + 1000):
        kernel = generate(seed, **NEEDS.get(kind, {}))
        builder = kernel.builder()
        bounded = Plan(max_threads=kernel.threads)
        function = with_settings(builder.prepared.function(kernel.name), bounded)
        subject = Subject(builder.prepared.with_function(function), kernel.name)
        settings = SETTINGS[kind](Draw(kernel, builder, random.Random(seed)))
        try:
            yield Trial(kernel, subject, settings, run_pass(subject, settings).module)
        except PlanError:
            continue


@dataclass
class _Site:
    function: Function
    statements: list[Statement]
    position: int
    chance: random.Random

    @property
    def instruction(self) -> Instruction:
        instruction = self.statements[self.position]
        assert isinstance(instruction, Instruction)
        return instruction

    def change(self, **fields: object) -> None:
        self.statements[self.position] = replace(self.instruction, **fields)

    def elsewhere(self) -> int:
        """Not among the declarations, nor past the end."""
        first = next(n for n, s in enumerate(self.statements) if isinstance(s, Instruction))
        reach = self.chance.choice((2, _NEARBY, 8 * _NEARBY))
        position = self.position + self.chance.randint(-reach, reach)
        return min(max(position, first), len(self.statements) - 2)

    def register(self, bits: int | None) -> Register | None:
        """One that is named nearby, and so may well hold something."""
        around = self.statements[max(0, self.position - _NEARBY) : self.position + _NEARBY]
        if bits == 1:
            around = self.statements[: self.position]
        named = [r for s in around if isinstance(s, Instruction) for r in accesses(s).writes]
        fitting = [r for r in named if type_bits(r.type) == bits and r.scope == 0]
        return self.chance.choice(fitting) if fitting else None

    def alike(self, word: str) -> str:
        return self.chance.choice(next((words for words in _ALIKE if word in words), [word]))


def _drop(site: _Site) -> None:
    del site.statements[site.position]


def _move(site: _Site) -> None:
    if _is_movable(site.instruction):
        site.statements.insert(site.elsewhere(), site.statements.pop(site.position))


def _repeat(site: _Site) -> None:
    if _is_movable(site.instruction):
        site.statements.insert(site.elsewhere(), replace(site.instruction, line=0))


def _guard(site: _Site) -> None:
    match site.instruction.guard:
        case None:
            site.change(guard=site.register(1))
        case guard:
            opposite = guard.base if isinstance(guard, Negated) else Negated(guard)
            site.change(guard=site.chance.choice((None, opposite)))


def _operand(site: _Site) -> None:
    site.change(operands=_with_one_changed(site, site.instruction.operands))


def _operation(site: _Site) -> None:
    words = [site.instruction.opcode, *site.instruction.modifiers]
    number = site.chance.randrange(len(words))
    words[number] = site.alike(words[number])
    site.change(opcode=words[0], modifiers=tuple(words[1:]))


def _lie(site: _Site) -> None:
    """A changed operand, in an instruction that claims to be another."""
    _operand(site)
    site.change(line=site.chance.choice(site.function.instructions).line)


_MUTATIONS: list[Callable[[_Site], None]] = [
    _drop, _move, _move, _repeat, _guard, _operand, _operand, _operand, _operation, _lie,
]  # fmt: skip


def _with_one_changed(site: _Site, operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
    if not operands:
        return operands
    number = site.chance.randrange(len(operands))
    return (*operands[:number], _changed(site, operands[number]), *operands[number + 1 :])


def _changed(site: _Site, operand: Operand) -> Operand:
    chance = site.chance
    step = chance.choice((-1, 1)) * chance.choice((1, 4, 4, 8, 16, 4 * 32, 8 * 32))
    match operand:
        case Register():
            return site.register(type_bits(operand.type)) or operand
        case Integer(value):
            return Integer(chance.choice((value + step, value // 2, value * 2, 0)))
        case Special(name):
            return Special(site.alike(name))
        case Address(base, offset):
            if chance.random() < 0.3:
                return replace(operand, base=_changed(site, base))
            others = (o for i in site.function.instructions for o in i.operands)
            used = [o.offset for o in others if isinstance(o, Address) and o.base == base]
            return replace(operand, offset=chance.choice((offset + step, chance.choice(used))))
        case Vector(elements):
            return Vector(chance.choice((elements[::-1], _with_one_changed(site, elements))))
    return operand


def _is_movable(instruction: Instruction) -> bool:
    """Whether its names mean the same outside its braces."""
    reads, writes, _ = accesses(instruction)
    bases = [o.base for o in instruction.operands if isinstance(o, Address)]
    named = (o for o in (*reads, *writes, *bases) if isinstance(o, Register | Symbol))
    return instruction.opcode != "call" and not any(operand.scope for operand in named)


def tally(
    trial: Trial, count: int, chance: random.Random, runs_rejected: bool = False
) -> tuple[Counter[str], list[str]]:
    """How the mutants fared, and those that are wrong and were accepted."""
    expected, counts, escaped = trial.results(trial.subject.module), Counter[str](), []
    assert expected
    for mutant in islice(trial.mutants(chance), count):
        fate = "accepted" if trial.is_accepted(mutant.module) else "rejected"
        if fate == "accepted" or runs_rejected:
            fate += " and harmless" if trial.results(mutant.module) == expected else " and wrong"
        counts[fate] += 1
        if fate == "accepted and wrong":
            escaped.append(mutant.description)
    return counts, escaped


def main() -> None:
    names = {kind.__name__.lower(): kind for kind in KINDS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("passes", nargs="*", default=list(names), metavar="PASS")
    parser.add_argument("--kernels", type=int, default=10)
    parser.add_argument("--mutants", type=int, default=30, help="for each kernel")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--run-rejected", action="store_true", help="to count the wrong ones")
    options = parser.parse_args()
    has_failed = False
    for name in options.passes:
        total, chance = Counter[str](), random.Random(options.seed)
        for trial in islice(trials(names[name], options.seed), options.kernels):
            counts, escaped = tally(trial, options.mutants, chance, options.run_rejected)
            total += counts
            has_failed |= bool(escaped)
            print(*escaped, sep="\n", end="\n" if escaped else "")
        print(
            f"{name}: {'; '.join(f'{n} {kind}' for kind, n in sorted(total.items()))}", flush=True
        )
    raise SystemExit(has_failed)


if __name__ == "__main__":
    main()
