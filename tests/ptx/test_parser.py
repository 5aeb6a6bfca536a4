import re

import pytest

from regwise.inputs.assembly import build
from regwise.model.errors import RegwiseError
from regwise.ptx import lexer
from regwise.ptx.fingerprint import fingerprint
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.ptx.syntax import (
    Address,
    Float,
    Instruction,
    Integer,
    Label,
    Negated,
    Pair,
    Register,
    Special,
    Symbol,
    Vector,
)
from regwise.toolchain.ptxas import make_recipe

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"


def kernel(body):
    return parse(f"{HEADER}.entry k(.param .u64 out)\n{{\n{body}\n}}").function("k")


def test_operands_are_structured():
    load, compare, store = kernel("""
        .reg .b32 %r<3>; .reg .b64 %rd; .reg .pred p, q;
        ld.param.u64 %rd, [out];
        @!q setp.lt.u32 p|q, %tid.x, 0x10;
        st.global.L1::no_allocate.v2.b32 [%rd+-8], {%r2, 0f3FC00000};""").instructions
    pointer, p, q = Register("%rd", "b64"), Register("p", "pred"), Register("q", "pred")
    assert load.operands == (pointer, Address(Symbol("out", 0)))
    operands = (Pair(p, q), Special("%tid.x"), Integer(16))
    assert compare == Instruction("setp", ("lt", "u32"), operands, Negated(q), line=9)
    assert store.modifiers == ("global", "L1::no_allocate", "v2", "b32")
    address, vector = store.operands
    assert (address.base, address.offset) == (pointer, -8)
    assert vector == Vector((Register("%r2", "b32"), Float(0x3FC00000, 32)))
    assert vector.elements[1].value == 1.5


def test_an_inner_name_shadows_an_outer_one_from_its_declaration_on():
    instructions = kernel("""
        .reg .b32 t;
        { mov.b32 t, 0; .reg .b64 t; mov.b64 t, 1; { mov.b64 t, 2; } }
        { .reg .b64 t; mov.b64 t, 3; }
        mov.b32 t, 4;""").instructions
    assert [i.operands[0].scope for i in instructions] == [0, 1, 1, 3, 0]


def test_a_label_is_seen_from_the_whole_of_its_scope():
    instructions = kernel("{ bra done; done: } { { bra done; } } bra done; done: ret;").instructions
    assert [i.operands[0].scope for i in instructions[:3]] == [1, 0, 0]


def test_instructions_know_their_line_of_ptx_and_of_source(constructs, kernels):
    ptx = constructs("-lineinfo").ptx
    module, lines = parse(ptx), ptx.split("\n")
    for function in module.functions:
        assert all(i.opcode in lines[i.line - 1] for i in function.instructions)
    source = (kernels / "constructs.cu").read_text().split("\n")
    places = (instruction.location for instruction in module.function("inlined").instructions)
    place = next(p for p in places if p.inlined_at and p.inlined_at.inlined_at)
    assert module.files[place.file].endswith("constructs.cu")
    assert "float inner(" in source[place.line - 1]
    assert "float outer(" in source[place.inlined_at.line - 1]
    assert "outer(v.x)" in source[place.inlined_at.inlined_at.line - 1]


def test_labels_that_clang_leaves_inside_a_call_move_before_it():
    label, _, call = kernel("call.uni (out),\ntmp3:\n.loc 1 7 2\nf,\n(\nout\n);").statements
    assert isinstance(label, Label)
    assert (call.operands[1], call.location.line) == (Symbol("f"), 7)


def test_the_way_a_file_was_saved_makes_no_difference(kernels):
    text = (kernels / "handwritten.ptx").read_text()
    saved = '\ufeff/* é } " */' + text.replace("\n", " // \ufffd {\r\n") + "\0\0"
    assert print_module(parse(saved)) == print_module(parse(text))
    lines = [[i.line for i in parse(t).function("jumps").instructions] for t in (text, saved)]
    assert lines[0] == lines[1]


def test_the_metadata_that_opencl_appends_is_passed_over():
    kernel = ".version 9.0\n.target sm_90\n.entry k()\n.reqntid 64, 1, 1\n{\nret;\n}\n"
    metadata = '.metadata_section {\n.metadata 0 {\n"k",\n"reqd_work_group_size(64,1,1)"\n}\n}\n'
    assert print_module(parse(kernel + metadata)) == print_module(parse(kernel))


def test_braces_and_comment_marks_in_strings_are_text():
    module = parse(f'{HEADER}.file 1 "a//b/*{{.cu"\n.entry k() {{ .pragma "}}"; ret; }}')
    assert module.files == {1: "a//b/*{.cu"}
    assert len(module.function("k").statements) == 2


