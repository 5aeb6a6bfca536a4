"""From the first variant to the verdict, with a table of timings in place of the GPU."""

import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from regwise.build.variants import Builder
from regwise.model.kernel import Kernel
from regwise.model.passes import Coalesce, Park, Restrict, Specialise, is_assumption, name_of
from regwise.model.recording import Code, RecordedKernel, Region, Sample, Shape, ShapeUse, Snapshot
from regwise.model.verdict import Speedup
from regwise.ptx.parser import parse
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.tuning.bench import Measurement
from regwise.tuning.candidate import Candidate
from regwise.tuning.contest import Contest
from regwise.tuning.final import Final

SOURCE = Path(__file__).with_name("contest.cu")
OUT, IN = 1 << 32, 2 << 32


def candidate_for(name, source=SOURCE):
    compiled = compile_to_ptx(source, ["-lineinfo"], "sm_90")
    shape = Shape(grid=(64, 1, 1), block=(1024, 1, 1), shared_bytes=0)
    regions = tuple(
        Region(kind="device", address=at, size=4 << 20, before=("a" * 32,), after=(after * 32,))
        for at, after in ((OUT, "b"), (IN, "a"))
    )
    arguments = (struct.pack("<Q", OUT), struct.pack("<Q", IN), struct.pack("<i", 4096))
    snapshot = Snapshot(
        shape=0,
        ordinal=1,
        arguments=tuple(argument.hex() for argument in arguments),
        regions=regions,
        whole=True,
        stack_limit_bytes=1024,
    )
    code = Code(image="0" * 32)
    recorded = RecordedKernel(
        name=name,
        gpu="a GPU",
        arch="sm_90",
        registers=None,
        code=code,
        uses=(ShapeUse(shape=shape, launches=1, nanoseconds=1000),),
        samples=(Sample(file="snapshot", shape=shape, snapshot=snapshot),),
        obstacles=(),
    )
    kernel = Kernel(
        name=name, demangled=name, arch="sm_90", ptx=compiled.ptx, recipe=compiled.recipe
    )
    builder = Builder(parse(compiled.ptx), name, compiled.recipe)
    return Candidate(Path(), recorded, code, "sm_90", kernel, builder, ())


class TableBench:
    """Each pass multiplies the speed-up by its entry. Confirming may give other figures."""

    is_quick = True

    def __init__(self, raced, confirmed=None, wrong=(), bit_for_bit=True):
        self.raced, self.confirmed, self.wrong = raced, confirmed or raced, wrong
        self.is_bit_for_bit = bit_for_bit

    def original_microseconds(self):
        return 1.0

    def objection(self, variant, thoroughly=False):
        is_wrong = thoroughly and any(type(each) in self.wrong for each in variant.plan.passes)
        return "its results differ" if is_wrong else None

    def score(self, variants, seconds):
        return [self._speedup(variant.plan, self.raced) for variant in variants]

    def confirm(self, variants, seconds):
        values = (self._speedup(variant.plan, self.confirmed) for variant in variants)
        return [
            Measurement(Speedup(value=v, low=v - 0.01, high=v + 0.01, warm=v, cold=v, noise=0), 1)
            for v in values
        ]

    def _speedup(self, plan, table):
        speedup = table.get("capped", 1.0) if plan.max_registers else 1.0
        for each in plan.passes:
            speedup *= table.get(type(each), 0.9)
        return speedup


def played(bench, name="spread", source=SOURCE, seconds=3600):
    candidate = candidate_for(name, source)
    with ThreadPoolExecutor(2) as executor:
        deadline = time.monotonic() + seconds
        contest = Contest(candidate, bench, executor, lambda step: None, deadline)
        contest.run(deadline)

    def final(assume=False):
        result = Final(candidate, contest, bench, assume)
        result.confirm(1)
        return result

    return contest, final


def passes(winner):
    return [name_of(each) for each in winner[0].plan.passes]


@pytest.fixture(scope="module")
def gainful():
    return played(TableBench({"capped": 1.1, Coalesce: 1.5, Restrict: 1.2}))


def test_an_exact_rewrite_joins_the_best_setting_and_leaves_a_plan_for_source(gainful):
    best, in_source = gainful[1]().winners()
    assert (passes(best), best[1].value) == (["coalesce"], pytest.approx(1.65))
    assert (passes(in_source), in_source[1].value) == ([], pytest.approx(1.1))


def test_an_assumption_is_measured_and_named_but_not_applied(gainful):
    final = gainful[1]()
    (promise,) = final.promises()
    assert (promise.title, promise.gain) == ("`__restrict__` on `in`", pytest.approx(1.2))
    assert not any(is_assumption(p) for winner, _ in final.winners() for p in winner.plan.passes)
    rivals = final.rivals()
    assert (rivals.stock, rivals.exact, rivals.assumed) == pytest.approx((1.1, 1.65, 1.98))


def test_assume_applies_it(gainful):
    assert passes(gainful[1](assume=True).winners()[0]) == ["restrict", "coalesce"]


def test_a_rewrite_that_fails_on_another_launch_gives_way():
    _, final = played(TableBench({"capped": 1.1, Coalesce: 1.5}, wrong=[Coalesce]))
    assert list(map(passes, final().winners())) == [[]]


def test_luck_in_the_race_is_not_a_gain():
    _, final = played(TableBench({Coalesce: 1.5, Specialise: 1.3}, confirmed={Coalesce: 1.01}))
    assert (final().winners(), final().promises()) == ([], ())
    assert "under 1.02" in final().why_no_gain()


def test_a_kernel_that_differs_from_itself_gets_settings_only():
    contest, _ = played(TableBench({Coalesce: 2.0}, bit_for_bit=False))
    assert not any(trial.plan.passes for trial in contest.search.trials())
    assert "only settings" in contest.notes[0]


def test_a_budget_too_short_for_the_rewrites_is_told(gainful):
    hurried, _ = played(TableBench({Coalesce: 2.0}), seconds=0)
    assert any("raise --budget" in note for note in hurried.notes)
    assert not any("raise --budget" in note for note in gainful[0].notes)


def test_a_comment_in_the_source_rules_out_faster_plans(tmp_path):
    source = tmp_path / "marked.cu"
    source.write_text(SOURCE.read_text().replace("in[i];", "in[i];  // regwise: park"))
    _, final = played(TableBench({"capped": 1.5, Park: 1.1}), source=source)
    (best,) = final().winners()
    assert "park" in passes(best)
