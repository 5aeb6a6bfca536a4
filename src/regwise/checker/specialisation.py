"""The proof that each guarded version of a kernel's body does what the one body did.

A version must be the original, statement for statement, under a one-to-one renaming. Given what its
guard proves, it may also:

- read a constant in place of an integer register that is shown to hold it, unless the result leads
  to an approximation;
- reach global memory by another register and offset, if the address is shown to be the same;
- clear bits of an argument that the guard found clear;
- leave out an instruction that has no effect, if nothing in the version names its result.

The last version has no guard, and so is right for every launch that the others turn away.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from regwise.checker.claim import Claim, UnprovenError
from regwise.checker.sums import Sums
from regwise.checker.versions import Facts, code_of, is_outermost, versions
from regwise.ptx.arguments import ArgumentReads
from regwise.ptx.effects import accesses, effects
from regwise.ptx.foldable import approximated_registers
from regwise.ptx.linear import Algebra, Sum, integer_bits, is_on_integers
from regwise.ptx.printer import Printer
from regwise.ptx.syntax import (
    Address,
    Function,
    Instruction,
    Integer,
    Label,
    Module,
    Operand,
    Prototype,
    Register,
    Statement,
    Symbol,
    Targets,
    Variable,
    Vector,
    leaves,
)


def prove_specialised(claim: Claim) -> None:
    before, after = claim.before.function(claim.name), claim.after.function(claim.name)
    if surroundings(claim.before, before) != surroundings(claim.after, after):
        raise UnprovenError("something other than the kernel's instructions has changed")
    lines = (instruction.line for instruction in after.instructions)
    origins = dict(zip(lines, claim.origins.get(claim.name, ()), strict=False))
    for facts, code in versions(after, {line for line, origin in origins.items() if not origin}):
        _Version(before, facts, origins).prove(code)


def surroundings(module: Module, kernel: Function) -> list[str]:
    """All of a module but its kernel's code and registers."""
    arrays = [s for s in kernel.statements if isinstance(s, Variable) and is_outermost(s)]
    shell = kernel.with_statements(array for array in arrays if array.space != "reg")
    printer = Printer()
    return [*printer.header(module), *map(printer.item, module.with_function(shell).items)]


