"""The search over real builds, with the timings that a scorer hands it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from regwise.build.variants import Builder
from regwise.model.plan import Plan
from regwise.model.recording import Shape
from regwise.ptx.parser import parse
from regwise.search.loop import Search
from regwise.search.space import Space
from regwise.toolchain.demangle import short_name
from regwise.toolchain.nvcc import compile_to_ptx


def shape(threads, shared_bytes=0, **more):
    return Shape(grid=(1000, 1, 1), block=(threads, 1, 1), shared_bytes=shared_bytes, **more)


@pytest.fixture(scope="module")
def builders(programs):
    compiled = compile_to_ptx(
        programs / "project/main.cu", ["-Iinclude"], "sm_90", cwd=programs / "project"
    )
    module = parse(compiled.ptx)
    return {short_name(k.name): Builder(module, k.name, compiled.recipe) for k in module.kernels}


def space_of(builder, *shapes):
    return Space(builder, "sm_90", builder.build(Plan()).resources, shapes)


class Table:
    def __init__(self, speedup, objection=lambda variant: None):
        self.speedup, self.objection, self.timed = speedup, objection, set()

    def score(self, variants, seconds):
        self.timed.update(variants)
        return [self.speedup(variant) for variant in variants]


def search(builder, scorer, *shapes):
    with ThreadPoolExecutor(2) as executor:
        original, space = builder.build(Plan()), space_of(builder, *shapes or [shape(256)])
        result = Search(builder, space, scorer, executor, original, lambda step: None)
        result.run(seconds=3600)
    return result


def near(target):
    return lambda variant: 1.5 - abs(variant.resources.registers - target) / 100


def test_the_simplest_plan_for_the_fastest_code_wins_and_no_code_is_timed_twice(builders):
    scorer = Table(near(64))
    assert [v.plan for v in search(builders["plain"], scorer).finalists()] == [
        Plan(max_registers=64)
    ]
    assert len({(v.code, v.plan.carve_out) for v in scorer.timed}) == len(scorer.timed)


def test_refining_reaches_a_count_between_the_steps(builders):
    assert search(builders["plain"], Table(near(57))).finalists()[0].resources.registers == 56


def test_a_variant_with_wrong_results_is_never_timed(builders):
    scorer = Table(near(64), lambda v: "wrong" if v.resources.registers == 64 else None)
    result = search(builders["plain"], scorer)
    assert 64 not in {variant.resources.registers for variant in scorer.timed}
    assert "wrong" in {trial.rejected for trial in result.trials()}


def test_a_variant_that_fails_while_timed_drops_out(builders):
    scorer = Table(lambda v: "it failed" if v.resources.registers == 64 else near(64)(v))
    assert search(builders["plain"], scorer).finalists()[0].resources.registers != 64


def test_a_carve_out_must_earn_its_place_and_leaves_a_plan_for_source(builders):
    def with_bonus(bonus):
        scorer = Table(lambda v: near(64)(v) * (bonus if v.plan.carve_out == 50 else 1))
        return [variant.plan for variant in search(builders["plain"], scorer).finalists()]

    assert with_bonus(1.01) == [Plan(max_registers=64)]
    assert with_bonus(1.10) == [Plan(max_registers=64, carve_out=50), Plan(max_registers=64)]


def test_a_usage_level_never_wins_in_a_file_of_several_kernels(builders):
    scorer = Table(lambda v: 2.0 if v.plan.usage_level is not None else near(64)(v))
    assert [v.plan for v in search(builders["plain"], scorer).finalists()] == [
        Plan(max_registers=64)
    ]


def test_the_opening_goes_both_ways(builders):
    stock = builders["plain"].build(Plan()).resources.registers
    caps = [p.max_registers for p in space_of(builders["plain"], shape(256)).opening()]
    assert min(filter(None, caps)) < stock < max(filter(None, caps))


def test_a_plan_must_launch_the_rarest_shape_too(builders):
    builder = builders["plain"]
    space = space_of(builder, shape(64), shape(512))
    assert {plan.max_threads for plan in space.opening()} == {None, 512}
    assert "512 threads" in space.objection(builder.build(Plan(max_threads=256)))


def test_dynamic_shared_memory_rules_out_shared_spilling(builders):
    def spills(*shapes):
        return any(plan.shared_spilling for plan in space_of(builders["plain"], *shapes).opening())

    assert (spills(shape(256)), spills(shape(256), shape(256, 100))) == (True, False)


def test_a_cooperative_launch_keeps_its_resident_blocks(builders):
    builder = builders["plain"]
    tight, loose = builder.build(Plan(max_registers=64)), builder.build(Plan())
    for together in ({"cooperative": True}, {"cluster": (2, 1, 1)}):
        space = Space(builder, "sm_90", tight.resources, [shape(256, **together)])
        assert "fewer resident blocks" in space.objection(loose)
    assert Space(builder, "sm_90", tight.resources, [shape(256)]).objection(loose) is None
