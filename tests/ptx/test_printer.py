"""Printed PTX must assemble to the same bytes. ptxas is the judge."""

import shutil
import subprocess

import pytest

from regwise.binary.cubin import Cubin
from regwise.binary.elf import Elf
from regwise.ptx.effects import is_known
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import AssemblyError, assemble, make_recipe
from regwise.toolchain.tools import version_numbers

COMPARED = (".text.", ".nv.constant", ".nv.global.init", ".debug_line", ".debug_info", ".debug_loc")
CLANG = shutil.which("clang-19") or shutil.which("clang")


def contents(ptx, recipe):
    elf = Elf(assemble(ptx, recipe).cubin)
    return {s.name: elf.content(s) for s in elf.sections if s.name.startswith(COMPARED)}


def check_round_trip(ptx, recipe):
    module = parse(ptx)
    printed = print_module(module)
    expected = contents(ptx, recipe)
    assert module.kernels
    assert all(f".text.{kernel.name}" in expected for kernel in module.kernels)
    assert contents(printed, recipe) == expected
    assert print_module(parse(printed)) == printed
    assert all(is_known(i) for function in module.functions for i in function.instructions)


@pytest.mark.parametrize("flags", ["", "-lineinfo", "-G", "-rdc=true"])
def test_what_nvcc_emits(constructs, flags):
    compilation = constructs(*flags.split())
    check_round_trip(compilation.ptx, compilation.recipe)


@pytest.mark.parametrize("name", ["handwritten.ptx", "spellings.ptx"])
def test_handwritten_syntax(kernels, name):
    check_round_trip((kernels / name).read_text(), make_recipe("sm_90a"))


def test_the_code_that_ptx_was_made_from_is_passed_over(kernels):
    text, recipe = (kernels / "intermediate.ptx").read_text(), make_recipe("sm_90")
    printed = print_module(parse(text))
    assert '.language "ptx", 3' in printed
    assert len(parse(printed).function("tiled").instructions) == 3
    if version_numbers(recipe.ptxas_version) >= (13, 5):
        assert contents(printed, recipe)[".text.tiled"] == contents(text, recipe)[".text.tiled"]


@pytest.mark.long
def test_cub(kernels):
    compilation = compile_to_ptx(kernels / "scan.cu", ["-lineinfo"], "sm_80")
    check_round_trip(compilation.ptx, compilation.recipe)


@pytest.mark.skipif(not CLANG, reason="needs clang")
@pytest.mark.parametrize("flags", ["-O3", "-O3 -gline-tables-only", "-O0 -g"])
def test_what_clang_emits(kernels, flags):
    target = "--cuda-device-only --cuda-gpu-arch=sm_75 --cuda-feature=+ptx70 -nocudainc -nocudalib"
    command = [CLANG, *f"{target} {flags} -fno-dwarf-directory-asm -S -o -".split()]
    ptx = subprocess.check_output([*command, kernels / "standalone.cu"], text=True)
    check_round_trip(ptx, make_recipe("sm_75", ["-g"] if "debug" in parse(ptx).target else []))


def test_what_nvrtc_emits(kernels):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    recipe = make_recipe("sm_90")
    try:
        version = nvrtc.nvrtcVersion()[1:]
    except RuntimeError:
        pytest.skip("needs NVRTC")
    if version > tuple(map(int, recipe.ptxas_version.split(".")[:2])):
        pytest.skip("NVRTC is newer than ptxas")
    source = (kernels / "standalone.cu").read_bytes()
    _, program = nvrtc.nvrtcCreateProgram(source, b"standalone.cu", 0, [], [])
    nvrtc.nvrtcCompileProgram(program, 2, [b"-arch=compute_90", b"-lineinfo"])
    ptx = bytearray(nvrtc.nvrtcGetPTXSize(program)[1])
    nvrtc.nvrtcGetPTX(program, ptx)
    check_round_trip(ptx.rstrip(b"\0").decode(), recipe)


def test_constant_expressions_fold_as_ptxas_folds_them():
    values = ["7", "-7", "3U", "0xFFFFFFFFFFFFFFF0", "(.u64)-2", "(.s64)5U", "~1", "!4"]
    signs = ["+", "-", "*", "/", "%", "&", "|", "^", "<", ">=", "==", "&&", "||"]
    expressions = [f"({a} {sign} {b})" for a in values for b in values[:-1] for sign in signs]
    expressions += [f"({a} {sign})" for a in values for sign in ("<< 3", ">> 3", "<< 65", ">> -1")]
    expressions += [f"({a} ? {b} : 3U)" for a in "01" for b in values]
    expressions += [f"{expression} >> 1" for expression in expressions]  # shows the signedness
    expressions += ["1 + 2 * 3 << 2 | 1", "9 - 3 - 2", "1 < 2 == 1", "0 ? 1 : 2", "WARP_SZ / 2"]
    ptx = f""".version 8.0 .target sm_90 .address_size 64
        .global .u64 integers[] = {{{", ".join(expressions)}}};
        .global .f64 reals[] = {{1.0 / 3.0, -0.0, 2.5 * (1e-3 - 4.0)}};
        .global .f32 singles[] = {{0.1, 0f7FC00001, -3.0}};
        .entry nothing() {{ ret; }}"""
    check_round_trip(ptx, make_recipe("sm_90"))


def test_changed_directives_and_pragmas_reach_ptxas(constructs):
    compilation = constructs()
    module = parse(compilation.ptx)
    kernel = module.function("inlined")
    assert (kernel.directive("maxntid")[0], kernel.directive("maxnreg")) == (128, None)

    def build(function):
        return assemble(print_module(module.with_function(function)), compilation.recipe)

    with pytest.raises(AssemblyError, match="reqntid"):
        build(kernel.with_directive("reqntid", [64]))
    build(kernel.with_directive("reqntid", [64]).with_directive("maxntid", None))

    switched = module.function("switched")
    free, capped = (build(f) for f in (switched, switched.with_directive("maxnreg", [24])))
    registers = [Cubin(a.cubin).resources("switched").registers for a in (capped, free)]
    assert registers[0] <= 24 < registers[1]
    assert "no_such_pragma" in build(switched.with_pragma("no_such_pragma")).log
    assert print_module(module) == print_module(parse(compilation.ptx))
