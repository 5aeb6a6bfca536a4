"""What an installer and an importer get."""

import inspect
import json
import os
import re
import subprocess
import sys
import typing
import zipfile
from pathlib import Path

import msgspec
import pytest

import regwise
from regwise.model.verdict import Verdict
from regwise.tuning.launch import Outcome

CHECKOUT = Path(__file__).parent.parent
PUBLIC = {name: getattr(regwise, name) for name in regwise.__all__}
FUNCTIONS = [
    (name, form)
    for name, function in PUBLIC.items()
    if inspect.isfunction(function)
    for form in typing.get_overloads(function) or [function]
]


def spelled(name, function):
    """As `record(command, *, quiet=False)`. A default that is a function is left out."""
    parameters = [
        each.replace(
            annotation=each.empty,
            default=... if inspect.isfunction(each.default) else each.default,
        )
        for each in inspect.signature(function).parameters.values()
    ]
    return f"{name}{inspect.Signature(parameters)}".replace("Ellipsis", "...").replace("'", '"')


def records(annotation, path, seen):
    """Each record within a type, by the first path that leads to it, with its attributes."""
    for inner in typing.get_args(annotation):
        yield from records(inner, path, seen)
    is_record = inspect.isclass(annotation) and issubclass(annotation, msgspec.Struct)
    if is_record and annotation not in seen:
        seen.add(annotation)
        tag, fields = annotation.__struct_config__.tag, msgspec.structs.fields(annotation)
        yield f"{path}[{tag}]" if tag else path, [field.name for field in fields]
        for field in fields:
            yield from records(field.type, f"{path}.{field.name}", seen)


def returned_attributes():
    seen, results = set(), [(name, f.__annotations__["return"]) for name, f in FUNCTIONS]
    results.sort(key=lambda result: result[0] != "explain")
    return {path: names for name, kind in results for path, names in records(kind, name, seen)}


def test_importing_the_package_imports_nothing_else():
    program = "import sys; old = {*sys.modules}; import regwise; print(*{*sys.modules} - old)"
    environment = {**os.environ, "PYTHONPATH": str(CHECKOUT / "src")}
    loaded = subprocess.check_output([sys.executable, "-S", "-c", program], env=environment)
    assert loaded == b"regwise\n"


def test_every_public_name_resolves_and_is_typed():
    source = Path(regwise.__file__).read_text()
    for name in regwise.__all__:
        assert getattr(regwise, name).__name__ == name
        assert f" {name} as {name}" in source
    assert not hasattr(regwise, "nonesuch")


def test_the_reference_gives_every_signature_as_it_is():
    """The page is the promise. Change a signature there only by adding an optional keyword."""
    page = (CHECKOUT / "docs" / "api.md").read_text()
    stated = {" ".join(each.split()) for each in re.findall(r"^\w+\([^`]*?\)$", page, re.MULTILINE)}
    assert stated == {spelled(name, function) for name, function in FUNCTIONS}
    names, _, meanings = page.partition("## Arguments")
    arguments = {each for _, f in FUNCTIONS for each in inspect.signature(f).parameters}
    assert not {name for name in PUBLIC if f"`{name}`" not in names}
    assert not {name for name in arguments if f"`{name}`" not in meanings}


def test_no_result_loses_an_attribute(samples):
    lines = (line.partition(": ") for line in (samples / "attributes.txt").read_text().splitlines())
    promised = {f"{path}.{name}" for path, _, names in lines for name in names.split()}
    present = {f"{path}.{name}" for path, names in returned_attributes().items() for name in names}
    assert len(promised) > 400
    assert not promised - present


def test_a_tuned_kernel_that_gained_nothing_stands_for_the_original():
    verdict = Verdict(name="k", demangled="k", share=1, result="no gain")
    tuned = regwise.Tuned(len, Outcome(verdict=verdict, cached=True, winner=None))
    assert (tuned.original, tuned.verdict, tuned.cached) == (len, verdict, True)
    assert (tuned.cubin, tuned.ptx, tuned("abc")) == (None, None, 3)


def test_an_error_has_its_parts(tmp_path):
    with pytest.raises(regwise.RegwiseError) as raised:
        regwise.explain(tmp_path / "missing.cu")
    error = raised.value
    assert "missing.cu" in error.message
    assert (str(error), error.detail) == (f"{error.message}\nhelp: {error.help}", None)


@pytest.mark.long
def test_the_wheel_is_complete_and_runs_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*-py3-none-any.whl")
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*install, "--target", site, wheel], check=True, capture_output=True)

    def files(root):
        paths = (path for path in root.rglob("*") if "__pycache__" not in path.parts)
        return {(p.relative_to(root), p.stat().st_mode & 0o100) for p in paths if p.is_file()}

    assert files(site / "regwise") == files(CHECKOUT / "src/regwise")
    assert any(name.endswith("/LICENSE") for name in zipfile.ZipFile(wheel).namelist())

    def run(*command):
        environment = {**os.environ, "PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert run(sys.executable, "-c", "import regwise; print(regwise.__file__)").startswith(
        str(site)
    )
    (tmp_path / "k.cu").write_text('extern "C" __global__ void k(int *x) { *x = 1; }\n')
    report = json.loads(run(site / "bin/regwise", "explain", "k.cu", "--arch=sm_90", "--json"))
    assert [kernel["name"] for kernel in report["kernels"]] == ["k"]
