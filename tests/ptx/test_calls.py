import struct

import pytest

from regwise.binary.cubin import Cubin
from regwise.binary.elf import Elf
from regwise.ptx.calls import CallGraph, extract
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.toolchain.ptxas import assemble


def without_offsets(cubin, name):
    """Resources and code, less each instruction's word for an immediate or a constant's offset."""
    elf = Elf(cubin)
    code = elf.content(elf.section(f".text.{name}"))
    return Cubin(cubin).resources(name), list(struct.iter_unpack("<I4xQ", code))


@pytest.mark.parametrize("flags", ["-lineinfo", "-rdc=true", "-G"])
def test_an_extracted_kernel_has_the_code_it_had_in_the_whole_module(constructs, flags):
    compilation = constructs(flags)
    module = parse(compilation.ptx)
    whole = assemble(compilation.ptx, compilation.recipe).cubin
    for kernel in module.kernels:
        alone = assemble(print_module(extract(module, kernel.name)), compilation.recipe).cubin
        assert without_offsets(alone, kernel.name) == without_offsets(whole, kernel.name)


def test_only_what_a_kernel_needs_is_kept(constructs):
    module = parse(constructs().ptx)
    alone = extract(module, "initialised")
    assert [function.name for function in alone.functions] == ["initialised"]
    assert {v.name for v in alone.variables} == {"table", "middle", "counter", "packed"}
    names = [function.name for function in extract(module, "recursive").functions]
    assert len(names) == 2
    assert "fibonacci" in "".join(names)


def test_an_indirect_call_may_reach_any_function_whose_address_is_taken(constructs):
    graph = CallGraph(parse(constructs().ptx))
    assert set(graph.callees("indirect")) == {"_Z5twicef", "_Z7squaredf", "_ZNK4Disc4areaEf"}
    (fibonacci,) = graph.callees("recursive")
    assert graph.callees(fibonacci) == [fibonacci]
    assert graph.callees("textured") == []


def test_aliases_are_followed_and_shadowed_names_are_not(kernels):
    graph = CallGraph(parse((kernels / "handwritten.ptx").read_text()))
    expected = {"jumps", "increment", "decrement", "renamed", "original", "stop"}
    assert set(graph.needed_by("jumps")) == expected
