"""Files as people save them give the reports of clean ones, and a patch keeps their bytes."""

import contextlib
import functools
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import msgspec
import pytest

import regwise
from regwise.listing.atlas import make_atlas
from regwise.model.plan import Plan
from regwise.render.ci.sarif import to_sarif
from regwise.storage.plans import read_plans, update_plans

SOURCES = Path(__file__).parent / "programs" / "saved"
BOM = b"\xef\xbb\xbf"
BUDGETS = b'# NOTE\n[[budget]]\n    kernel = "*"  # NOTE\n    stack = 0\n'
FOLDER = "größe 1"


def clean(content):
    return content.replace(b"NOTE", b"a cafe")


def from_windows(content):
    latin = content.replace(b"NOTE", b"a caf\xe9").replace(b"    ", b"\t")
    return BOM + latin.rstrip().replace(b"\n", b"\r\n")


def with_mixed_line_ends(content):
    ends = itertools.cycle([b"\r\n", b"\n", b"\r"])
    return re.sub(b"\n", lambda _: next(ends), content.replace(b"NOTE", "a café".encode()))


def with_false_line_ends(content):
    """`str.splitlines` takes these for line ends, and no compiler does."""
    return content.replace(b"NOTE", "a\f\u2028\x85café".encode())


each_way = pytest.mark.parametrize(
    "save", [from_windows, with_mixed_line_ends, with_false_line_ends]
)


def write_project(folder, save):
    (folder / "build").mkdir(parents=True)
    for source in SOURCES.iterdir():
        (folder / source.name).write_bytes(save(source.read_bytes()))
    command = {
        "directory": str(folder / "build"),
        "file": "../main.cu",
        "command": "nvcc -arch=sm_90 -c ../main.cu",
    }
    database = json.dumps([command], indent=4, ensure_ascii=False).encode()
    (folder / "build/compile_commands.json").write_bytes(save(database))
    # TOML forbids a form feed.
    (folder / "regwise-budgets.toml").write_bytes(save(BUDGETS).replace(b"\f", b""))
    return folder


@pytest.fixture(scope="module")
def project_saved(tmp_path_factory):
    @functools.cache
    def project(save):
        parent = tmp_path_factory.mktemp("saved")
        return write_project(parent / ("clean" if save is clean else FOLDER), save)

    return project


@pytest.fixture
def same(project_saved, save):
    """Asserts that `report()` is that of the clean project, and returns it."""

    def compare(report):
        found = []
        for folder in map(project_saved, (clean, save)):
            with contextlib.chdir(folder):
                result = report()
            text = msgspec.json.format(msgspec.json.encode(result)).decode()
            text = re.sub(r"a(\\f|\s)+caf.", "a cafe", text.replace(str(folder), "FOLDER"))
            found.append(text.replace("\\t", "    "))
        assert found[1] == found[0]
        return result

    return compare


@each_way
@pytest.mark.long(but_first=1)
def test_a_header_that_the_first_line_includes_gets_the_same_names_and_carets(same):
    (kernel,) = same(lambda: regwise.explain("table.h")).kernels
    assert {"bias", "total", "seen"} <= {v.name for v in kernel.variables if v.certain}
    (finding,) = kernel.findings
    assert (Path(finding.file).parent.name, finding.line) == (FOLDER, 14)
    assert finding.excerpt.text[finding.excerpt.start : finding.excerpt.end] == "seen[order[k]]"


@each_way
@pytest.mark.long
def test_listings_and_the_web_page_have_the_same_lines(same):
    same(lambda: regwise.show("main.cu", line="table.h:14"))
    (code,) = same(lambda: make_atlas("main.cu").maps)
    assert any(row.line == 14 and "seen[order[k]]" in row.text for row in code.source)


@each_way
@pytest.mark.long
def test_fit_heeds_the_same_comments(same):
    (kernel,) = same(lambda: regwise.fit("main.cu", block=256, blocks=2, plan=None)).kernels
    assert [(each.name, each.met) for each in kernel.priorities] == [("bias", True)]


