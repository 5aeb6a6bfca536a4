"""Writing out which products are fused into which sums, so that ptxas has no choice left.

    mul.f64 %p, %a, %b;                 neg.f64    %n, %a;
    sub.f64 %x, %c, %p;        ->       fma.rn.f64 %x, %n, %b, %c;
    add.f64 %y, %x, %d;                 add.rn.f64 %y, %x, %d;

The choices come from `build.fusions`, which reads them from the baseline's machine code.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import replace

from regwise.ptx.definitions import Definitions
from regwise.ptx.effects import accesses
from regwise.ptx.syntax import Float, Function, Instruction, Operand, Register
from regwise.ptx.types import has_floats, type_bits
from regwise.rewrite.dividing.quotients import is_division
from regwise.rewrite.editing.editor import Editor, make
from regwise.rewrite.hazards import is_unrounded_product, is_unrounded_sum

_ARITHMETIC = frozenset({"add", "sub", "mul", "fma", "neg", "abs"})
_TYPES = frozenset({"f16", "f16x2", "bf16", "bf16x2", "f32", "f64"})


class Term(NamedTuple):
    """An operand of a sum that is a product, or its negative."""

    product: int
    is_negated: bool
    """By `neg`. The sign that `sub` gives its second operand is not counted."""
    through: tuple[int, ...]
    """The moves and negations on the way."""


class Roundings:
    """A function's unrounded arithmetic, by the places of its instructions."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._definitions = Definitions(function)
        self.instructions = self._definitions.instructions
        self.products = [n for n, i in enumerate(self.instructions) if _is_product(i)]
        self.sums = {
            place: {side: term for side in (1, 2) if (term := self._term(place, side))}
            for place, instruction in enumerate(self.instructions)
            if is_unrounded_sum(instruction) and _obeys_rounding(instruction)
        }
        """For each, by the operand's number, those that are certainly products."""

    def entangled(self, places: Collection[int]) -> set[int]:
        """These, and the sums and products that they share a choice with."""
        neighbours = defaultdict(list)
        for place, terms in self.sums.items():
            for term in terms.values():
                neighbours[place].append(term.product)
                neighbours[term.product].append(place)
        found, pending = set(places), list(places)
        while pending:
            fresh = [place for place in neighbours[pending.pop()] if place not in found]
            found.update(fresh)
            pending += fresh
        return found

    def likely(self) -> dict[int, int]:
        """A guess: ptxas fuses a product that only sums read, the rarest first.

        It does so across a branch, its own for a division too, only if a factor is a constant.
        """
        block_of = self._definitions.block_of
        divisions = list(accumulate(map(is_division, self.instructions)))
        near = [
            (place, side, term)
            for place, terms in self.sums.items()
            for side, term in terms.items()
            if (block_of[term.product], divisions[term.product])
            == (block_of[place], divisions[place])
            or any(isinstance(o, Float) for o in self.instructions[term.product].operands)
        ]
        uses = Counter(term.product for _, _, term in near)
        absorbed = set(self._unused(term for _, _, term in near))
        fused: dict[int, int] = {}
        for place, side, term in sorted(near, key=lambda use: uses[use[2].product]):
            if term.product in absorbed:
                fused.setdefault(place, side)
        return dict(sorted(fused.items()))

    def first_alike(self) -> dict[int, int]:
        """By line, the first line that computes the same. ptxas may keep either."""
        firsts: dict[object, int] = {}
        values: dict[int, object] = {}

        def value(operand: Operand, place: int) -> object:
            source = self._definitions.of(operand, place)
            if source is None:
                return operand if isinstance(operand, Float) else (place, operand)
            has_one_result = self.instructions[source].operands[0] == operand
            return values.get(source, source) if has_one_result else (source, operand)

        lines = {instruction.line: instruction.line for instruction in self.instructions}
        for place, instruction in enumerate(self.instructions):
            opcode, operands = instruction.opcode, instruction.operands
            if opcode == "mov" and isinstance(operands[0], Register):
                values[place] = value(operands[1], place)
            elif opcode in _ARITHMETIC and not instruction.guard:
                inputs = tuple(value(operand, place) for operand in operands[1:])
                modifiers = tuple(word for word in instruction.modifiers if word != "rn")
                pair = inputs[:2] if opcode == "sub" else frozenset(inputs[:2])
                values[place] = first = firsts.setdefault(
                    (opcode, modifiers, pair, inputs[2:]), place
                )
                lines[instruction.line] = self.instructions[first].line
        return lines

    def written_out(self, fused: Mapping[int, int], left: Collection[int]) -> Function:
        """`fused` gives the operand that a sum takes unrounded. Places in `left` do not change."""
        editor = Editor(self.function)
        for place in (*self.products, *self.sums):
            if place not in left and place not in self._twins:
                instruction = self.instructions[place]
                editor.replace(place, replace(instruction, modifiers=_rounded(instruction)))
        fused = {place: side for place, side in sorted(fused.items()) if place not in left}
        for place, side in fused.items():
            editor.replace(place, *self._fused(editor, place, side))
        for place in self._unused(self.sums[place][side] for place, side in fused.items()):
            editor.replace(place)
        return editor.finish()

    @cached_property
    def _twins(self) -> set[int]:
        """Sums that stand beside the same sum, rounded, as in the library's `pow`.

        With every product rounded ptxas has no choice about them. But it would merge the two if
        both were rounded, and then the machine code would no longer be the baseline's.
        """

        def spelling(place: int) -> frozenset[Operand]:
            operands = self.instructions[place].operands[1:]
            return frozenset(self._copied(operand, place) for operand in operands)

        rounded = {
            spelling(place)
            for place, instruction in enumerate(self.instructions)
            if instruction.opcode == "add" and "rn" in instruction.modifiers
        }
        return {place for place in self.sums if spelling(place) in rounded}

    def _copied(self, operand: Operand, place: int) -> Operand:
        source = self._definitions.of(operand, place)
        if source is None or self.instructions[source].opcode != "mov":
            return operand
        return self.instructions[source].operands[1]

    def _term(self, place: int, side: int) -> Term | None:
        kind = self.instructions[place].modifiers[-1]
        operand, is_negated = self.instructions[place].operands[side], False
        through: list[int] = []
        while (source := self._definitions.of(operand, place)) is not None:
            maker = self.instructions[source]
            if _is_product(maker) and maker.modifiers[-1] == kind:
                return Term(source, is_negated, tuple(through))
            is_negation = maker.opcode == "neg" and maker.modifiers[-1] == kind
            if not (is_negation or maker.opcode == "mov") or maker.operands[0] != operand:
                break
            through.append(source)
            place, operand, is_negated = source, maker.operands[1], is_negated != is_negation
        return None

    def _fused(self, editor: Editor, place: int, side: int) -> list[Instruction]:
        total, term = self.instructions[place], self.sums[place][side]
        kind, written = total.modifiers[-1], []

        def negative(operand: Operand) -> Operand:
            if isinstance(operand, Float):
                return Float(operand.bits ^ 1 << (operand.width - 1), operand.width)
            result = editor.register(operand.type if isinstance(operand, Register) else kind)
            written.append(make(f"neg.{kind}", result, operand))
            return result

        first, second = (self._factor(editor, term.product, n, place) for n in (1, 2))
        addend = total.operands[3 - side]
        if term.is_negated != (total.opcode == "sub" and side == 2):
            if isinstance(second, Float):
                second = negative(second)
            else:
                first = negative(first)
        if total.opcode == "sub" and side == 1:
            addend = negative(addend)
        operands = (total.operands[0], first, second, addend)
        return [
            *written,
            replace(total, opcode="fma", modifiers=_rounded(total), operands=operands),
        ]

    def _factor(self, editor: Editor, product: int, number: int, place: int) -> Operand:
        """An operand of the product, copied if its register is changed or out of scope by then."""
        factor = self.instructions[product].operands[number]
        if not isinstance(factor, Register):
            return factor
        if factor.scope == 0 and self._definitions.is_unchanged(factor, product, place):
            return factor
        copy = editor.copy_of(factor)
        editor.before(product, make(f"mov.b{type_bits(factor.type)}", copy, factor))
        return copy

    def _unused(self, terms: Iterable[Term]) -> list[int]:
        """The products, moves and negations that nothing else reads."""
        readers = Counter(r for i in self.instructions for r in accesses(i).reads)
        unused = []
        for term in terms:
            for place in (*term.through, term.product):
                (result,) = accesses(self.instructions[place]).writes
                readers[result] -= 1
                if readers[result]:
                    break
                unused.append(place)
        return unused


def _is_product(instruction: Instruction) -> bool:
    return is_unrounded_product(instruction) and _obeys_rounding(instruction)


def _obeys_rounding(instruction: Instruction) -> bool:
    """Whether `.rn` settles it, and `fma` has its type. Others stay as they are, and frozen."""
    *manner, type = instruction.modifiers
    return type in _TYPES and not has_floats(tuple(manner))


def _rounded(instruction: Instruction) -> tuple[str, ...]:
    return ("rn", *instruction.modifiers)
