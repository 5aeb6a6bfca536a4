from typing import get_args

import pytest
from msgspec.structs import replace

from regwise.model.errors import RegwiseError
from regwise.model.passes import Pass
from regwise.model.plan import FORMAT, Plan
from regwise.storage.plans import read_plans, update_plans


@pytest.fixture
def sample(samples):
    return (samples / "plans-1.toml").read_text()


def test_format_1_opens_whole_and_is_written_as_it_was(tmp_path, samples, sample):
    (tuned,) = read_plans(samples / "plans-1.toml")
    assert tuned.best.settings == Plan(
        max_threads=256, min_blocks=2, shared_spilling=True, usage_level=8, carve_out=50
    )
    assert (tuned.in_source.settings, tuned.in_source.speedup) == (Plan(max_registers=168), 1.125)
    update_plans(tmp_path / "new.toml", [tuned])
    upgraded = sample.replace("format = 1", f"format = {FORMAT}")
    written = (tmp_path / "new.toml").read_text()
    assert written.partition("\n")[2].split() == upgraded.partition("\n")[2].split()


def test_format_2_has_every_pass_and_a_plan_that_was_not_timed(tmp_path, samples):
    timed, fitted = read_plans(samples / "plans-2.toml")
    assert {type(settings) for settings in timed.best.settings.passes} == set(get_args(Pass))
    assert (timed.best.speedup, fitted.best.speedup, fitted.gpu) == (1.25, None, None)
    update_plans(tmp_path / "new.toml", [timed, fitted])
    update_plans(tmp_path / "new.toml", [fitted])
    written = (tmp_path / "new.toml").read_text()
    assert written.split() == (samples / "plans-2.toml").read_text().split()


def test_an_update_keeps_other_plans_and_comments(tmp_path, samples, sample):
    path = tmp_path / "regwise.toml"
    path.write_bytes(b"\xef\xbb\xbf# mine\r\n" + sample.replace("\n", "\r\n").encode())
    (old,) = read_plans(path)
    other_gpu, newer = replace(old, arch="sm_80"), replace(old, launches=7)
    update_plans(path, [other_gpu])
    update_plans(path, [newer])
    assert read_plans(path) == (other_gpu, newer)
    update_plans(path, [], obsolete=[other_gpu, newer])
    assert read_plans(path) == ()
    assert path.read_text().startswith("# mine\n")


@pytest.mark.parametrize("count", [0, 1])
def test_an_update_of_plans_written_inline_keeps_them(tmp_path, samples, count):
    best = 'best = {registers = 8, stack_bytes = 0, code = "0", settings = {}}'
    inline = f'{{name = "a", ptx = "0", arch = "sm_90", ptxas = "13", options = [], {best}}}'
    path, new = tmp_path / "regwise.toml", read_plans(samples / "plans-2.toml")
    path.write_text(f"kernel = [{inline * count}]\nformat = 2\n")
    old = read_plans(path)
    update_plans(path, new)
    assert read_plans(path) == (*old, *new)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format = 1", "format = 99", "upgrade regwise"),
        ("format = 1", "", "format"),
        ("max_registers = 168", "max_registers = 999", "max_registers"),
        ("max_registers", "max_regsiters", "max_regsiters"),
        ("[kernel.best]", "[kernel.best", "line 15"),
        ('"sm_90"', '"../sm_90"', "arch"),
        ('name = "', 'name = "\\u0000', "name"),
        pytest.param("= 20", "= " + "9" * 5000, "digits", id="long number"),
        pytest.param("= 20", "= " + "[" * 5000, "nested too deeply", id="nested"),
        pytest.param("gpu", "a." * 5000 + "a", "more parts than the limit", id="long key"),
        (
            "carve_out = 50",
            'passes = [{pass = "specialise", inputs = ["%ntid.x"], cases = [[1, 2]]}]',
            "one value for each input",
        ),
    ],
)
def test_a_bad_file_is_named_and_left_as_it_is(tmp_path, sample, old, new, words):
    path = tmp_path / "regwise.toml"
    path.write_text(sample.replace(old, new))
    with pytest.raises(RegwiseError, match=words):
        update_plans(path, [])
    assert path.read_text() == sample.replace(old, new)
