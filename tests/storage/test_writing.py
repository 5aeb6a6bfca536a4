"""A full disk, and two runs at once. A limit on the size of files stands for the disk."""

import contextlib
import os
import resource
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from regwise.comparison import check
from regwise.storage import cache
from regwise.storage.atomic import write_atomically, write_together
from regwise.storage.baselines import read_baseline
from regwise.storage.plans import read_plans, update_plans
from regwise.storage.scratch import PREFIX, scratch_folder
from regwise.toolchain.ptxas import assemble, make_recipe

PTX = ".version 8.0\n.target sm_90\n.address_size 64\n.entry cut_short() { ret; }\n"


@contextlib.contextmanager
def room_for(size_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_no_file_changes_unless_all_fit(tmp_path):
    small, large = tmp_path / "small", tmp_path / "large"
    small.write_text("as it was")
    with pytest.raises(OSError, match="too large") as refusal, room_for(1000):
        write_together({small: b"new", large: bytes(2000)})
    assert refusal.value.filename == str(large)
    assert (list(tmp_path.iterdir()), small.read_text()) == ([small], "as it was")


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(pipe, b"through")
    assert (os.read(reader, 100), stat.S_ISFIFO(pipe.stat().st_mode)) == (b"through", True)
    os.close(reader)


def test_an_entry_that_did_not_fit_is_not_recalled(tmp_path, monkeypatch):
    monkeypatch.setenv("REGWISE_CACHE", str(tmp_path))
    with room_for(1000):
        made = cache.cached("kind", "key", lambda: bytes(2000))
    assert (made, cache.load("kind", "key")) == (bytes(2000), None)


@pytest.mark.parametrize("trap", ["", "trap '' XFSZ"], ids=["killed", "silent"])
def test_a_cubin_that_did_not_fit_is_no_cubin_and_no_fault_of_the_ptx(tmp_path, trap):
    recipe, wrapper = make_recipe("sm_90"), tmp_path / "ptxas"
    wrapper.write_text(f'#!/bin/sh\n{trap}\nulimit -f 2\nexec "{recipe.ptxas}" "$@"\n')
    wrapper.chmod(0o700)
    with pytest.raises(OSError, match=r"No space|too large"):
        assemble(PTX, replace(recipe, ptxas=wrapper))
    wrapper.write_text(f'#!/bin/sh\nexec "{recipe.ptxas}" "$@"\n')
    assert assemble(PTX, replace(recipe, ptxas=wrapper)).cubin == assemble(PTX, recipe).cubin


def test_runs_that_add_plans_at_once_lose_none(tmp_path, samples):
    (tuned,), path = read_plans(samples / "plans-1.toml"), tmp_path / "regwise.toml"
    names = [f"kernel{number}" for number in range(6)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: update_plans(path, [replace(tuned, name=name)]), names))
    assert sorted(plan.name for plan in read_plans(path)) == names


def test_an_update_of_the_baseline_keeps_one_that_ended_meanwhile(tmp_path, monkeypatch):
    def update(arch):
        cubin = tmp_path / f"{arch}.cubin"
        cubin.write_bytes(assemble(PTX.replace("sm_90", arch), make_recipe(arch)).cubin)
        check.check(cubin, arch=arch, baseline=tmp_path / "baseline.json", update_baseline=True)

    def overtake(_):
        monkeypatch.undo()
        update("sm_80")

    monkeypatch.setattr(check, "read_code", overtake)
    update("sm_90")
    kernels = read_baseline(tmp_path / "baseline.json").kernels
    assert {kernel.arch for kernel in kernels} == {"sm_80", "sm_90"}


def test_only_old_scratch_folders_count_as_abandoned(tmp_path):
    for name in (f"{PREFIX}old", f"{PREFIX}in use", "regwise-recording"):
        (tmp_path / name).mkdir()
        if "in use" not in name:
            os.utime(tmp_path / name, (0, 0))
    with scratch_folder(tmp_path) as folder:
        assert folder.stat().st_mode & 0o077 == 0
    assert {path.name for path in tmp_path.iterdir()} == {f"{PREFIX}in use", "regwise-recording"}
