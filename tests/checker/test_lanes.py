"""Broken exchanges between lanes, made by editing a sound one."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from regwise.build.passes import claim_for
from regwise.build.variants import Builder
from regwise.checker.claim import UnprovenError
from regwise.checker.lanes import prove_same_stores
from regwise.model.passes import Coalesce
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Instruction, Integer, Vector
from regwise.rewrite.editing.editor import make
from regwise.rewrite.passes.coalesce import coalesce
from regwise.rewrite.subject import Subject
from regwise.toolchain.nvcc import compile_to_ptx


@pytest.fixture(scope="module")
def subject():
    compiled = compile_to_ptx(Path(__file__).parents[1] / "kernels/records.cu", [], "sm_90")
    builder = Builder(parse(compiled.ptx), "two_records", compiled.recipe)
    return Subject(builder.prepared, builder.name)


def prove(subject, name=None, edit=None, which=0):
    module = coalesce(subject, Coalesce()).module
    kernel = module.function(subject.name)
    body = list(kernel.statements)
    if name:
        places = [
            place
            for place, step in enumerate(body)
            if isinstance(step, Instruction) and ".".join((step.opcode, *step.modifiers)) == name
        ]
        body[places[which] : places[which] + 1] = edit(body[places[which]])
    prove_same_stores(claim_for(subject, module.with_function(kernel.with_statements(body))))
    return body


def operand(number, change):
    def edit(step):
        operands = list(step.operands)
        operands[number] = change(operands[number])
        return [replace(step, operands=tuple(operands))]

    return edit


def plus(amount):
    return lambda old: Integer(old.value + amount)


def dropped(step):
    return []


def swapped(step):
    result, one, other, *rest = step.operands
    return [replace(step, operands=(result, other, one, *rest))]


def test_the_sound_exchange_is_proved(subject):
    assert sum(getattr(step, "opcode", "") == "shfl" for step in prove(subject)) == 12


@pytest.mark.parametrize(
    ("name", "edit", "which", "words"),
    [
        ("st.global.v4.b32", dropped, 0, "write together"),
        ("st.global.v4.b32", lambda step: [step, step], 0, "write together"),
        ("st.global.v4.b32", operand(0, lambda a: replace(a, offset=16)), 0, "write together"),
        ("st.global.v4.b32", operand(1, lambda v: Vector(v.elements[::-1])), 1, "write together"),
        ("selp.b32", swapped, 3, "write together"),
        ("selp.b64", swapped, 0, "write together"),
        ("shfl.sync.bfly.b32", operand(2, plus(1)), 2, "not understood"),
        ("bar.warp.sync", dropped, 0, "two barriers"),
        ("bar.warp.sync", dropped, 1, "two barriers"),
        ("setp.ne.b32", operand(2, plus(1)), 0, "absent"),
        ("and.b64", operand(2, plus(-8)), -1, "misaligned"),
        ("setp.lt.u64", operand(2, plus(-1)), 0, "overlap"),
        ("sub.s64", swapped, 0, "overlap"),
        ("vote.sync.any.pred", operand(2, lambda _: Integer(1)), 0, "not understood"),
        ("sub.s64", lambda s: [make("mov.b64", *s.operands[:2])], 0, "lane to lane"),
        ("st.global.f64", dropped, 2, "write together"),
    ],
)
def test_a_broken_exchange_is_refused(subject, name, edit, which, words):
    with pytest.raises(UnprovenError, match=words):
        prove(subject, name, edit, which)
