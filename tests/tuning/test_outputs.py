import numpy as np
import pytest

from regwise.model.recording import Region, Snapshot
from regwise.ptx.parser import parse
from regwise.tuning.outputs import atomic_float_types, relative_error, why_uninformative


def judge(folder, before, after):
    (folder / "memory").mkdir()
    names = ["1" * 32, "1" * 32 if before.tobytes() == after.tobytes() else "2" * 32]
    for name, values in zip(names, (before, after), strict=True):
        (folder / "memory" / name).write_bytes(values.tobytes())
    region = Region(kind="device", address=0, size=before.nbytes, before=names[:1], after=names[1:])
    facts = {"shape": 0, "ordinal": 1, "arguments": (), "whole": True, "stack_limit_bytes": 0}
    return why_uninformative(folder, Snapshot(regions=(region,), **facts))


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ([1.1, 2.2, 3.3], "changes no byte"),
        ([1.1, 0, -0.0], "writes only zeros or NaNs"),
        ([np.nan, 2.2, 0], "writes only zeros or NaNs"),
        ([np.nan, 2.5, 0], None),
    ],
)
def test_which_launches_could_verify_a_variant(tmp_path, kind, after, expected):
    assert judge(tmp_path, np.array([1.1, 2.2, 3.3], kind), np.array(after, kind)) == expected


def test_bytes_past_the_last_whole_word_count(tmp_path):
    assert judge(tmp_path, np.array([1, 2, 3, 4, 5], "u1"), np.array([1, 2, 3, 4, 6], "u1")) is None


def error(expected, found, kind="<f8"):
    return relative_error(*(np.array(x, kind).tobytes() for x in (expected, found)), kind)


def test_a_large_value_does_not_hide_an_error_in_a_typical_one():
    assert error([1e12, 1, 1, 1], [1e12, 1, 1.5, 1]) == pytest.approx(1 / 3)


def test_a_sum_that_cancels_is_judged_by_the_size_of_the_others():
    assert error([5, 5, 5, 1e-15], [5, 5, 5, -1e-15]) == pytest.approx(4e-16)


def test_nans_and_integers_must_be_equal():
    assert error([np.nan, 1], [np.nan, 1]) == 0
    assert error([1, 1], [np.nan, 1]) == np.inf
    counts = [np.array([1000, n], "<i4").tobytes() for n in (1_000_000, 1_000_001)]
    assert relative_error(*counts, "<f4") == np.inf


@pytest.mark.parametrize(
    ("instructions", "expected"),
    [
        ("atom.global.add.u32 %r1, [%rd1], 1;", []),
        ("red.global.add.f64 [%rd1], %fd1; atom.add.f32 %f1, [%rd1], %f1;", ["<f4", "<f8"]),
        ("atom.global.cas.b64 %rd2, [%rd1], %rd3, %rd4;", ["<f8"]),
    ],
)
def test_the_types_of_atomic_sums(instructions, expected):
    assert atomic_float_types(parse(instructions)) == expected
