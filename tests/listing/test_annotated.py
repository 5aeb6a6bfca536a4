import re

import pytest

import regwise
from regwise.binary.cubin import Cubin
from regwise.listing.annotated import whole
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import assemble, make_recipe


def digests(ptx):
    cubin = Cubin(assemble(ptx, make_recipe("sm_90", ())).cubin)
    return {name: cubin.code_digest(name) for name in cubin.kernels}


@pytest.mark.parametrize("kernel", [None, "roomy"])
def test_it_assembles_to_the_code_of_the_real_build(source, kernel):
    annotated = regwise.show(source, kernel=kernel, ptx=True, arch="sm_90").ptx
    assert annotated.isascii()
    assert digests(annotated) == digests(compile_to_ptx(source, (), "sm_90").ptx)


def test_registers_have_their_variables_beside_them(source):
    annotated = regwise.show(source, ptx=True, arch="sm_90").ptx
    assert re.search(r"sub\.f32\s+(%\w+),.*// \1 = gap, .*= origin\.y$", annotated, re.MULTILINE)
    assert re.search(r"// %\w+ = state\[\d+\] \(spilled\)", annotated)


def test_names_that_no_debug_twin_bears_out_are_marked_as_guesses(source, tmp_path):
    path = tmp_path / "lined.ptx"
    original = compile_to_ptx(source, ("-lineinfo",), "sm_90").ptx
    path.write_text(original)
    annotated = regwise.show(path, ptx=True).ptx
    assert re.search(r"sub\.f32\s+(%\w+),.*// \1 = gap\?", annotated)
    pairs = zip(annotated.splitlines(), original.splitlines(), strict=True)
    assert all(new.startswith(old) for new, old in pairs)


def test_a_line_narrows_it(source, line_of):
    annotated = regwise.show(source, line=line_of("the call"), ptx=True, arch="sm_90").ptx
    assert [line.split()[0] for line in annotated.splitlines()] == ["sub.f32", "fma.rn.f32"]


def test_no_name_can_leave_its_comment():
    ptx = ".version 8.0\n.target sm_90\n.entry k() {\nret; /* open\nstill */\n}\n"
    assert digests(whole(ptx, {4: "é */ trap;\ntrap;"})) == digests(ptx)
