import functools
import itertools
from fractions import Fraction
from pathlib import Path

import pytest
from msgspec.structs import replace

from regwise.build.passes import claim_for
from regwise.build.variants import Builder
from regwise.checker.claim import UnprovenError
from regwise.checker.newton import SIZES
from regwise.checker.shortcuts import prove_shortcuts
from regwise.model.errors import PlanError
from regwise.model.passes import Divide
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.ptx.syntax import Float, Instruction, Integer
from regwise.rewrite.dividing import shortcuts
from regwise.rewrite.passes.divide import divide
from regwise.rewrite.subject import Subject
from regwise.toolchain.nvcc import compile_to_ptx

RATES = Path(__file__).parents[1] / "rewrite" / "kernels" / "rates.cu"
HAZARDS = parse(print_module(parse(Path(__file__).with_name("shortcuts.ptx").read_text())))


@functools.cache
def subject(name):
    compiled = compile_to_ptx(RATES, [], "sm_90")
    return Subject(Builder(parse(compiled.ptx), name, compiled.recipe).prepared, name)


def prove(given, kernel=None):
    module = divide(given, Divide(group=8)).module if kernel is None else given.module
    prove_shortcuts(claim_for(given, module.with_function(kernel) if kernel else module))


def mutants(instruction):
    """Each changes what the instruction computes, or where it goes."""
    operands = instruction.operands
    if instruction.opcode in ("bra", "st"):
        yield None
    if instruction.opcode == "and" and "pred" in instruction.modifiers:
        yield replace(instruction, opcode="or")
    if "rn" in instruction.modifiers:
        yield replace(instruction, modifiers=("rz", *instruction.modifiers[1:]))
    if instruction.opcode in ("selp", "copysign"):
        yield replace(instruction, operands=(operands[0], operands[2], operands[1], *operands[3:]))
    if isinstance(last := operands[-1], Float) and instruction.opcode != "mov":
        yield replace(instruction, operands=(*operands[:-1], replace(last, bits=last.bits ^ 1)))
    if isinstance(last, Integer) and instruction.opcode == "add":
        yield replace(instruction, operands=(*operands[:-1], Integer(last.value + 1)))


@pytest.mark.parametrize(("name", "stride"), [("shared_divisor", 1), ("gates", 4)])
def test_any_wrong_step_in_a_shortcut_or_its_fallback_is_refused(name, stride):
    given = subject(name)
    kernel = divide(given, Divide(group=8)).module.function(name)
    prove(given, kernel)
    statements, tried = kernel.statements, 0
    for number, statement in list(enumerate(statements))[::stride]:
        is_tried = isinstance(statement, Instruction) and (
            not statement.line or statement.opcode == "div"
        )
        for mutant in mutants(statement) if is_tried else ():
            body = [*statements[:number], *filter(None, [mutant]), *statements[number + 1 :]]
            tried += 1
            with pytest.raises(UnprovenError):
                prove(given, kernel.with_statements(body))
    assert tried > 20


@pytest.mark.parametrize(
    ("name", "reason"), [("looked_up", "loads what"), ("overlapping", "loads ahead of a store")]
)
def test_a_load_that_is_made_too_early_is_refused(monkeypatch, name, reason):
    prove(subject(name))
    monkeypatch.setattr(shortcuts.Shortcut, "_is_safe", lambda self, place: True)
    with pytest.raises(UnprovenError, match=reason):
        prove(subject(name))


def test_a_store_before_the_test_is_refused():
    given = subject("gates")
    kernel = divide(given, Divide(group=8)).module.function("gates")
    body = list(kernel.statements)
    new = [n for n, s in enumerate(body) if isinstance(s, Instruction) and not s.line]
    store = next(n for n in new if body[n].opcode == "st")
    body[store - 1], body[store] = body[store], body[store - 1]
    with pytest.raises(UnprovenError, match="before its test"):
        prove(given, kernel.with_statements(body))


def test_an_unrounded_product_is_not_parted_from_its_sum(monkeypatch):
    given = Subject(HAZARDS, "unrounded")
    with pytest.raises(PlanError, match="no correctly rounded"):
        prove(given)
    monkeypatch.setattr(shortcuts, "frozen_registers", lambda function: set())
    with pytest.raises(UnprovenError, match="fused"):
        prove(given)


def test_an_approximation_is_not_given_a_constant(monkeypatch):
    given = Subject(HAZARDS, "approximate")
    prove(given)
    monkeypatch.setattr(shortcuts, "foldable_approximations", lambda instructions: set())
    with pytest.raises(UnprovenError, match="approximation"):
        prove(given)


@pytest.mark.parametrize("precision", [4, 5, 6])
def test_the_quotient_lemma_holds_for_every_pair_of_a_small_format(precision):
    def rounded(value):
        unit = Fraction(1)
        while value and abs(value) / unit >= 2**precision:
            unit *= 2
        while value and abs(value) / unit < 2 ** (precision - 1):
            unit /= 2
        return round(value / unit) * unit

    for a, b in itertools.product(range(2 ** (precision - 1), 2**precision), repeat=2):
        y = rounded(Fraction(1, b))
        q = rounded(a * y)
        assert rounded(q + rounded(a - b * q) * y) == rounded(Fraction(a, b))


@pytest.mark.parametrize(("type", "precision", "limit"), [("f64", 53, 1022), ("f32", 24, 126)])
def test_the_premises_leave_no_room_for_overflow_or_underflow(type, precision, limit):
    alone, dividend, divisor = SIZES[type]
    assert dividend + divisor + 1 < limit
    smallest_denormal = limit + precision - 1
    assert max(dividend, alone) + 2 * precision <= smallest_denormal
