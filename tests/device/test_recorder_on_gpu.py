"""The recorder inside real programs, and the replay of what it took."""

import json
import stat
import subprocess

import pytest

from regwise.device.replayer import replayer_for
from regwise.hardware.gpus import require_gpu
from regwise.inputs.recorded_code import recorded_kernel
from regwise.inputs.recording import open_recording
from regwise.toolchain.demangle import short_name
from regwise.tuning.bench import Bench
from regwise.tuning.candidate import prepare
from regwise.tuning.verification import UnverifiableError

pytestmark = pytest.mark.gpu

EXACT = [
    "pitched",
    "pooled",
    "host_mapped",
    "host_pinned",
    "host_registered",
    "mapped",
    "globals",
    "stored_pointer",
    "cooperative",
    "large_shared",
    "cache_preference",
    "shapes",
    "in_thread",
    "jitted",
    "linked",
    "from_library",
    "enumerated",
    "without_context",
    "in_green_context",
    "in_child",
    "after_reset",
]
FROM_SM_90 = ["clustered", "tensor_mapped"]


def by_name(recording):
    return {short_name(kernel.name): kernel for kernel in recording.kernels}


def prove(recording, kernel):
    with replayer_for(recording.folder, [kernel]) as replayer:
        return Bench(prepare(recording, kernel), replayer).prove_original(None)


@pytest.fixture(scope="module")
def calls(tmp_path_factory, programs, nvcc, regwise_cli):
    folder = tmp_path_factory.mktemp("calls with a space")
    nvcc(programs / "calls.cu", "-o", folder / "calls")
    run = regwise_cli("record", "--json", "-k", "*", "--", "./calls", "3", cwd=folder)
    profile = {kernel["demangled"]: kernel for kernel in json.loads(run.stdout)["kernels"]}
    return open_recording(folder / "regwise-recording"), profile


@pytest.fixture(scope="module")
def small(tmp_path_factory, programs, nvcc):
    path = tmp_path_factory.mktemp("small") / "small"
    nvcc(programs / "small.cu", "-o", path)
    return path


@pytest.mark.parametrize("stream", ["legacy", "per-thread"])
def test_the_program_keeps_its_output_and_status(tmp_path, programs, nvcc, regwise_cli, stream):
    nvcc(programs / "calls.cu", "--default-stream", stream, "-o", tmp_path / "calls")
    plain = subprocess.run(["./calls", "3"], cwd=tmp_path, capture_output=True, text=True)
    recorded = regwise_cli("record", "-k", "*", "--", "./calls", "3", cwd=tmp_path)
    assert plain.returncode == 3, plain.stderr
    assert (recorded.returncode, recorded.stdout) == (3, plain.stdout), recorded.stderr
    recording = open_recording(tmp_path / "regwise-recording")
    assert recording.problems == ()
    assert [name for name in EXACT if not by_name(recording)[name].samples] == []
    assert stat.S_IMODE(recording.folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("name", [*EXACT, *FROM_SM_90])
def test_replay_gives_what_the_program_computed(calls, name):
    recording, _ = calls
    if name in FROM_SM_90 and int(require_gpu().arch[3:]) < 90:
        pytest.skip("it needs sm_90")
    assert prove(recording, by_name(recording)[name]).endswith("bit for bit")


def test_atomic_sums_match_within_their_own_spread(calls):
    recording, _ = calls
    assert "as atomics vary" in prove(recording, by_name(recording)["atomics"])


@pytest.mark.parametrize(
    ("name", "words"),
    [("idle", "changes no byte"), ("zeros", "only zeros"), ("racing", "from run to run")],
)
def test_a_launch_that_proves_nothing_is_refused(calls, name, words):
    recording, _ = calls
    with pytest.raises(UnverifiableError, match=words):
        prove(recording, by_name(recording)[name])


def test_what_cannot_be_replayed_is_listed_with_the_reason(calls):
    _, profile = calls
    assert "graph" in profile["in_graph"]["reason"]
    assert "captured" in profile["during_capture"]["reason"]
    assert "texture" in profile["textured"]["reason"]


def test_every_launch_and_shape_is_counted(calls):
    kernels = by_name(calls[0])
    counts = {name: kernels[name].launches for name in ("in_graph", "in_thread", "in_child")}
    assert counts == {"in_graph": 3, "in_thread": 200, "in_child": 1}
    assert {use.shape.threads: use.launches for use in kernels["shapes"].uses} == {64: 2, 1024: 1}
    assert kernels["cooperative"].uses[0].shape.cooperative
    assert all(kernel.nanoseconds > 0 for kernel in kernels.values())


def test_a_handle_leads_to_its_own_library(calls):
    (kernel,) = (kernel for kernel in calls[0].kernels if kernel.name == "from_library")
    assert kernel.launches == 2


def test_arguments_are_followed_through_every_launch(calls):
    kernels = by_name(calls[0])
    (threaded,) = kernels["in_thread"].arguments
    assert int(threaded.varied[0], 16) != 0
    pointer = kernels["shapes"].samples[0].snapshot.arguments
    assert {(use.first, use.varied) for use in kernels["shapes"].arguments} == {
        (pointer, ("00" * 8,))
    }


def test_attributes_and_jit_options_are_kept(calls):
    recording, _ = calls
    kernels = by_name(recording)
    assert kernels["large_shared"].samples[0].snapshot.carve_out == 75
    assert kernels["cache_preference"].samples[0].snapshot.cache_preference == 2
    jitted = kernels["jitted"]
    recipe = recorded_kernel(recording.folder, jitted.name, jitted.code, jitted.arch).recipe
    assert set(recipe.options) == {"--maxrregcount=40", "--def-load-cache=cg"}


def test_a_killed_program_leaves_its_snapshots_usable(tmp_path, small, regwise_cli):
    assert regwise_cli("record", "--", small, "kill", cwd=tmp_path).returncode == 128 + 9
    recording = open_recording(tmp_path / "regwise-recording")
    relax = by_name(recording)["relax"]
    assert [sample.snapshot.ordinal for sample in relax.samples] == [1, 2, 6]
    assert "3 launches, bit for bit" in prove(recording, relax)


def test_a_kernel_that_waits_for_the_host_is_let_go(tmp_path, small, regwise_cli):
    run = regwise_cli("record", "--", small, "handshake", cwd=tmp_path)
    assert run.stdout.startswith("answered 5\n")
    assert "may be waiting for the host" in run.stderr


def test_the_size_limit_holds(tmp_path, small, regwise_cli):
    run = regwise_cli("record", "--size-limit", 1000 / 2**30, "--", small, cwd=tmp_path)
    assert run.returncode == 0
    assert "size limit" in run.stderr
    assert list((tmp_path / "regwise-recording/memory").iterdir()) == []


def test_a_binary_without_ptx_gets_the_flag_that_adds_it(tmp_path, programs, nvcc, regwise_cli):
    number = require_gpu().arch[3:]
    target = f"-gencode=arch=compute_{number},code=sm_{number}"
    nvcc(programs / "small.cu", target, "-o", tmp_path / "small", arch=False)
    run = regwise_cli("tune", "--", "./small", cwd=tmp_path)
    assert f"code=[sm_{number},compute_{number}]" in run.stdout
    assert not (tmp_path / "regwise.toml").exists()
