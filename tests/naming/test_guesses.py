"""Without a twin."""

import re
import shutil

import pytest


@pytest.mark.parametrize(
    ("tag", "text"), [(11, "a"), (12, "größe"), (13, "s.vel.x"), (22, "v.z"), (23, "kept")]
)
def test_guesses_from_the_line(named, tag, text):
    name = named("forms", twin=False).tagged(tag)
    assert (name.text, name.kind) == (text, "variable")


def test_nothing_is_certain_or_optimised_away(named):
    forms = named("forms", twin=False)
    assert not any(
        name.certain for name in forms.where(lambda *_: True) if name and name.kind == "variable"
    )
    assert {variable.space for variable in forms.names.variables} == {"register"}
    assert {"in", "out", "n"} <= {variable.name for variable in forms.names.variables}


def test_source_as_people_save_it_gives_the_same_names(named, kernels, tmp_path):
    source = tmp_path / "my kérnels" / "variables.cu"
    source.parent.mkdir()
    shutil.copy(kernels / "variables.cu", source)
    text = source.read_bytes().replace(b"// A statement", b"// \xe9 statement")
    source.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    saved, clean = (
        [name and name.phrase for name in each.where(lambda *_: True)]
        for each in (named("forms", False, source), named("forms", twin=False))
    )
    assert saved == clean


@pytest.mark.parametrize(
    ("register", "phrase"),
    [
        ("%r1", "`stride`"),
        ("%r3", "`threadIdx.x`"),
        ("%r4", "`offsets`"),
        ("%r5", "index of `tl.load(source + offsets * stride)`"),
        ("%rd3", "address of `tl.load(source + offsets * stride)`"),
        ("%r6", "`values`"),
        ("%r7", "`values * values`"),
        ("%rd4", "address of `tl.store(target + offsets)`"),
    ],
)
def test_reads_python_that_lies_beside_the_ptx(from_ptx, kernels, register, phrase):
    path = kernels / "tiles.ptx"
    assert from_ptx("tiles", path.read_text(), path).register(register).phrase == phrase


@pytest.mark.parametrize("keeps_lines", [True, False])
def test_with_no_source_values_are_spelled_from_the_parameters(from_ptx, kernels, keeps_lines):
    ptx = (kernels / "tiles.ptx").read_text()
    tiles = from_ptx("tiles", ptx if keeps_lines else re.sub(r"\.(loc|file) .*", "", ptx), None)
    assert tiles.register("%r4").text == "blockIdx.x * 128 + threadIdx.x"
    assert tiles.register("%rd4").phrase == "address of `param_1[…]`"
    assert tiles.register("%r7").text == "param_0[…] * param_0[…]"


@pytest.mark.parametrize("terms", [500, 50_000])
def test_python_nested_too_deeply_to_read_leaves_the_data_flow(from_ptx, kernels, tmp_path, terms):
    source = (kernels / "tiles.py").read_text()
    assert "values * values" in source
    longer = source.replace("values * values", "values * values" + " + 1" * terms)
    (tmp_path / "tiles.py").write_text(longer)
    tiles = from_ptx("tiles", (kernels / "tiles.ptx").read_text(), tmp_path / "tiles.ptx")
    assert " * " in tiles.register("%r7").text