class _Version:
    def __init__(self, original: Function, facts: Facts, origins: Mapping[int, int]) -> None:
        self._original = original
        self._facts = facts
        self._origins = origins
        self._arguments = ArgumentReads(original)
        self._approximated = approximated_registers(original.instructions)
        self._code = code_of(original)
        labels = (s.symbol for s in self._code if isinstance(s, Label | Targets | Prototype))
        self._labels = set(labels)
        self._new_names: dict[Operand, Operand] = {}
        self._old_names: dict[Operand, Operand] = {}
        self._substitutions: list[tuple[int, Operand, Operand]] = []

    def prove(self, code: list[Statement]) -> None:
        remaining = list(self._without_masks(code))[::-1]
        dropped, place = [], -1
        for old in self._code:
            new = remaining[-1] if remaining else None
            if not isinstance(old, Instruction):
                self._same(old, remaining.pop() if remaining else None)
                continue
            place += 1
            if isinstance(new, Instruction) and self._origins.get(new.line) == old.line:
                self._same_instruction(place, old, new)
                remaining.pop()
            else:
                dropped.append(old)
        if remaining:
            raise UnprovenError("a version of the body has a statement that the original lacks")
        self._prove_substitutions()
        for old in dropped:
            is_pure = not effects(old) or self._arguments.of(old)
            is_named = any(register in self._new_names for register in accesses(old).writes)
            if is_named or not is_pure or not is_on_integers(old):
                raise UnprovenError(f"a version of the body lacks PTX line {old.line}")

    def _without_masks(self, code: list[Statement]) -> Iterator[Statement]:
        """`ld.param t; and.b64 p, t, -16` is read as `ld.param p`."""
        instructions = [s for s in code if isinstance(s, Instruction)]
        mentions = Counter(leaves(o for instruction in instructions for o in instruction.operands))
        last: Statement | None = None
        for statement in code:
            if isinstance(statement, Instruction) and not self._origins.get(statement.line):
                last = self._unmasked(last, statement, mentions)
                continue
            if last:
                yield last
            last = statement
        if last:
            yield last

    def _unmasked(
        self, load: Statement | None, mask: Instruction, mentions: Counter[Operand]
    ) -> Instruction:
        slots = self._arguments.of(load) if isinstance(load, Instruction) else {}
        match (mask.opcode, *mask.modifiers), mask.guard, mask.operands:
            case ("and", "b64"), None, [result, Register() as loaded, Integer(kept)] if (
                isinstance(load, Instruction)
                and loaded in slots
                and slots[loaded].size == 8
                and mentions[loaded] == 2
                and ~(kept | self._facts.clear_bits.get(str(slots[loaded]), 0)) % 2**64 == 0
            ):
                target, *rest = load.operands
                if isinstance(target, Vector):
                    result = Vector(tuple(result if e == loaded else e for e in target.elements))
                return replace(load, operands=(result, *rest))
        raise UnprovenError("a version of the body has a new instruction that may change a value")

    def _same_instruction(self, place: int, old: Instruction, new: Instruction) -> None:
        outlines = [(i.opcode, i.modifiers, len(i.operands)) for i in (old, new)]
        if outlines[0] != outlines[1]:
            raise UnprovenError(f"PTX line {old.line} has become another instruction")
        self._same(old.guard, new.guard)
        is_arithmetic = not effects(old) and is_on_integers(old)
        is_global = old.opcode in ("ld", "st", "atom", "red") and "global" in old.modifiers
        for number, pair in enumerate(zip(old.operands, new.operands, strict=True)):
            match pair:
                case Register(), Integer() if is_arithmetic and number:
                    if not self._approximated.isdisjoint(accesses(old).writes):
                        raise UnprovenError(
                            f"PTX line {old.line} gives an approximation a constant"
                        )
                    self._substitutions.append((place, *pair))
                case Address(Register(), _, (), mark), Address(Register(), _, (), same) if (
                    is_global and mark == same
                ):
                    self._substitutions.append((place, *pair))
                case _:
                    self._same(*pair)

    def _prove_substitutions(self) -> None:
        changed = [each for each in self._substitutions if not self._is_renamed(*each[1:])]
        if not changed:
            return
        sums = Sums(self._original, Algebra(self._original, self._facts.fixed, self._facts.grid))
        for place, old, new in changed:
            match old, new:
                case Register() as register, Integer(constant):
                    difference = sums.held(place, register).plus(Sum(-constant))
                case Address(Register() as register, offset), Address(base, new_offset):
                    other = self._old_names.get(base)
                    if other is None:
                        self._same(other := register, base)
                    if not isinstance(other, Register) or other.type[1:] != register.type[1:]:
                        raise UnprovenError("an address has changed its width")
                    difference = sums.held(place, register).plus(sums.held(place, other), -1)
                    difference = difference.plus(Sum(offset - new_offset))
            bits = integer_bits(register)
            if not bits or difference.modulo(bits) != Sum(0):
                line = self._original.instructions[place].line
                raise UnprovenError(f"an operand of PTX line {line} may have another value")

    def _is_renamed(self, old: Operand, new: Operand) -> bool:
        if isinstance(old, Address) and isinstance(new, Address):
            return (self._new_names.get(old.base), old.offset) == (new.base, new.offset)
        return False

    def _same(self, old: Any, new: Any) -> None:
        """Two pieces of syntax, but for their lines and the names that a version may change."""
        if type(old) is not type(new):
            is_same = False
        elif isinstance(old, Register):
            is_same = old.type == new.type and self._pairs(old, new)
        elif isinstance(old, Symbol) and (old.scope or old in self._labels):
            is_same = self._pairs(old, new)
        elif isinstance(old, Variable):
            # Each version has its own, so none may last from one launch to the next.
            is_same = old.space != "global" and Printer().variable(old) == Printer().variable(new)
            self._same(Symbol(old.name, old.scope), Symbol(new.name, new.scope))
        elif isinstance(old, Label | Targets | Prototype):
            return self._same(*(astuple(replace(s, line=0)) for s in (old, new)))
        elif isinstance(old, Struct):
            return self._same(astuple(old), astuple(new))
        elif is_same := isinstance(old, tuple) and len(old) == len(new):
            for pair in zip(old, new, strict=True):
                self._same(*pair)
        else:
            is_same = old == new
        if not is_same:
            raise UnprovenError("a version of the body differs from the original")
        return None

    def _pairs(self, old: Operand, new: Operand) -> bool:
        return (
            self._new_names.setdefault(old, new) == new
            and self._old_names.setdefault(new, old) == old
        )
