"""A short run of `python -m benchmarks.fuzz`, what it once found, and that it sees faults."""

from collections import Counter

import pytest

import regwise
from benchmarks.fuzz import trials
from benchmarks.fuzz.seeds import ROWS, assembled
from benchmarks.fuzz.targets import TARGETS
from regwise.build.variants import Builder
from regwise.model.errors import PlanError, RegwiseError
from regwise.model.passes import Specialise
from regwise.model.plan import Plan
from regwise.ptx.parser import parse
from regwise.toolchain.ptxas import make_recipe


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("count", [150, pytest.param(5000, marks=pytest.mark.long)])
def test_mutants_are_read_or_refused(name, count, tmp_path):
    counts = Counter()
    for trial in trials.run_trials(TARGETS[name](tmp_path / name), range(count)):
        assert trial.fault is None, f"seed {trial.seed}\n{trial.fault.traceback}"
        counts.update(trial.counted_as)
    assert min(counts["accepted"], counts["refused"]) > count // 20


def test_an_excerpt_may_call_what_it_does_not_declare(tmp_path):
    path = tmp_path / "excerpt.ptx"
    path.write_text("call (%r1), elsewhere, (%r2);")
    assert regwise.explain(path).kernels[0].registers.virtual == 2


def test_embedded_ptx_may_have_a_parameter_of_one_bit(tmp_path):
    path = tmp_path / "rows.cubin"
    cubin = assembled(ROWS, "-lineinfo")
    assert b".param .u32 n" in cubin
    path.write_bytes(cubin.replace(b".param .u32 n", b".param.pred n"))
    assert regwise.explain(path).kernels[0].registers.virtual


def test_a_plan_may_name_inputs_and_no_values():
    builder = Builder(parse(ROWS.read_text()), "rows", make_recipe("sm_90"))
    with pytest.raises(PlanError, match="gives no values"):
        builder.rewritten(Plan(passes=(Specialise(inputs=("%ntid.x",)),)))


def refuse():
    raise RegwiseError("no")


def spin():
    while True:
        pass


def test_an_exception_a_hang_and_a_runaway_allocation_are_faults(monkeypatch):
    class Scripted:
        sequels = ()
        steps = iter([int, refuse, lambda: 1 / 0, spin, lambda: bytes(1 << 30)])

        def mutant(self, _):
            return next(self.steps)

        def read(self, step):
            step()

    monkeypatch.setattr(trials, "_READING_CPU_SECONDS", 0.05)
    outcomes = [trial.counted_as for trial in trials.run_trials(Scripted(), range(5))]
    assert outcomes == [["accepted"], ["refused"], ["faults"], ["faults"], ["faults"]]
