import contextlib
import os
import pickle
import random
import shutil
import struct
import subprocess
import sys
import zipfile
from collections import Counter
from concurrent.futures import Executor, Future

import msgspec
import pytest

import regwise
from benchmarks.scan import usage_by_cuobjdump, usage_by_scan
from regwise import RegwiseError
from regwise.analysis.subject import prepare_subjects
from regwise.binary import files
from regwise.binary.fatbin import MEMBER_LIMIT_BYTES, read_fatbin
from regwise.binary.images import NESTING_LIMIT
from regwise.inputs.kinds import make_request, read_kernels
from regwise.scanning import tasks
from regwise.scanning.scan import scan_on
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool

BOUNDS = {"capped", "bounded"}


def names(scan):
    return {kernel.name for kernel in scan.kernels}


def archive_of(*members):
    entries = (
        b"%-48b%-10d`\n%b" % (name + b"/", len(data), data + b"\n" * (len(data) % 2))
        for name, data in members
    )
    return b"!<arch>\n" + b"".join(entries)


@pytest.mark.parametrize(
    "name",
    [
        *("sm_90.cubin", "plain.fatbin", "lz4.fatbin", "zstandard.fatbin"),
        *("bounds.o", "rdc.o", "linked.so", "libfull.a"),
    ],
)
def test_counts_are_those_of_cuobjdump(built, name):
    listing = run_tool(find_tool("cuobjdump").path, ["-res-usage", built / name]).stdout
    expected = usage_by_cuobjdump(listing, "sm_90", is_linked=name != "rdc.o")
    scan = regwise.scan(built / name)
    assert len(expected) >= 2
    # Where a callee has a frame, the stated stack may leave out recursion, and scan gives none.
    unsure = {(kernel.arch, kernel.name) for kernel in scan.kernels if kernel.stack_bytes is None}
    assert {name for _, name in unsure} <= {"recursive", "spilling_callee"}
    expected = Counter(
        (*usage[:3], None, usage[4]) if usage[:2] in unsure else usage
        for usage in expected.elements()
    )
    assert usage_by_scan(msgspec.to_builtins(scan.kernels)) == expected
    assert scan.problems == ()
    assert {kernel.final for kernel in scan.kernels} == {name != "rdc.o"}


def test_the_fatbins_are_compressed_as_they_are_named(built):
    for name in ("lz4", "zstandard"):
        members = read_fatbin((built / f"{name}.fatbin").read_bytes())
        assert {member.compression for member in members} == {name}


def test_records_are_those_of_explains_overview(built):
    request = make_request(built / "sm_90.cubin", None, None, ())
    outlines = {s.kernel.name: s.outline for s in prepare_subjects(read_kernels(request), 128, 0)}
    scan = regwise.scan(built / "sm_90.cubin", block=128)
    assert names(scan) == outlines.keys()
    for kernel in scan.kernels:
        outline = outlines[kernel.name]
        for field in ("registers", "spills", "stack_bytes", "shared_bytes", "launch", "occupancy"):
            assert getattr(kernel, field) == getattr(outline, field)
        assert (kernel.findings, kernel.variables, kernel.detailed) == (None, None, False)


def test_kernels_say_where_they_are(built):
    def places(name):
        return {
            (os.path.relpath(k.file, built), k.member) for k in regwise.scan(built / name).kernels
        }

    objects = "bounds.o", "an object with a long name.o"
    assert places("libfull.a") == {("libfull.a", name) for name in objects}
    assert places("libthin.a") == {(name, None) for name in objects}
    assert places("pkg.whl") == {
        ("pkg.whl", "pkg/lz4.fatbin"),
        *(("pkg.whl", f"pkg/libfull.a/{name}") for name in objects),
    }


def test_a_folder_gives_each_file_once_and_passes_over_the_rest(built, tmp_path):
    deep = tmp_path / "a" / "b"
    deep.mkdir(parents=True)
    shutil.copy(built / "linked.so", deep / "lib.so.1")
    shutil.copy(built / "bounds.o", os.fsdecode(bytes(tmp_path) + b"/caf\xe9.o"))
    shutil.copy(sys.executable, tmp_path / "python")
    (deep / "lib.so").symlink_to("lib.so.1")
    (deep / "loop").symlink_to(tmp_path)
    (deep / "dangling").symlink_to("nowhere")
    (deep / "empty").touch()
    os.mkfifo(deep / "pipe")
    scan = regwise.scan(tmp_path, deep)
    found = Counter(os.path.relpath(kernel.file, tmp_path) for kernel in scan.kernels)
    assert found == {"a/b/lib.so.1": 2, "caf\N{REPLACEMENT CHARACTER}.o": 2}
    assert scan.problems == ()


