import json
import shlex
import shutil

import pytest

from regwise.diagnosis.toolkit import check_cupti, check_nvcc, check_nvdisasm, check_ptxas
from regwise.toolchain.tools import find_tool, toolkit_directory


def script(path, body):
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def toolkit(tmp_path, monkeypatch):
    """The real toolkit, as links in a wheel's layout, so that single tools can be replaced."""
    real, root = toolkit_directory(), tmp_path / "nvidia/cu13"
    (root / "bin").mkdir(parents=True)
    for entry in [*real.iterdir(), *real.glob("bin/*")]:
        if entry.name not in ("bin", "nvcc"):
            (root / entry.relative_to(real)).symlink_to(entry)
    shutil.copy(real / "bin/nvcc", root / "bin")
    monkeypatch.setenv("CUDA_HOME", str(root))
    return root


def test_json_lists_the_tools_in_use(regwise_cli):
    result = regwise_cli("doctor", "--json")
    assert (result.returncode, result.stderr) == (0, "")
    checks = {check["name"]: check for check in json.loads(result.stdout)["checks"]}
    for name in ("nvcc", "ptxas", "nvdisasm", "c++"):
        tool = find_tool(name)
        expected = {"status": "ok", "version": tool.version, "found": str(tool.path)}
        assert checks[name] == {"name": name, **expected, "problems": []}
    assert checks["CUPTI"]["status"] == "ok"


def test_mixed_wheels_are_brought_to_the_release_that_others_pin(toolkit, tmp_path, monkeypatch):
    packages = {"nvidia-nvvm": "13.4.1", "nvidia-cuda-runtime": "13.1.7", "cuda-toolkit": "13.1.2"}
    for name, version in packages.items():
        folder = tmp_path / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    monkeypatch.syspath_prepend(tmp_path)
    (problem,) = check_nvcc().problems
    assert problem.detail == "nvidia-nvvm 13.4.1\nnvidia-cuda-runtime 13.1.7"
    assert "cuda-toolkit[nvcc,nvvm,crt,cudart,cccl,cupti]==13.1.2" in shlex.split(problem.help)


def test_ptxas_older_than_nvvm(toolkit):
    refusal = "echo 'ptxas fatal : Unsupported .version' >&2; exit 1"
    script(toolkit / "bin/ptxas", f'[ "$1" = --version ] && exec echo V12.4.1; {refusal}')
    (problem,) = check_nvcc().problems
    assert problem.message.startswith("ptxas 12.4.1 is older than NVVM")
    assert problem.detail == "ptxas fatal : Unsupported .version"
    assert check_ptxas().status == "problem"


def test_nvdisasm_older_than_ptxas(toolkit):
    script(toolkit / "bin/ptxas", "echo V99.1.1")
    (problem,) = check_nvdisasm().problems
    assert shlex.split(problem.help)[-1] == "nvidia-cuda-nvdisasm>=99.1"


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ('exec g++ -U__GNUC__ -D__GNUC__=99 "$@"', "nvcc rejects the host compiler"),
        ("exit 1", "nvcc cannot run its host compiler"),
    ],
)
def test_the_command_for_a_bad_host_compiler_mends_it(tmp_path, monkeypatch, behaviour, message):
    script(tmp_path / "g++", behaviour)
    monkeypatch.setenv("NVCC_CCBIN", str(tmp_path / "g++"))
    (problem,) = check_nvcc().problems
    assert problem.message == message
    export, assignment = shlex.split(problem.help)
    assert export == "export"
    monkeypatch.setenv(*assignment.split("="))
    assert check_nvcc().status == "ok"


def test_cupti_headers_that_do_not_compile(tmp_path, monkeypatch):
    for name, text in [("include/cupti.h", "CUnewer handle;"), ("lib/libcupti.so.13", "")]:
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    (tmp_path / "bin").mkdir()
    script(tmp_path / "bin/nvcc", "echo V13.1.1")
    monkeypatch.setenv("CUDA_PATH", str(toolkit_directory()))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    (problem,) = check_cupti().problems
    assert "CUnewer" in problem.detail
    assert problem.help.endswith("'cuda-toolkit[cupti,cudart,crt]==13.1.*'")


def test_a_variable_that_names_no_toolkit(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_PATH", str(tmp_path))
    (problem,) = check_nvcc().problems
    assert shlex.split(problem.help) == ["export", f"CUDA_PATH={toolkit_directory()}"]
