"""The parts of the recorder and the worker that need no GPU."""

import ctypes
import shutil
import struct

from regwise.binary.cubin import Cubin
from regwise.device.addresses import merged
from regwise.device.loaded import relocated
from regwise.device.native_code import probes_cubin, recorder_library
from regwise.device.recording_folder import keep_only
from regwise.inputs.recording import open_recording
from regwise.model.recording import ZEROS, Region


def test_the_recorder_compiles_loads_and_is_harmless_outside_a_recording(tmp_path):
    (tmp_path / "recorder.so").write_bytes(recorder_library())
    assert ctypes.CDLL(tmp_path / "recorder.so").InitializeInjection() == 1


def test_the_probes_assemble_for_the_oldest_architecture():
    kernels = set(Cubin(probes_cubin("sm_75")).kernels)
    assert kernels == {"regwise_digest", "regwise_copy", "regwise_wait"}


def test_spans_are_aligned_and_joined():
    assert merged([(70, 71), (1, 9), (15, 17), (2, 3), (32, 40)], 8) == [
        (0, 24),
        (32, 40),
        (64, 72),
    ]


def test_only_pointers_into_a_moved_variable_are_rewritten():
    variable = Region(kind="global", address=1000, size=16, before=(ZEROS,), after=(ZEROS,))
    argument = struct.pack("<4QH", 999, 1000, 1015, 1016, 1000)
    expected = struct.pack("<4QH", 999, 2**47, 2**47 + 15, 1016, 1000)
    assert relocated(argument, [(variable, 2**47)]) == expected


def test_pruning_keeps_just_the_memory_of_what_is_kept(tmp_path, samples):
    folder = shutil.copytree(samples / "recording-1", tmp_path / "recording")
    last = open_recording(folder).kernels[0].samples[-1]
    keep_only(open_recording(folder), [last])
    assert open_recording(folder).kernels[0].samples == (last,)
    needed = {digest for region in last.snapshot.regions for digest in region.before + region.after}
    assert {path.name for path in (folder / "memory").iterdir()} == needed - {ZEROS}