def test_ptx_alone_gives_names_without_counts(built):
    scan = regwise.scan(built / "ptx.fatbin")
    assert names(scan) == names(regwise.scan(built / "sm_90.cubin"))
    assert {(k.registers.allocated, k.spills.store_bytes, k.stack_bytes) for k in scan.kernels} == {
        (None, None, None)
    }


def test_a_cubin_of_cuda_12_for_an_older_gpu_has_counts_but_no_occupancy(built, tmp_path):
    data = bytearray((built / "sm_80.cubin").read_bytes())
    data[7:9] = 0x33, 7
    struct.pack_into("<I", data, 20, 124)
    struct.pack_into("<I", data, 48, 0x460546)
    (tmp_path / "old.cubin").write_bytes(data)
    old = {k.name: k for k in regwise.scan(tmp_path, arch="sm_70").kernels}
    for new in regwise.scan(built / "sm_80.cubin").kernels:
        assert (old[new.name].registers, old[new.name].occupancy) == (new.registers, None)
    assert (old["spilling"].spills.store_bytes, old["add"].spills.store_bytes) == (None, 0)


def test_filters_and_orders(built):
    path = built / "zstandard.fatbin"
    every = regwise.scan(path)
    assert every.kernels[0].name.startswith("spilling")
    assert {k.arch for k in regwise.scan(path, arch="sm_80").kernels} == {"sm_80"}
    assert names(regwise.scan(path, kernel="*callee")) == {"spilling_callee", "roomy_callee"}
    spilling = regwise.scan(path, spilling=True)
    assert {"spilling", "spilling_callee"} <= names(spilling)
    assert not {"add", "indexed", "tiled"} & names(spilling)
    assert spilling.found == len(every.kernels)
    heavy = regwise.scan(path, min_registers=32).kernels
    assert list(heavy) == [k for k in every.kernels if k.registers.allocated >= 32]
    keys = {
        "registers": lambda k: -k.registers.allocated,
        "stack": lambda k: -(k.stack_bytes or 0),
        "shared": lambda k: -k.shared_bytes,
        "occupancy": lambda k: k.occupancy.warps,
        "name": lambda k: k.name,
    }
    for order, key in keys.items():
        values = [key(kernel) for kernel in regwise.scan(path, sort=order).kernels]
        assert values == sorted(values)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("missing", {}, "No such file"),
        ("memory.ptx", {}, "use `regwise explain`"),
        (sys.executable, {}, "holds no compiled CUDA kernel"),
        ("lz4.fatbin", {"arch": "sm_120"}, "it has code for sm_80, sm_90"),
        ("lz4.fatbin", {"arch": "90"}, "unknown architecture"),
        ("bounds.o", {"kernel": "other"}, "its kernels are"),
        ("bounds.o", {"sort": "size"}, "cannot sort"),
        ("bounds.o", {"block": 0}, "a block cannot have"),
    ],
)
def test_bad_requests(built, name, options, message):
    with pytest.raises(RegwiseError, match=message):
        regwise.scan(built / name, **options)


def test_tasks_are_small_and_survive_another_process(built, monkeypatch):
    class Elsewhere(Executor):
        sizes = ()

        def submit(self, function, *arguments):
            sent, future = pickle.dumps((function, arguments)), Future()
            self.sizes += (len(sent),)
            function, arguments = pickle.loads(sent)
            with contextlib.chdir("/"):
                future.set_result(pickle.loads(pickle.dumps(function(*arguments))))
            return future

    monkeypatch.chdir(built)
    expected, executor = regwise.scan("."), Elsewhere()
    monkeypatch.setattr(tasks, "_TASK_BYTES", 1)
    assert scan_on(executor, ["."]) == expected
    assert len(executor.sizes) > len(list(built.iterdir()))
    assert max(executor.sizes) < 1000


