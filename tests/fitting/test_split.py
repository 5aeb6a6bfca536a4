"""`regwise fit --split`: its files, judged by ptxas and nvcc, and on a GPU by the original."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import regwise
from regwise.device.replayer import replayer_for
from regwise.hardware.gpus import default_arch
from regwise.inputs.recording import open_recording
from regwise.toolchain.tools import find_tool
from regwise.tuning.bench import Bench
from regwise.tuning.candidate import prepare
from regwise.tuning.splitting import advice, pair_variants

SOURCE = Path(__file__).parents[2] / "examples/stages.cu"
SMALL = Path(__file__).parents[1] / "checker/stages.ptx"
MAIN = Path(__file__).parent / "stages_main.cu"


@pytest.fixture(scope="module")
def written(tmp_path_factory, regwise_here):
    folder = tmp_path_factory.mktemp("split here")
    words = ["--split", SOURCE, "-k", "two_stages", "--block", 256, "-o", "out.ptx", "--json"]
    run = regwise_here("fit", *words, cwd=folder)
    assert run.returncode == 0, run.stderr
    report = json.loads(run.stdout)
    command = [find_tool("ptxas").path, "-v", *report["ptxas"], "out.ptx", "-o", "out.cubin"]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    return folder, report, log


@pytest.fixture(scope="module")
def program(written, nvcc):
    folder = written[0]
    (folder / "all.cu").write_text(f'#include "{SOURCE}"\n#include "out.cuh"\n#include "{MAIN}"\n')
    nvcc("-lineinfo", "-Werror=all-warnings", "all.cu", "-o", "stages", cwd=folder)
    return folder / "stages"


def test_plain_ptxas_gives_the_counts_and_no_plan_is_saved(written):
    folder, report, log = written
    used = dict(re.findall(r"entry function '(\w+)'(?s:.*?)Used (\d+) registers", log))
    assert used == {half["name"]: str(half["registers"]["allocated"]) for half in report["halves"]}
    assert report["halves"][1]["occupancy"]["blocks"] > report["before"]["occupancy"]["blocks"]
    assert not (folder / "regwise.toml").exists()


def test_what_crosses_is_named(written):
    report = written[1]
    passed = [row for row in report["crossing"] if row["to"] == "scratch"]
    assert sum(row["size_bytes"] for row in passed) == report["scratch_bytes"] <= 24
    assert "spread" in {name for row in passed for name in row["names"]}
    assert {"i", "out"} <= {name for row in report["crossing"] for name in row["names"]}


def test_the_host_code_links(program):
    assert program.exists()


def test_the_finding_gives_a_line_that_fit_takes(written, monkeypatch):
    monkeypatch.chdir(written[0])  # where the cache knows the source's compiles
    (kernel,) = regwise.explain(SOURCE, kernel="two_stages", block=256).kernels
    (finding,) = (each for each in kernel.findings if each.code == "split-point")
    assert "spread" in finding.names
    assert f"--split {finding.line}`" in finding.help
    result = regwise.split(SOURCE, kernel="two_stages", block=256, line=finding.line, blocks=2)
    assert result.met
    assert result.cut_line == finding.line
    assert all(half.occupancy.blocks >= 2 for half in result.halves)


def test_without_a_legal_cut_it_says_why_and_writes_nothing(tmp_path, regwise_here):
    words = [SMALL, "-k", "tested", "--block", 256, "--split", "-o", "out.ptx"]
    run = regwise_here("fit", *words, cwd=tmp_path)
    assert run.returncode == 1
    assert "it is inside a loop" in run.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"kernel": None}, "choose with -k"),
        ({"line": 0}, "no line 0"),
        ({"blocks": 2, "registers": 64}, "one budget"),
        ({"output": "mine.ptx"}, "would overwrite mine.cuh"),
        ({"output": "other.cuh"}, "would overwrite"),
    ],
)
def test_bad_requests(tmp_path, monkeypatch, settings, words):
    monkeypatch.chdir(tmp_path)
    Path("mine.cuh").write_text("// my own\n")
    with pytest.raises(regwise.RegwiseError, match=words):
        regwise.split(SMALL, **{"kernel": "tested", "block": 256} | settings)
    assert Path("mine.cuh").read_text() == "// my own\n"


@pytest.mark.gpu
def test_the_pair_computes_what_the_kernel_does(program):
    run = subprocess.run(
        [program, "out.cubin"], cwd=program.parent, capture_output=True, check=True
    )
    assert run.stdout == b"same\nsame\n"


@pytest.mark.gpu
def test_pairs_are_verified_and_timed_on_a_recording(program):
    folder, command = program.parent / "recording", [program, program.parent / "out.cubin"]
    regwise.record(command, output=folder, kernel="two_stages", quiet=True)
    recording = open_recording(folder)
    (kernel,) = (each for each in recording.kernels if each.name == "two_stages")
    candidate = prepare(recording, kernel)
    with ThreadPoolExecutor() as executor:
        pairs = pair_variants(candidate, executor, time.monotonic() + 60)
    assert pairs
    with replayer_for(recording.folder, [kernel]) as replayer:
        bench = Bench(candidate, replayer)
        bench.prove_original(None)
        assert [bench.objection(pair) for pair in pairs] == [None] * len(pairs)
        assert all(0.1 < speedup < 10 for speedup in bench.score(pairs, 0.2))
    assert f"--arch {default_arch()} --block 80" in advice(candidate, pairs[0], 1.5)
