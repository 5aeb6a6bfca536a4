"""What is outlined, and what ptxas then makes of the kernel."""

from pathlib import Path

import pytest

from benchmarks.random_kernels.block import run_block
from benchmarks.random_kernels.generator import generate
from regwise.binary.cubin import Cubin
from regwise.build.passes import checked_pass
from regwise.build.variants import Builder
from regwise.model.errors import PlanError
from regwise.model.passes import Outline
from regwise.model.plan import Plan
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.rewrite.subject import Subject
from regwise.search.estimate import estimate
from regwise.search.proposals.outline import outlines
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import make_recipe

SOURCE = Path(__file__).parent / "kernels/regions.cu"


@pytest.fixture(scope="module")
def builder_of():
    compiled = compile_to_ptx(SOURCE, ["-lineinfo"], "sm_90")
    return lambda name: Builder(parse(compiled.ptx), name, compiled.recipe)


def test_ptxas_keeps_the_call_and_spills_less_under_a_cap(builder_of):
    builder = builder_of("twice")
    whole, parted = (
        builder.build(Plan(max_registers=64, passes=passes)) for passes in ((), (Outline(parts=2),))
    )
    (routine,) = Cubin(parted.cubin).routines("twice")
    assert "twice$outlined1" in routine.private_callees
    assert estimate(parted).local_words < estimate(whole).local_words / 4


def test_the_branch_that_sets_the_peak_is_outlined(builder_of):
    done = builder_of("seldom").rewritten(Plan(passes=(Outline(),)))
    (move,) = done.moves
    assert "window" in SOURCE.read_text().splitlines()[move.source[1] - 1]
    for function, count in (("seldom", 12), ("seldom$outlined1", 64)):
        assert sum(i.opcode == "fma" for i in done.module.function(function).instructions) == count


def test_the_loop_keeps_its_pragma_to_itself(builder_of):
    module = builder_of("seldom").rewritten(Plan(passes=(Outline(),))).module
    callee, _, kernel = print_module(module).partition(".entry")
    assert ("nounroll" in callee, "nounroll" in kernel) == (False, True)


@pytest.mark.parametrize(("parts", "words"), [(2, "no stretch"), (None, "no branch")])
def test_it_says_when_there_is_nothing_to_outline(builder_of, parts, words):
    with pytest.raises(PlanError, match=words):
        builder_of("little").rewritten(Plan(passes=(Outline(parts=parts),)))


def test_nothing_is_offered_for_code_that_is_yet_to_be_linked(builder_of):
    builder = builder_of("twice")
    assert outlines(builder)
    assert not outlines(Builder(builder.module, "twice", make_recipe("sm_90", ["-c"])))


def test_random_kernels_give_the_same_results():
    made = 0
    for seed in range(6):
        kernel = generate(seed, without={"products", "shuffles"}, length=200)
        subject = Subject(parse(print_module(kernel.module)), kernel.name)
        for settings in (Outline(), Outline(parts=2)):
            try:
                module = checked_pass(subject, settings).module
            except PlanError as refusal:
                assert type(refusal) is PlanError, refusal  # noqa: PT017
                continue
            made += 1
            assert run_block(kernel, module) == run_block(kernel, subject.module)
    assert made >= 3
