"""What `record` does to its folder. The sample's files stand for what the recorder writes."""

import os
import shutil

import pytest
from msgspec.structs import replace

from regwise.device.recording_folder import drafting, publish, reading
from regwise.inputs.recording import open_recording, read_manifest
from regwise.model.errors import RegwiseError
from regwise.storage.scratch import PREFIX


@pytest.fixture
def earlier(tmp_path, samples):
    return shutil.copytree(samples / "recording-1", tmp_path / "recording")


@pytest.fixture
def record(samples):
    sample = samples / "recording-1"

    def run(folder, status=0, parts=("code", "memory", "processes")):
        with drafting(folder) as draft:
            for part in parts:
                shutil.copytree(sample / part, draft / part, dirs_exist_ok=True)
            return publish(
                draft, folder, replace(read_manifest(sample), id="new", exit_status=status)
            )

    return run


def test_a_complete_run_replaces_the_recording_and_its_leftovers_alone(earlier, record):
    (earlier / "notes.txt").write_text("mine")
    (earlier / f"{PREFIX}left").mkdir()
    assert record(earlier) == earlier
    recording = open_recording(earlier)
    assert (recording.manifest.id, recording.kernels[0].launches) == ("new", 12)
    assert {"notes.txt", f"{PREFIX}left"} & set(os.listdir(earlier)) == {"notes.txt"}  # noqa: PTH208


@pytest.mark.parametrize("failure", [{"status": -2}, {"status": 1}, {"parts": ()}])
def test_an_incomplete_run_goes_beside_a_complete_one(earlier, record, failure):
    before = open_recording(earlier)
    for _ in range(2):
        place = record(earlier, **failure)
    assert place.resolve() == earlier.with_name("recording-incomplete")
    assert (open_recording(earlier), read_manifest(place).id) == (before, "new")
    assert record(place, **failure) == place


def test_it_is_its_owners_alone_whatever_the_umask(tmp_path, record):
    umask = os.umask(0)
    try:
        folder = record(tmp_path / "new", parts=())
    finally:
        os.umask(umask)
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*"))} == {0}


@pytest.mark.parametrize(
    ("first", "second"), [(drafting, drafting), (reading, drafting), (drafting, reading)]
)
def test_a_second_run_is_refused_while_the_first_needs_it(earlier, first, second):
    with first(earlier), pytest.raises(RegwiseError, match="another run"), second(earlier):
        pass
    with reading(earlier), reading(earlier):
        pass


def test_other_files_are_not_recorded_over(tmp_path, record):
    (tmp_path / "code").mkdir()
    with pytest.raises(RegwiseError, match="other files"):
        record(tmp_path)


def test_links_in_the_earlier_recording_are_not_followed(tmp_path, record):
    folder, outside = tmp_path / "theirs", tmp_path / "outside"
    for each in (folder, outside):
        each.mkdir()
    (outside / "marker").write_text("untouched")
    for name in ("recording.json", "used"):
        (folder / name).symlink_to(outside / "marker")
    (folder / "memory").symlink_to(outside)
    assert open_recording(record(folder)).kernels
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [
        ("marker", "untouched")
    ]
