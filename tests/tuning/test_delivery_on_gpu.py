"""Plans that only the launcher can deliver: one that assumes, and one that the source asks for."""

import json
import shutil
import subprocess

import pytest

from regwise.model.passes import Park, is_assumption
from regwise.storage.plans import read_plans

pytestmark = pytest.mark.gpu


@pytest.fixture
def tune_and_rebuild(tmp_path, nvcc, launcher, regwise_cli):
    """The verdict on main.cu and the passes of its plan, once a rebuild has shown the gain."""

    def run(kernel, *options):
        nvcc("main.cu", "-lineinfo", "-o", "stock", cwd=tmp_path)
        tuning = regwise_cli(
            "tune", "--json", "-k", kernel, *options, "--", "./stock", cwd=tmp_path
        )
        assert tuning.returncode == 0, tuning.stderr
        (verdict,) = json.loads(tuning.stdout)["kernels"]
        assert verdict["result"] == "faster", verdict
        built = nvcc("main.cu", "-lineinfo", "-o", "rebuilt", cwd=tmp_path, launcher=launcher)
        assert "warning" not in built.stderr
        stock = subprocess.run(
            ["./stock"], cwd=tmp_path, capture_output=True, text=True, check=True
        )
        rerun = regwise_cli("record", "--json", "--", "./rebuilt", cwd=tmp_path)
        assert stock.stdout in rerun.stderr
        (ran,) = (k for k in json.loads(rerun.stdout)["kernels"] if k["demangled"] == kernel)
        assert ran["registers"] == verdict["after"]["registers"]
        assert ran["outcome"]["speedup"] > 1.1
        (tuned,) = read_plans(tmp_path / "regwise.toml")
        return verdict, tuned.best.settings.passes

    return run


def test_an_assumption_reaches_the_build(tmp_path, programs, tune_and_rebuild):
    shutil.copy(programs / "aliased.cu", tmp_path / "main.cu")
    verdict, passes = tune_and_rebuild("scale_rows", "--assume")
    assert any(map(is_assumption, passes))
    assert any("`__restrict__` on `in`" in promise["title"] for promise in verdict["assumptions"])


def test_a_comment_in_the_source_is_obeyed(tmp_path, programs, tune_and_rebuild):
    marked = "float late = own[0] + own[kCount];  // regwise: park\n  float values["
    source = (programs / "starved.cu").read_text().replace("float values[", marked)
    (tmp_path / "main.cu").write_text(source.replace("= values[i];", "= values[i] + late;"))
    verdict, passes = tune_and_rebuild("slow_mix")
    assert any(isinstance(each, Park) for each in passes)
    assert verdict["after"]["shared_bytes"] >= 256 * 4