def test_one_kernel_is_read_without_parsing_the_others():
    module = parse(f"{HEADER}.entry broken() {{ ?! }}\n.entry k() {{ ret; }}")
    assert fingerprint(module, "k") == fingerprint(parse(f"{HEADER}.entry k() {{ ret; }}"), "k")
    with pytest.raises(RegwiseError, match="line 4"):
        print_module(module)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("// nothing\n", "a.ptx is empty"),
        ("int main() { return 0; }", "line 1: expected"),
        ("hello world;", "holds no PTX instruction"),
        ("\x7fELF\x02\x01\0\0x", "bytes that are not text"),
        (".version eight", "line 1: expected a version"),
        (HEADER + HEADER, "line 4: a second module"),
        (HEADER + "/* open", "line 4: this comment is never closed"),
        (HEADER + ".entry k()\n{\nret;", "line 5: this `{` is never closed"),
        (HEADER + ".entry k(.param .u64 a,", "line 4: expected a state space"),
        (HEADER + ".entry k()", "line 4: expected the body of k"),
        (HEADER + ".global x;", "line 4: expected a type"),
        (HEADER + ".global .u32 x[] = {1,\n2 3};", "line 5: expected `,` or `}`"),
        (HEADER + ".entry k() {\nmov.b32 a, 1\nret; }", "`;` in the `mov` of line 5"),
        (HEADER + ".entry k() { mov.b32 a, 09; }", "expected a number, found `09`"),
        (HEADER + ".entry k() { mov.b32 a, 1_0; }", "expected a number, found `1_0`"),
        (HEADER + ".entry k() { mov.b32 a, -(b+1); }", "`-` needs a constant"),
        (HEADER + ".section .a { .b64; }", "expected a value"),
        (HEADER + ".global .u32 x[3U-6];", "expected `]`"),
        (HEADER + ".entry k() { t: .branchtargets " + "L<99>, " * 99 + "L; }", "more labels"),
        (HEADER + ".entry k() { mov.b32 a, 1/0; }", "divided by zero"),
        (HEADER + ".entry k() { a: a: ret; }", "`a` is defined twice"),
        (HEADER + ".entry k() { t: .branchtargets L<999>; }", "more labels"),
        (HEADER + ".entry k() " + "{" * 5000 + "}" * 5000, "deeper than the limit of 64"),
        *(
            (HEADER + f".entry k() {{ mov.b32 a, {start * 5000}; }}", "deeper than the limit of 64")
            for start in ("(", "[", "-", "1?", "a[", "1+(")
        ),
    ],
    ids=lambda value: value[-24:].encode("unicode_escape").decode(),
)
def test_bad_text_is_refused_with_its_line_and_cause(text, message):
    with pytest.raises(RegwiseError, match=re.escape(message)):
        print_module(parse(text, "a.ptx"))


def test_text_past_the_size_limit_is_refused():
    with pytest.raises(RegwiseError, match="limit of 256 MiB"):
        parse(" " * (lexer.MAX_CHARACTERS + 1))


def test_an_endless_chain_of_inlining_is_cut():
    body = ".loc 1 2 3, function_name f, inlined_at 1 2 3\n" * 5000 + "ret;"
    location, depth = kernel(body).instructions[0].location, 0
    while location := location.inlined_at:
        depth += 1
    assert 0 < depth <= 256


def test_an_unknown_function_lists_the_kernels():
    with pytest.raises(RegwiseError, match="its kernels are: k"):
        parse(f"{HEADER}.entry k() {{ ret; }}").function("j")


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        (".reg .b32 %r<4000000000>;", "more names than the limit"),
        (".reg .b32 a, %r< 0x1000001 >;", "more names than the limit"),
        (".global .align 1073741824 .b8 a;", "alignment is past the limit"),
        (".global .u64 a[20000][20000] = {1};", "larger than the limit of 1 GiB"),
        (".global .v4 .u32 a, b[100000000] = {{1}};", "larger than the limit of 1 GiB"),
        (".const .b8 a[2000000000];", "larger than the limit of 1 GiB"),
    ],
)
def test_what_would_cost_ptxas_gigabytes_is_refused_before_any_body_is_read(declaration, words):
    text = f"{HEADER}.entry k() {{\n{declaration} }}"
    with pytest.raises(RegwiseError, match=f"line 5: .*{words}"):
        parse(text)
    with pytest.raises(RegwiseError, match=words):
        build(text, make_recipe("sm_90"))


def test_a_large_array_without_values_and_a_comment_cost_nothing():
    text = f"{HEADER}.const .u32 c;\n.global .b8 a[100000000000]; // bitset<4000000000>"
    assert parse(text).variables[1].dimensions == (100_000_000_000,)
    assert build(text, make_recipe("sm_90")).cubin.kernels == ()
