"""Figures and tables at their edges."""

import pytest

from regwise.model.profile import KernelProfile, Profile
from regwise.model.report import Spills
from regwise.render.terminal.profile import print_profile
from regwise.render.terminal.tables import columns
from regwise.render.words.counts import describe_spills_briefly
from regwise.render.words.units import duration, size


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0, "0.00 µs"),
        (8.954e-4, "895 µs"),
        (9.996e-4, "1.00 ms"),
        (0.9996, "1.00 s"),
        (1234, "1234 s"),
    ],
)
def test_a_time_has_three_figures(seconds, words):
    assert duration(seconds) == words


@pytest.mark.parametrize(
    ("count", "words"),
    [(5, "5 B"), (1024, "1.00 KiB"), (5 << 29, "2.50 GiB"), (1 << 40, "1024 GiB")],
)
def test_a_size_has_no_fraction_of_a_byte(count, words):
    assert size(count) == words


@pytest.mark.parametrize(
    ("spills", "words"),
    [
        (Spills(), "unknown"),
        (Spills(store_bytes=0, load_bytes=0), "none"),
        (Spills(store_bytes=0, load_bytes=8), "0 B stored, 8 B loaded"),
        (Spills(store_bytes=0, builtin_store_bytes=4), "only in routines such as division"),
    ],
)
def test_fit_says_no_spills_only_if_there_are_none(spills, words):
    assert describe_spills_briefly(spills) == words


def test_a_line_end_in_a_file_name_makes_no_row():
    table = columns(["registers", "in"], [["8", "a.o\n255  b.o"]], right_aligned=1)
    assert len(table.plain.split("\n")) == 2


def test_a_kernel_that_was_never_launched_is_listed(capsys):
    unknown = dict.fromkeys(("registers", "reason", "outcome"))
    zero = dict.fromkeys(("launches", "seconds", "share", "snapshots"), 0)
    kernel = KernelProfile(name="flux", demangled="flux", shapes=(), **unknown, **zero)
    figures = {"size_bytes": 0, "exit_status": -9, "gpu_seconds": 0}
    print_profile(Profile(recording="r", kernels=(kernel,), notes=(), **figures))
    assert capsys.readouterr().err.splitlines()[-1].split() == ["0.0%", "0", "flux"]
