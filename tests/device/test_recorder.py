"""The recorder's bookkeeping, under a scripted driver. test_recorder_on_gpu.py has the real one."""

import subprocess
import sys
from pathlib import Path

import pytest

from regwise.inputs.recorded_code import read_image
from regwise.inputs.recording import open_recording
from regwise.toolchain.tools import find_cupti, find_tool

PLAY = "import ctypes as c, sys; c.CDLL('libcuda.so.1', c.RTLD_GLOBAL).play(sys.argv[1].encode())"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    includes = [f"-I{directory}" for directory in find_cupti().include_directories]
    source = Path(__file__).with_name("scripted_driver.cpp")
    flags = ["-std=c++17", "-shared", "-fPIC", "-pthread", "-ldl", "-o", folder / "libcuda.so.1"]
    subprocess.run([find_tool("c++").path, *includes, source, *flags], check=True)
    return folder


@pytest.fixture
def play(driver, tmp_path, regwise_cli):
    def run(program):
        command = [sys.executable, "-S", "-c", PLAY, program]
        ran = regwise_cli("record", "--", *command, cwd=tmp_path, env={"LD_LIBRARY_PATH": driver})
        assert ran.returncode == 0, ran.stderr
        recording = open_recording(tmp_path / "regwise-recording")
        assert recording.problems == ()
        return ran.stdout, recording

    return run


def test_shapes_and_arguments_outlive_an_abrupt_end(play):
    (kernel,) = play("shapes")[1].kernels
    uses = [(u.shape.blocks, u.shape.threads, u.launches, u.nanoseconds) for u in kernel.uses]
    assert uses == [(4, 64, 3, 0x323), (5, 64, 1, 7), (1, 1024, 0, 0)]
    assert (kernel.arguments[0].first, kernel.arguments[0].varied) == (("01010000",), ("20000000",))


def test_a_child_forked_during_a_snapshot_does_not_wait_for_it(play):
    assert play("fork")[0] == "child 0\n"


def test_threads_end_one_at_a_time_with_their_work_done(play):
    assert play("threads")[0] == "0 overlaps, 0 unfinished\n"


def test_spare_room_in_a_list_of_kernels_is_not_read(play):
    _, recording = play("enumerate")
    code = {k.name: read_image(recording.folder, k.code.image) for k in recording.kernels}
    assert code == {"first": b"first code", "second": b"second code"}


def test_a_launch_is_followed_into_the_context_of_its_stream(play):
    assert play("context")[0] == "snapshot in another\nback in context\n"