@pytest.mark.parametrize("name", ["plain.fatbin", "lz4.fatbin", "zstandard.fatbin"])
def test_a_damaged_cubin_costs_only_its_own_kernels(built, tmp_path, name):
    data = bytearray((built / name).read_bytes())
    first, second = read_fatbin(bytes(data))
    data[first.offset + 120 : second.offset] = b"\xff" * (second.offset - first.offset - 120)
    (tmp_path / name).write_bytes(data)
    scan = regwise.scan(tmp_path)
    assert {kernel.arch for kernel in scan.kernels} == {second.arch}
    [problem] = scan.problems
    assert f"the {first.arch} cubin at byte {first.offset}" in problem.message


def test_the_fatbin_after_a_damaged_one_is_found(built, tmp_path):
    data = (built / "lz4.fatbin").read_bytes()
    (tmp_path / "three").write_bytes(data + b"junk" + data[4:] + bytes(24) + data)
    scan = regwise.scan(tmp_path)
    assert len(scan.kernels) == 2 * regwise.scan(built / "lz4.fatbin").found
    assert len(scan.problems) == 1


def test_damaged_members_and_files_are_named_and_the_rest_go_on(built, tmp_path):
    whole = (built / "bounds.o").read_bytes()
    (tmp_path / "lib.a").write_bytes(archive_of((b"cut.o", whole[:999]), (b"whole.o", whole)))
    (tmp_path / "cut.whl").write_bytes((built / "pkg.whl").read_bytes()[:-40])
    (tmp_path / "empty.cubin").touch()
    shutil.copy(built / "libthin.a", tmp_path)
    shutil.copy(built / "bounds.o", tmp_path)
    scan = regwise.scan(tmp_path)
    assert len(scan.kernels) == 2 * len(BOUNDS)
    assert {(os.path.relpath(p.file, tmp_path), p.member) for p in scan.problems} == {
        ("lib.a", "cut.o"),
        ("cut.whl", None),
        ("empty.cubin", None),
        ("an object with a long name.o", None),
    }


def test_limits_on_nesting_and_expansion(built, tmp_path, monkeypatch):
    path, nested = tmp_path / "input", (built / "bounds.o").read_bytes()
    for _ in range(NESTING_LIMIT):
        nested = archive_of((b"inner", nested))
    path.write_bytes(nested)
    assert names(regwise.scan(path)) == BOUNDS
    path.write_bytes(archive_of((b"inner", nested)))
    with pytest.raises(RegwiseError, match="nested past the limit"):
        regwise.scan(path)

    data = bytearray((built / "zstandard.fatbin").read_bytes())
    struct.pack_into("<Q", data, read_fatbin(bytes(data))[0].offset + 56, MEMBER_LIMIT_BYTES + 1)
    path.write_bytes(data)
    assert "past the limit" in regwise.scan(path).problems[0].message

    with zipfile.ZipFile(path, "w") as outer:
        outer.write(built / "pkg.whl", "pkg.whl")
    with pytest.raises(RegwiseError, match="unzip the outer"):
        regwise.scan(path)
    monkeypatch.setattr(files, "WHEEL_LIMIT_BYTES", 1000)
    with pytest.raises(RegwiseError, match="past the limit"):
        regwise.scan(built / "pkg.whl")


def test_a_thin_archive_that_lists_itself_ends(built, tmp_path):
    shutil.copy(built / "bounds.o", tmp_path)
    shutil.copy(built / "bounds.o", tmp_path / "self.a")
    subprocess.run(["ar", "rcT", "thin.a", "self.a", "bounds.o"], cwd=tmp_path, check=True)
    (tmp_path / "thin.a").replace(tmp_path / "self.a")
    assert len(regwise.scan(tmp_path / "self.a").kernels) == len(BOUNDS)


@pytest.mark.parametrize("name", ["sm_90.cubin", "lz4.fatbin", "libfull.a", "libthin.a", "pkg.whl"])
def test_no_damage_raises_anything_else(built, tmp_path, name):
    data, chance, path = (built / name).read_bytes(), random.Random(1), tmp_path / name
    noticed = 0
    for _ in range(60):
        damaged = bytearray(data)
        for _ in range(4):
            span = chance.choice([200, len(data)])
            damaged[chance.choice([1, -1]) * chance.randrange(min(span, len(data)))] ^= 0xFF
        path.write_bytes(damaged)
        try:
            noticed += bool(regwise.scan(path).problems)
        except RegwiseError:
            noticed += 1
    assert noticed
