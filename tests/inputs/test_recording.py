"""The sample is a recording of programs/small.cu on an H100."""

import os
import shutil
import struct

import numpy as np
import pytest

from regwise.inputs.recorded_code import recorded_kernel
from regwise.inputs.recording import open_recording
from regwise.model.errors import RegwiseError
from regwise.model.recording import Code
from regwise.toolchain.tools import find_tool


@pytest.fixture
def folder(tmp_path, samples):
    return shutil.copytree(samples / "recording-1", tmp_path / "recording")


def test_format_1_opens_whole(folder):
    recording = open_recording(folder)
    (relax,) = recording.kernels
    assert (recording.manifest.command, recording.manifest.exit_status) == (("./small",), 0)
    assert (relax.name, relax.arch, relax.launches) == ("_Z5relaxPfPi", "sm_90", 12)
    assert [sample.snapshot.ordinal for sample in relax.samples] == [1, 2, 11]
    for sample in relax.samples:
        (pointer,) = struct.unpack("<Q", bytes.fromhex(sample.snapshot.arguments[0]))
        (region,) = (region for region in sample.snapshot.regions if region.address == pointer)
        computed = np.fromfile(folder / "memory" / region.after[0], np.float32)
        assert computed == pytest.approx(np.arange(1024) * (1 - 0.5**sample.snapshot.ordinal))
    assert ".entry _Z5relaxPfPi" in recorded_kernel(folder, relax.name, relax.code, relax.arch).ptx


def test_the_last_word_on_a_shapes_arguments_holds(folder):
    assert open_recording(folder).kernels[0].arguments == ()
    (journal,) = folder.glob("processes/*/journal.jsonl")
    entry = '{"type":"time","shape":0,"launches":1,"nanoseconds":1,"arguments":["07"],"varied":'
    with journal.open("a") as file:
        file.write(f'{entry}["00"]}}\n{entry}["03"]}}\n')
    (use,) = open_recording(folder).kernels[0].arguments
    assert (use.shape.threads, use.first, use.varied) == (128, ("07",), ("03",))


def test_a_kill_at_any_byte_of_the_last_line_loses_only_that_line(folder):
    (journal,) = folder.glob("processes/*/journal.jsonl")
    content = journal.read_bytes()
    for end in range(content.rindex(b"\n", 0, -1) + 1, len(content)):
        journal.write_bytes(content[:end])
        (relax,) = open_recording(folder).kernels
        assert (len(relax.samples), relax.launches) == (3, 11)


def test_processes_add_up(folder):
    shutil.copytree(next(folder.glob("processes/*")), folder / "processes/second")
    (relax,) = open_recording(folder).kernels
    assert (relax.launches, len(relax.samples), len(relax.uses)) == (24, 6, 1)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("recording.json", b'"format":1', b'"format":2', "upgrade regwise"),
        ("recording.json", b"}", b"", "is damaged"),
        ("processes/*/journal.jsonl", b'"kernel":0', b'"kernel":7', "is damaged"),
        ("processes/*/journal.jsonl", b'"image":"', b'"image":"../', "is damaged"),
        ("processes/*/journal.jsonl", b"sm_90", b"sm_/..", "is damaged"),
        ("processes/*/journal.jsonl", b"[8,", b"[" + b"9" * 400 + b",", "is damaged"),
        pytest.param("recording.json", b"{", b'{"a":' + b"[" * 10**6, "is damaged", id="nested"),
        ("processes/*/snapshot-4.json", b'"size":4096', b'"size":9000000', "do not add up"),
        ("processes/*/snapshot-4.json", b'"kind":"', b'"kind":"\xff', "is damaged"),
    ],
)
def test_damage_gets_a_message(folder, file, old, new, words):
    (path,) = folder.glob(file)
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(RegwiseError, match=words):
        open_recording(folder)


@pytest.mark.parametrize("part", ["recording.json", "processes", "code/*", "memory/*"])
def test_a_link_is_not_followed(folder, tmp_path, part):
    path = next(folder.glob(part))
    path.symlink_to(path.rename(tmp_path / "elsewhere"))
    with pytest.raises(RegwiseError, match="is a link"):
        open_recording(folder)


@pytest.mark.parametrize("part", ["recording.json", "processes/*/*.jsonl", "code/*", "memory/*"])
def test_a_file_past_its_limit_is_not_read(folder, part):
    os.truncate(next(folder.glob(part)), 5 << 30)
    with pytest.raises(RegwiseError, match="larger than the limit"):
        open_recording(folder)


def test_a_snapshot_may_not_claim_more_memory_than_the_limit(folder, monkeypatch):
    monkeypatch.setattr("regwise.model.recording.SNAPSHOT_LIMIT_BYTES", 4096)
    with pytest.raises(RegwiseError, match="its memory is past the limit"):
        open_recording(folder)


@pytest.fixture
def kernel_from(tmp_path, programs, nvcc):
    def build(*flags, gpu="sm_90", jit_options=()):
        (tmp_path / "code").mkdir()
        nvcc(*flags, programs / "small.cu", "-o", tmp_path / "code/image", arch=False)
        code = Code(image="image", jit_options=jit_options)
        return recorded_kernel(tmp_path, "_Z5relaxPfPi", code, gpu)

    return build


def test_the_cubin_that_the_gpu_runs_sets_the_recipe(kernel_from):
    targets = [f"-gencode=arch=compute_{n},code=[sm_{n},compute_{n}]" for n in (80, 90)]
    kernel = kernel_from("-fatbin", *targets, "-maxrregcount=40", gpu="sm_86")
    assert (kernel.recipe.arch, kernel.recipe.options) == ("sm_80", ("--maxrregcount=40",))
    assert (".target sm_80" in kernel.ptx, kernel.notes) == (True, ())
    assert kernel.recipe.ptxas == find_tool("ptxas").path


def test_ptx_that_the_driver_compiles_keeps_its_jit_options(kernel_from):
    kernel = kernel_from("-fatbin", "-arch=sm_75", jit_options=((0, 48), (11, 0), (14, 1)))
    assert (kernel.cubin, kernel.recipe.arch) == (None, "sm_90")
    assert set(kernel.recipe.options) == {"--maxrregcount=48", "--def-load-cache=cg"}
    assert "-arch=sm_90" in kernel.notes[0]


def test_a_binary_without_ptx_gets_the_flag(kernel_from):
    kernel = kernel_from("-fatbin", "-gencode=arch=compute_90,code=sm_90")
    assert kernel.ptx is None
    assert "-gencode arch=compute_90,code=[sm_90,compute_90]" in kernel.notes[0]


def test_linked_relocatable_code_is_not_sent_for_more_ptx(kernel_from):
    kernel = kernel_from("-arch=sm_90", "-rdc=true", "-dlink", "-fatbin")
    assert kernel.ptx is None
    assert "relocatable" in kernel.notes[0]
