"""One launch from this process to a plan and back, with host memory in place of a GPU's."""

import ctypes
import dataclasses
import subprocess
from pathlib import Path

import numpy as np
import pytest

import regwise
from regwise.binary.cubin import Cubin
from regwise.device.capture import Buffer, Launch, capture
from regwise.device.digests import digest_of
from regwise.device.protocol import Reply
from regwise.frameworks.call import dimensions
from regwise.frameworks.cuda_launch import pack
from regwise.hardware.gpus import Gpu
from regwise.inputs.framework_build import Compiled, as_built
from regwise.inputs.recording import open_recording
from regwise.model.recording import CHUNK_BYTES, Shape
from regwise.toolchain.tools import find_tool
from regwise.tuning.launch import Options, tune_launch
from regwise.tuning.outputs import read_chunk

GPU = Gpu(name="a GPU", arch="sm_90", ordinal=0, l2_bytes=1)


class StackTimer:
    """A replayer by which every variant is right, and takes longer the more stack it has."""

    def __init__(self, folder, samples, gpu):
        self.gpu, self._times = gpu, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def add(self, program):
        self._times.append(100.0 + Cubin(program.image).resources(program.name).stack_bytes)
        return len(self._times) - 1

    def forget_programs(self):
        self._times.clear()

    def run(self, key, sample, seconds, *, fetch=False):
        return Reply(microseconds=(self._times[key],))

    def time(self, keys, sample, seconds, *, cold):
        return tuple(self._times[key] for key in keys)


@pytest.fixture
def memory():
    return bytearray(CHUNK_BYTES) + bytearray(np.arange(1, 26, dtype="<f4").tobytes())


@pytest.fixture
def launch(ring, memory):
    def write(offset, content):
        memory[offset : offset + len(content)] = content

    def read(offset, size):
        return bytes(memory[offset : offset + size])

    buffer = Buffer(address=1 << 40, size=len(memory), read=read, write=write)
    kernel = as_built("ring", Compiled(ring[2], ring[0]), "NVRTC")
    return Launch(
        kernel=kernel,
        gpu=GPU,
        shape=Shape(grid=(4, 1, 1), block=(128, 1, 1), shared_bytes=0),
        arguments=pack(kernel, [buffer.address, 64, np.float32(0.5)]),
        buffers=lambda: [buffer],
        run=lambda: write(CHUNK_BYTES - 4, b"both ends"),
        replayer=StackTimer,
    )


def test_the_digest_is_the_recorders(tmp_path):
    native = Path(regwise.__file__).parent / "device/native"
    source, program = Path(__file__).with_name("digest.cpp"), tmp_path / "digest"
    subprocess.run([find_tool("c++").path, f"-I{native}", source, "-o", program], check=True)
    noise = np.random.default_rng(0).bytes(4099)
    for content in noise, noise[:64] + bytes(64), b"\1", bytes(24):
        assert digest_of(content) == subprocess.check_output([program], input=content).hex()


def test_a_capture_holds_both_states_and_leaves_the_first(launch, memory, tmp_path):
    before = bytes(memory)
    capture(launch, launch.buffers(), tmp_path)
    assert memory == before
    (sample,) = open_recording(tmp_path).kernels[0].samples
    (region,) = sample.snapshot.regions
    old, new = (
        b"".join(read_chunk(tmp_path, region, *chunk) for chunk in enumerate(digests))
        for digests in (region.before, region.after)
    )
    launch.run()
    assert (old, new) == (before, memory)


def test_a_launch_that_fails_half_way_is_undone_too(launch, memory, tmp_path):
    def fail():
        launch.run()
        raise KeyboardInterrupt

    before = bytes(memory)
    with pytest.raises(KeyboardInterrupt):
        capture(dataclasses.replace(launch, run=fail), launch.buffers(), tmp_path)
    assert memory == before


def test_a_plan_is_found_and_then_recalled_without_a_launch(launch):
    options = Options(budget=3)
    first = tune_launch(launch, options)
    assert (first.verdict.result, first.cached) == ("faster", False)
    needs = Cubin(first.winner.variant.cubin).resources("ring")
    assert needs.stack_bytes == first.verdict.after.stack_bytes < first.verdict.before.stack_bytes
    assert first.winner.can_launch(128, 0)
    assert not first.winner.can_launch(first.verdict.after.largest_block + 1, 0)
    assert "faster" in regwise.Tuned(None, first)._repr_html_()

    def refuse():
        raise LookupError

    idle = dataclasses.replace(launch, buffers=refuse)
    second = tune_launch(idle, options)
    assert (second.cached, second.winner) == (True, first.winner)
    wider = Shape(grid=(4, 1, 1), block=(256, 1, 1), shared_bytes=0)
    with pytest.raises(LookupError):
        tune_launch(dataclasses.replace(idle, shape=wider), options)


def test_too_much_memory_is_refused_before_the_launch(launch):
    with pytest.raises(regwise.RegwiseError, match="raise size_limit"):
        tune_launch(dataclasses.replace(launch, run=None), Options(size_limit=1e-3))


@pytest.mark.parametrize(("value", "is_shared"), [("", False), (" = 1", True)])
def test_a_variable_that_the_host_may_set_stops_tuning(launch, value, is_shared):
    ptx = (
        f".version 8.0\n.target sm_90\n.address_size 64\n.const .u32 scale{value};\n"
        ".entry k(.param .u64 p) { .reg .b32 %r; .reg .b64 %a; ld.param.u64 %a, [p];"
        "ld.const.u32 %r, [scale]; st.u32 [%a], %r; ret; }"
    )
    kernel = as_built("k", Compiled(None, ptx), "the driver")
    shared = dataclasses.replace(launch, kernel=kernel, shares_variables=is_shared)
    outcome = tune_launch(shared, Options())
    assert outcome.winner is None
    assert "variable `scale`" in outcome.verdict.reason


def test_arguments_are_cut_to_their_parameters(launch):
    packed = pack(launch.kernel, [ctypes.c_void_p(5), -2, np.array([1.5], "f4")])
    assert packed == [np.uint64(5).tobytes(), np.int32(-2).tobytes(), np.float32(1.5).tobytes()]
    wrong = {
        "has 3 parameters": [0, 1],
        "argument 1 of ring takes 8 bytes": [np.int32(0), 1, 1.0],
        "which a ndarray does not give": [np.zeros(9), 1, 1.0],
    }
    for words, values in wrong.items():
        with pytest.raises(regwise.RegwiseError, match=words):
            pack(launch.kernel, values)


@pytest.mark.parametrize("value", [None, 0, (), (1, 2, 3, 4), (1.5,), "8"])
def test_a_bad_grid_is_refused(value):
    with pytest.raises(regwise.RegwiseError, match="the grid cannot be"):
        dimensions("grid", value)
