import shlex
import sys
from pathlib import Path

import pytest

from regwise.model.errors import RegwiseError
from regwise.toolchain import tools
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_cupti, find_tool, toolkit_directory


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def toolkit(root, version, names=("nvcc", "ptxas")):
    for name in names:
        script(root / "bin" / name, f"echo Cuda compilation tools, release 1.0, V{version}")
    (root / "bin/nvcc.profile").touch()


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """A machine with no toolkit, whose PATH, default toolkit and packages are under this folder."""
    for name in tools.TOOLKIT_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "path/bin"))
    monkeypatch.setattr(tools, "DEFAULT_TOOLKIT", tmp_path / "default")
    packages = [entry for entry in sys.path if not Path(entry, "nvidia").exists()]
    monkeypatch.setattr(sys, "path", [*packages, str(tmp_path / "site")])
    return tmp_path


def test_each_place_outranks_those_after_it(bare, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(bare / "home"))
    monkeypatch.setenv("CUDA_PATH", str(bare / "named"))
    for minor, place in enumerate(["site/nvidia/cu13", "default", "path", "named", "home"]):
        toolkit(bare / place, f"13.{minor}.1")
        assert find_tool("nvcc").version == f"13.{minor}.1"
        assert find_tool("ptxas").path == bare / place / "bin/ptxas"


@pytest.mark.parametrize("kind", ["wrapper", "link"])
def test_ptxas_is_the_one_beside_the_real_nvcc(tmp_path, monkeypatch, kind):
    real = toolkit_directory() / "bin"
    if kind == "wrapper":
        script(tmp_path / "bin/nvcc", f'exec {shlex.quote(str(real / "nvcc"))} "$@"')
    else:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/nvcc").symlink_to(real / "nvcc")
    script(tmp_path / "bin/ptxas", "echo V11.0.1")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert find_tool("ptxas").path.samefile(real / "ptxas")
    assert find_tool("ptxas").release == find_tool("nvcc").release


def test_a_broken_tool_is_passed_over(bare):
    script(bare / "path/bin/nvcc", "exec /removed/nvcc")
    toolkit(bare / "default", "13.1.2")
    assert find_tool("nvcc").path == bare / "default/bin/nvcc"


def test_the_newest_disassembler_is_taken_and_the_users_on_a_tie(bare):
    toolkit(bare / "path", "13.2.1", ("nvcc", "nvdisasm", "cuobjdump"))
    toolkit(bare / "site/nvidia/cu13", "13.10.1", ("nvdisasm",))
    toolkit(bare / "site/nvidia/cu13", "13.2.9", ("cuobjdump",))
    assert find_tool("nvdisasm").version == "13.10.1"
    assert find_tool("cuobjdump").version == "13.2.1"


def test_a_version_is_asked_once_until_the_tool_changes(bare):
    ptxas = bare / "path/bin/ptxas"
    script(ptxas, f"echo asked >> {bare}/log; echo V13.0.1")
    assert find_tool("ptxas").version == "13.0.1"
    tools._probe.cache_clear()
    assert find_tool("ptxas").version == "13.0.1"
    assert (bare / "log").read_text() == "asked\n"
    script(ptxas, "echo V13.1.1")
    assert find_tool("ptxas").version == "13.1.1"


@pytest.mark.parametrize(
    ("name", "package"),
    [("nvcc", "cuda-toolkit"), ("ptxas", "cuda-toolkit"), ("nvdisasm", "nvdisasm"), ("c++", "g++")],
)
def test_a_missing_tool_comes_with_its_package(bare, name, package):
    with pytest.raises(RegwiseError) as caught:
        find_tool(name)
    assert package in caught.value.help


@pytest.mark.parametrize(
    ("headers", "library"),
    [
        ("path/extras/CUPTI/include", "path/extras/CUPTI/lib64/libcupti.so"),
        ("path/targets/sbsa-linux/include", "path/targets/sbsa-linux/lib/libcupti.so"),
        ("site/nvidia/cu13/include", "site/nvidia/cu13/lib/libcupti.so.13"),
    ],
)
def test_cupti_headers_and_library_come_from_one_place(bare, headers, library):
    toolkit(bare / "path", "13.1.1")
    for file in ("path/include/cuda.h", "default/include/cupti.h", f"{headers}/cupti.h"):
        script(bare / file, "")
    with pytest.raises(RegwiseError, match=r"cuda-toolkit\[cupti.*==13\.1\.\*"):
        find_cupti()
    script(bare / library, "")
    assert find_cupti() == tools.Cupti((bare / headers, bare / "path/include"), bare / library)


def test_a_tool_that_hangs_or_is_gone_is_an_error():
    with pytest.raises(RegwiseError, match="did not finish"):
        run_tool(Path(sys.executable), ["-c", "while True: pass"], timeout=0.05)
    with pytest.raises(RegwiseError, match="cannot run"):
        run_tool(Path("/removed/ptxas"), [])
