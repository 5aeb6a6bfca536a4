"""What `record` and `tune` do before they need a GPU."""

import dataclasses
import shutil

import pytest
from msgspec.structs import replace

from regwise.build.variants import Key
from regwise.inputs.recording import open_recording
from regwise.storage.plans import read_plans
from regwise.tuning.candidate import NotTunableError, prepare
from regwise.tuning.kernel import Result
from regwise.tuning.record import outcome
from regwise.tuning.tune import update_plan_file

NO_GPU = {"CUDA_VISIBLE_DEVICES": "-1"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["record", "--", "touch", "ran"], "no NVIDIA GPU"),
        (["tune", "--", "touch", "ran"], "no NVIDIA GPU"),
        (["record", "--", "./absent"], "not a program that can be run"),
        (["record", "--size-limit", "-1", "--", "touch", "ran"], "size limit"),
        (["tune"], "regwise-recording does not exist"),
        (["tune", "."], "is not a recording"),
        (["tune", "--budget", "0", "--", "touch", "ran"], "budget"),
        (["tune", "--tolerance", "nan", "--", "touch", "ran"], "tolerance"),
        (["tune", "-o", "absent/plans.toml", "--", "touch", "ran"], "cannot be written"),
    ],
)
def test_bad_input_is_refused_before_the_program_runs(tmp_path, regwise_cli, arguments, words):
    result = regwise_cli(*arguments, cwd=tmp_path, env=NO_GPU)
    assert (result.returncode, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert words in result.stderr


def test_an_unknown_kernel_gets_the_known_ones(tmp_path, samples, regwise_cli):
    result = regwise_cli("tune", samples / "recording-1", "-k", "relac", cwd=tmp_path, env=NO_GPU)
    assert result.returncode == 2
    assert "its kernels are relax" in result.stderr


@pytest.fixture
def recording(samples):
    return open_recording(samples / "recording-1")


def test_obstacles_that_show_without_a_replay(recording):
    (relax,) = recording.kernels
    in_graph = replace(relax.uses[0], shape=replace(relax.uses[0].shape, graph=True))
    cases = {
        "CUDA graphs": replace(relax, uses=(in_graph,)),
        "does not follow": replace(relax, code=None),
        "the disk was full": replace(relax, samples=(), obstacles=("the disk was full",)),
    }
    assert prepare(recording, relax).original.resources.registers == relax.registers
    for words, kernel in cases.items():
        with pytest.raises(NotTunableError, match=words):
            prepare(recording, kernel)


def test_a_failed_replay_is_put_down_to_the_heap_only_if_the_file_uses_it(recording):
    candidate = prepare(recording, recording.kernels[0])
    assert candidate.why_unverifiable("it faulted") == "it faulted"
    ptx = f"{candidate.kernel.ptx}\n.extern .func free(.param .b64 pointer);\n"
    allocating = dataclasses.replace(candidate, kernel=replace(candidate.kernel, ptx=ptx))
    assert "it faulted; its file uses the device heap" in allocating.why_unverifiable("it faulted")


def test_a_later_run_is_compared_only_if_its_launches_are_the_same(recording, samples):
    (relax,) = recording.kernels
    mean = relax.nanoseconds / 12 / 1000
    tuned = read_plans(samples / "plans-1.toml")[0]
    tuned = replace(tuned, name=relax.name, gpu=relax.gpu, launches=12, microseconds=2 * mean)
    assert outcome(relax, [tuned]).speedup == pytest.approx(2)
    assert outcome(relax, [replace(tuned, launches=13)]).speedup is None
    assert outcome(relax, [replace(tuned, gpu="another")]) is None
    untimed = replace(tuned, gpu=None, microseconds=None, best=replace(tuned.best, speedup=None))
    assert outcome(replace(relax, gpu=None), [untimed]) is None


def test_a_plan_must_also_launch_the_shapes_of_a_copy_seen_only_in_a_graph(recording):
    (relax,) = recording.kernels
    wide = replace(relax.uses[0].shape, block=(512, 1, 1), graph=True)
    copy = replace(relax, code=None, samples=(), uses=(replace(relax.uses[0], shape=wide),))
    space = prepare(replace(recording, kernels=(relax, copy)), relax).space()
    assert {plan.max_threads for plan in space.opening()} == {None, 512}


@pytest.mark.parametrize(
    ("change", "stays"), [({}, True), ({"ptx": "edited"}, False), ({"arch": "sm_80"}, True)]
)
def test_no_gain_removes_only_a_plan_that_no_longer_fits(tmp_path, samples, change, stays):
    path = shutil.copy(samples / "plans-1.toml", tmp_path / "regwise.toml")
    (tuned,) = read_plans(path)
    key = Key(**{field: getattr(tuned, field) for field in Key.__struct_fields__} | change)
    update_plan_file(path, tmp_path, [Result(None, unbeaten=key)])
    assert read_plans(path) == ((tuned,) if stays else ())