@each_way
@pytest.mark.long
def test_check_blames_the_same_line(same, project_saved, save):
    failed = same(lambda: regwise.check("main.cu"))
    with contextlib.chdir(project_saved(save).parent):
        (result,) = json.loads(to_sarif(failed))["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert unquote(place["artifactLocation"]["uri"]) == f"{FOLDER}/table.h"
    assert place["region"]["startLine"] == failed.failures[0].place.line


@each_way
@pytest.mark.long
def test_a_baseline_excuses_as_much_and_diff_sees_no_change(project_saved, save, tmp_path):
    old, new = (project_saved(way) / "main.cu" for way in (clean, save))
    assert [kernel.status for kernel in regwise.diff(old, new).kernels] == ["same"]
    baseline, budgets = tmp_path / "bäse line.json", new.with_name("regwise-budgets.toml")
    regwise.check(old, baseline=baseline, update_baseline=True)
    baseline.write_bytes(save(baseline.read_bytes()))
    checked = regwise.check(new, baseline=baseline, budgets=budgets)
    assert (checked.passed, checked.excused) == (True, 1)


@each_way
@pytest.mark.long
def test_opencl_gets_the_same_report(same, clang):
    (kernel,) = same(lambda: regwise.explain("main.cl", arch="sm_90")).kernels
    assert "bias" in {variable.name for variable in kernel.variables if variable.certain}


@each_way
@pytest.mark.long
def test_ptx_gets_the_same_lines(same, project_saved, save):
    ptx = b"// NOTE\n" + (Path(__file__).parent / "comparison/kernels/crowded.ptx").read_bytes()
    for way in (clean, save):
        (project_saved(way) / "crowded.ptx").write_bytes(way(ptx))
    assert same(lambda: regwise.explain("crowded.ptx")).kernels[0].registers.peak.text
    same(lambda: regwise.show("crowded.ptx"))


@pytest.mark.long
def test_the_locale_changes_nothing(project_saved, regwise_cli, tmp_path):
    source = project_saved(from_windows) / "main.cu"
    usual, plain = (
        regwise_cli("show", source, env={"LC_ALL": name, "REGWISE_CACHE": tmp_path / name})
        for name in ("C.UTF-8", "C")
    )
    assert "// a caf\N{REPLACEMENT CHARACTER}" in usual.stdout
    assert (plain.returncode, plain.stdout) == (0, usual.stdout)


@pytest.mark.long
def test_a_folder_whose_name_is_not_utf_8_reaches_the_json(tmp_path, monkeypatch):
    folder = tmp_path / os.fsdecode(b"gr\xf6\xdfe")
    monkeypatch.chdir(shutil.copytree(SOURCES, folder))
    (budgets := folder / "regwise-budgets.toml").write_bytes(BUDGETS)
    for result in (
        regwise.explain("main.cu"),
        regwise.fit("main.cu", block=256, blocks=2, plan=None),
        regwise.check("main.cu", budgets=budgets),
    ):
        assert "gr\ufffd\ufffde/" in msgspec.json.encode(result).decode()


@each_way
@pytest.mark.long(but_first=1)
def test_a_patch_applies_and_changes_only_the_heading(save, tmp_path, write_plans, monkeypatch):
    source = write_project(tmp_path / FOLDER, save) / "main.cu"
    original = source.read_bytes()
    write_plans(source, {"lookup": Plan(max_registers=64)})
    monkeypatch.chdir(tmp_path)
    diff = regwise.apply(plan=source.with_name("regwise.toml")).diff
    for command in (["git", "apply"], ["patch", "-p1"]):
        if not shutil.which(command[0]):
            pytest.skip(f"needs {command[0]}")
        source.write_bytes(original)
        subprocess.run(command, input=diff.encode(errors="surrogateescape"), check=True)
        assert source.read_bytes() == original.replace(b"lookup(", b"__maxnreg__(64) lookup(")


@pytest.mark.long
def test_a_patch_with_latin_1_is_printed_as_it_is_and_as_json(tmp_path, write_plans, regwise_cli):
    source = write_project(tmp_path / FOLDER, from_windows) / "main.cu"
    write_plans(source, {"lookup": Plan(max_registers=64)})
    printed = subprocess.check_output([sys.executable, "-m", "regwise", "apply"], cwd=source.parent)
    assert b" // a caf\xe9\r\n" in printed
    patch = json.loads(regwise_cli("apply", "--json", cwd=source.parent).stdout)
    assert patch["diff"] == printed.decode(errors="replace")


@pytest.mark.parametrize("save", [from_windows, with_mixed_line_ends])
def test_a_new_plan_keeps_the_comments_of_the_plan_file(save, samples, tmp_path):
    plans, file = read_plans(samples / "plans-2.toml"), tmp_path / "regwise.toml"
    file.write_bytes(save(b"# NOTE\n" + (samples / "plans-2.toml").read_bytes()))
    assert read_plans(file) == plans
    update_plans(file, plans[-1:])
    assert read_plans(file) == plans
    assert save(b"# NOTE").removeprefix(BOM) in file.read_bytes()
