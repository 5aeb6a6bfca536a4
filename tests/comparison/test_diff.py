import json
import os
import re
import shutil
from pathlib import Path

import msgspec
import pytest
import typer

import regwise
from regwise.cli.diff import diff as diff_command
from regwise.comparison.toolkits import using_toolkit
from regwise.render.terminal.diff import print_diff
from regwise.toolchain.tools import find_tool, toolkit_directory

KERNELS = Path(__file__).parent / "kernels"
LINES = ["-lineinfo"]  # without it, each file is compiled once more


def test_changes_are_ranked_and_traced_to_variables(tmp_path, capsys):
    text = (KERNELS / "edited.cu").read_text()
    old, new = tmp_path / "old/k.cu", tmp_path / "new folder/k.cu"
    for path, content in ((old, text), (new, f"#define EDITED\n{text}")):
        path.parent.mkdir()
        path.write_text(content)

    result = regwise.diff(old.parent, new.parent, arch="sm_90", block=256, flags=LINES)

    assert [(kernel.short_name, kernel.status) for kernel in result.kernels] == [
        ("flux", "worse"),
        ("look_up", "worse"),
        ("blend", "changed"),
        ("fresh", "added"),
        ("steady", "same"),
    ]
    flux, look_up, blend, _, steady = result.kernels
    assert result.regressions == 2
    pattern = r"`grad` is now live across the loop: \d blocks to \d, \+\d+ registers"
    assert re.match(pattern, flux.summary)
    assert (flux.causes[0].old, flux.causes[0].new) == (0, 40)
    assert flux.causes[0].place.text.startswith("for (int step")
    assert look_up.summary.startswith("`table` is now in local memory: stack 0 to 64 B")
    assert blend.notes[0] == "it was `blend(double*)`"
    assert steady.old.name != steady.new.name
    assert (steady.causes, steady.new.holders) == (None, None)
    print_diff(result)
    assert capsys.readouterr().out.endswith("2 worse, 1 changed, 1 added, 1 same\n")

    back = regwise.diff(new, old, arch="sm_90", kernel="f*", flags=LINES)
    assert [kernel.status for kernel in back.kernels] == ["better", "removed"]
    assert back.kernels[0].summary.startswith("`grad` is no longer live across the loop")
    assert back.kernels[0].causes[0].side == "old"

    saved = tmp_path / "report"
    report = msgspec.json.encode({"schema": 1, "kernels": [look_up.old]})
    saved.write_bytes(b"\xef\xbb\xbf" + report)
    (again,) = regwise.diff(saved, new, kernel="look_up", flags=LINES).kernels
    assert again.summary == look_up.summary


@pytest.fixture
def report(tmp_path):
    """Save a report on one kernel."""

    def save(name, registers, *, loop_depth=0, spilled=0):
        place = {"function": "k", "loop_depth": loop_depth}
        sizes = {"store_bytes": spilled, "load_bytes": spilled}
        kernel = {
            **dict.fromkeys(["name", "demangled", "short_name"], "k"),
            "arch": "sm_90",
            "registers": {"allocated": registers},
            "spills": sizes,
            "stack_bytes": spilled,
            "traffic": [{"kind": "spill", "place": place, **sizes}],
            "launch": {"block": 256, "block_from": "option", "dynamic_shared_bytes": 0},
            "occupancy": regwise.occupancy("sm_90", registers, 256),
        }
        path = tmp_path / f"{name}.json"
        path.write_bytes(msgspec.json.encode({"schema": 1, "kernels": [kernel]}))
        return path

    return save


def test_a_spill_that_moves_into_a_loop_is_a_regression(report):
    old, new = report("old", 64, spilled=16), report("new", 64, spilled=16, loop_depth=1)
    (kernel,) = regwise.diff(old, new).kernels
    assert (kernel.status, kernel.summary) == ("worse", "spill loads in loops 0 to 16 B")


def test_saved_reports_are_judged_at_the_launch_asked_for(report):
    old, new = report("old", 40), report("new", 48)
    assert regwise.diff(old, new).regressions == 1
    assert regwise.diff(old, new, block=1024).regressions == 0
    assert regwise.diff(old, new, dynamic_shared_bytes=100_000).regressions == 0


def test_only_fail_turns_a_regression_into_a_status(report, capfd):
    old, new = report("old", 40), report("new", 48)
    diff_command(str(old), str(new), json=True)
    assert json.loads(capfd.readouterr().out)["regressions"] == 1
    diff_command(str(new), str(old), fail=True)
    with pytest.raises(typer.Exit) as exit:
        diff_command(str(old), str(new), fail=True)
    assert exit.value.exit_code == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"schema": 1, "kernels": [{"name": "k"}]}', "is not a report"),
        ('{"schema": 1, "kernels": [', "is not a report"),
        ("[]", "is not a report"),
        ('{"schema": 2}', "has schema 2"),
    ],
)
def test_other_json_is_refused(report, tmp_path, content, message):
    (tmp_path / "other.json").write_text(content)
    with pytest.raises(regwise.RegwiseError, match=message):
        regwise.diff(tmp_path / "other.json", report("new", 32))


def test_what_could_change_nothing_is_refused(report):
    old = report("old", 32)
    with pytest.raises(regwise.RegwiseError, match="flags can change nothing"):
        regwise.diff(old, old, flags=["-O3"])
    with pytest.raises(regwise.RegwiseError, match="a toolkit can change nothing"):
        regwise.diff(old, old, old_toolkit=toolkit_directory())


def test_each_side_is_built_by_its_own_toolkit(tmp_path):
    """The other toolkit is this one, with a ptxas that holds kernels to fewer registers."""
    tools = tmp_path / "other/bin"
    tools.mkdir(parents=True)
    (tools / "nvcc.profile").touch()
    for name, extra in (("nvcc", ""), ("ptxas", "-maxrregcount=32")):
        (tools / name).write_text(f'#!/bin/sh\nexec "{find_tool(name).path}" {extra} "$@"\n')
        (tools / name).chmod(0o755)
    module, before = shutil.copy(KERNELS / "crowded.ptx", tmp_path), dict(os.environ)

    (kernel,) = regwise.diff(module, module, new_toolkit=tools.parent).kernels

    assert kernel.new.registers.allocated == 32 < kernel.old.registers.allocated
    assert (kernel.status, kernel.causes[0].message) == ("worse", "registers are now capped at 32")
    assert dict(os.environ) == before


def test_a_toolkit_that_does_not_work_is_not_passed_over(tmp_path):
    with pytest.raises(regwise.RegwiseError, match="not a CUDA toolkit"), using_toolkit(tmp_path):
        pass
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "bin/nvcc").chmod(0o755)
    with pytest.raises(regwise.RegwiseError, match="does not work"), using_toolkit(tmp_path):
        pass
