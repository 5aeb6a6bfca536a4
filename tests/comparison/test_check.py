import shutil
from pathlib import Path

import pytest
import typer

import regwise
from regwise.cli.check import check as check_command
from regwise.storage.baselines import read_baseline, write_baseline
from regwise.toolchain.ptxas import assemble, make_recipe

KERNELS = Path(__file__).parent / "kernels"
BUDGETS, BASELINE = Path("regwise-budgets.toml"), Path("regwise-baseline.json")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(KERNELS / "crowded.ptx", "k.ptx")


@pytest.mark.parametrize(
    ("budgets", "message"),
    [
        ('[[budget]]\nkernel = "crowd"\nspills = 0', "matches `crowd`.*`kernel = .{2}crowd"),
        ('[[budget]]\nkernel = "*"\narch = "sm_80"\nspills = 0', "for sm_80.*built for sm_90"),
        ('[[budget]]\nkernel = "*"\nregsiters = 9', "`regsiters`.*did you mean `registers`"),
        ('[[budget]]\nkernel = "*"\nblock = 128', "`block`.*did you mean `blocks`.*threads"),
        ('[[budgets]]\nkernel = "*"\nspills = 0', "`budgets`.*did you mean `budget`"),
        ('[[budget]]\nkernel = "*"\nspills = -1', "budget 1 .* is not valid.*spills"),
        ('[[budget]]\nkernel = "*"\nspills = false', "budget 1 .* is not valid.*spills"),
        ("[[budget]]\nspills = 0", "is not valid.*kernel"),
        ('[[budget]]\nkernel = "*"', "sets nothing"),
        ('[[budget]]\nkernel = "*"\nthreads = 128', "no budget sets a limit"),
        ("", "has no budgets"),
        ("[[budget]", "not valid TOML"),
    ],
)
def test_budgets_that_could_not_fail_are_errors(budgets, message):
    BUDGETS.write_text(budgets)
    with pytest.raises(regwise.RegwiseError, match=f"(?s){message}"):
        regwise.check("k.ptx")


def test_flags_follow_the_paths_and_a_failure_is_status_1(capsys):
    BUDGETS.write_bytes(b'\xef\xbb\xbf# caf\xe9\r\n[[budget]]\r\nkernel = "cr*"\r\nspills = 0\r\n')
    assert regwise.check("k.ptx").passed
    with pytest.raises(typer.Exit) as exit:
        check_command(["k.ptx", "-maxrregcount=32"])
    assert (exit.value.exit_code, capsys.readouterr().out.split()[:2]) == (1, ["fail:", "crowded"])
    with pytest.raises(regwise.RegwiseError, match="only one format"):
        check_command(["k.ptx"], github=True, sarif="-")


def test_there_must_be_something_to_check_against(samples):
    with pytest.raises(regwise.RegwiseError, match="neither"):
        regwise.check("k.ptx")
    with pytest.raises(regwise.RegwiseError, match="has none of the kernels"):
        regwise.check("k.ptx", baseline=samples / "baseline-1.json")


def test_a_damaged_part_of_a_build_is_not_passed_over(tmp_path):
    cubin = assemble(Path("k.ptx").read_text(), make_recipe("sm_90")).cubin
    Path("k.cubin").write_bytes(cubin)
    assert regwise.check(tmp_path, update_baseline=True).passed
    Path("cut.cubin").write_bytes(cubin[:200])
    with pytest.raises(regwise.RegwiseError, match=r"(?s)would go unchecked.*cut\.cubin"):
        regwise.check(tmp_path)


def test_an_update_keeps_other_architectures_and_other_files(samples):
    shutil.copy(samples / "baseline-1.json", BASELINE)
    updated = regwise.check("k.ptx", arch="sm_90", update_baseline=True)
    assert any(note.startswith(f"wrote {BASELINE}") for note in updated.notes)
    kernels = {(kernel.name, kernel.arch) for kernel in read_baseline(BASELINE).kernels}
    assert kernels == {("crowded", "sm_90"), ("_Z4walkP4Node", "sm_80")}
    with pytest.raises(regwise.RegwiseError, match="is not a baseline"):
        regwise.check("k.ptx", baseline="k.ptx", update_baseline=True)
    assert Path("k.ptx").read_bytes() == (KERNELS / "crowded.ptx").read_bytes()


def test_format_1_opens_and_a_later_one_is_refused(samples):
    baseline = read_baseline(samples / "baseline-1.json")
    assert [kernel.spills for kernel in baseline.kernels] == [48, 224, 0]
    write_baseline(BASELINE, baseline)
    assert BASELINE.read_bytes() == (samples / "baseline-1.json").read_bytes()
    BASELINE.write_text('{"format": 2}')
    with pytest.raises(regwise.RegwiseError, match="has format 2"):
        regwise.check("k.ptx")
