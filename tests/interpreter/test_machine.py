import ctypes
import math
import random
import re
import struct
import subprocess
from pathlib import Path

import pytest

from regwise.interpreter.inputs import Inputs
from regwise.interpreter.machine import LimitError, Machine
from regwise.ptx.parser import parse
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.tools import find_tool

ORACLE = Path(__file__).with_name("oracle.cu")
CASES = re.findall(r"^CASE\((\w+),", ORACLE.read_text(), re.MULTILINE)
OUT = 0x2000_0000_0000
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, 1.5, 2.5, math.inf, -math.inf, math.nan, 65520.0, 2.0**31]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    library = tmp_path_factory.mktemp("oracle") / "oracle.so"
    flags = ["-O0", "-frounding-math", "-ffp-contract=off", "-fwrapv", "-fsigned-char", "-w"]
    command = [find_tool("c++").path, *flags, "-shared", "-fPIC", "-x", "c++", ORACLE]
    subprocess.run([*command, "-o", library], check=True)
    return ctypes.CDLL(str(library))


@pytest.fixture(scope="module", params=["-O3", "-G"])
def machine(request):
    return Machine(parse(compile_to_ptx(ORACLE, [request.param, "-fmad=false"], "sm_90").ptx))


def pattern(chance, type):
    """Any bits, or an edge case, or a number near enough to the others to cancel them."""
    way = chance.randrange(4)
    if way == 0:
        return chance.getrandbits(64) >> chance.choice([0, 0, 20, 41])
    if type[0] != "f":
        edge = chance.choice(
            [0, 1 << 7, 1 << 15, 1 << 31, 1 << 32, 1 << 63, chance.getrandbits(64)]
        )
        return (edge + chance.randint(-2, 2)) % 2**64
    number = chance.choice(EDGES) if way == 1 else chance.uniform(-4, 4)
    return int.from_bytes(struct.pack("<f" if type == "f32" else "<d", number), "little")


@pytest.mark.parametrize("case", CASES)
def test_gives_the_bits_that_the_host_gives(case, machine, host):
    chance, expected = random.Random(case), ctypes.c_uint64()
    for _ in range(150):
        arguments = [pattern(chance, case[:3]) for _ in range(3)]
        host[case](ctypes.byref(expected), *map(ctypes.c_uint64, arguments))
        machine.reset(Inputs(0))
        machine.run(case, [OUT, *arguments])
        assert machine.memory.load(OUT, 8) == expected.value, [hex(a) for a in arguments]
    assert not machine.routine(case).opaque


@pytest.mark.parametrize("x", [0.3, 7.25, 123.456])
def test_runs_the_maths_library_with_its_tables_and_slow_paths(machine, x):
    machine.reset(Inputs(0))
    machine.run("library", [OUT, int.from_bytes(struct.pack("<d", x), "little")])
    found = struct.unpack("<5d", machine.memory.load(OUT, 40).to_bytes(40, "little"))
    expected = (math.exp(x), math.log(x), math.sin(x * 1e9), x**2.5, math.atan(x))
    assert found == pytest.approx(expected, rel=1e-15)


def handwritten(body, **options):
    return Machine(
        parse(f""".version 8.0\n.target sm_90\n.address_size 64
        .entry k(.param .u64 out, .param .u32 a, .param .u32 b) {{
            .reg .b64 %out; .reg .b32 %a, %b, %r; .reg .pred %p;
            ld.param.u64 %out, [out]; ld.param.u32 %a, [a]; ld.param.u32 %b, [b];
            {body}
            st.global.u32 [%out], %r; ret;
        }}"""),
        **options,
    )


def result(machine, *arguments, seed=0):
    machine.reset(Inputs(seed))
    machine.run("k", [OUT, *arguments])
    return machine.memory.load(OUT, 4)


def test_an_unknown_instruction_gives_a_value_that_its_inputs_determine():
    machine = handwritten("frobnicate.b32 %r, %a, %b;")
    assert result(machine, 1, 2) == result(machine, 1, 2)
    assert len({result(machine, 1, 2), result(machine, 2, 1), result(machine, 1, 3)}) == 3
    assert [i.opcode for i in machine.routine("k").opaque] == ["frobnicate"]


def test_unfused_multiply_add_rounds_its_product():
    near_one, minus_square = 0x3F800001, 0xBF800002
    body = "fma.rn.f32 %r, %a, %a, %b;"
    assert result(handwritten(body, fuses=False), near_one, minus_square) == 0
    assert result(handwritten(body), near_one, minus_square) == (127 - 46) << 23


def test_made_up_memory_suits_its_use_and_follows_the_seed():
    count = handwritten("ld.global.b32 %r, [%out+64]; mul.lo.s32 %r, %r, 1;")
    number = handwritten("ld.global.b32 %r, [%out+64]; add.f32 %r, %r, 0f00000000;")
    assert all(0 < result(count, seed=seed) < 100 for seed in range(8))
    floats = [result(number, seed=seed) for seed in range(8)]
    assert len(set(floats)) == 8
    assert floats[3] == result(number, seed=3)
    assert all(0x3F000000 <= bits <= 0x3FC00000 for bits in floats)


def test_an_endless_loop_meets_the_limit():
    with pytest.raises(LimitError):
        result(handwritten("again: add.u32 %r, %r, 1; bra again;", step_limit=1000))


@pytest.mark.parametrize(
    "body",
    [
        "cvt.rn.satfinite.f16x2.f32 %r, %a, %b;",
        "cvt.rs.f16x2.f32 %r, %a, %b, %a;",
        "{ .reg .b16 h; cvt.u16.u32 h, %a; add.f32.f16 %r, h, %b; }",
        "fma.rn.oob.f16x2 %r, %a, %b, %a;",
        "sin.approx.ftz.2pi.f32 %r, %a;",
    ],
)
def test_a_form_that_is_not_modelled_is_not_taken_for_a_plainer_one(body):
    machine = handwritten(body)
    result(machine, 1, 2)
    assert len(machine.routine("k").opaque) == 1


@pytest.mark.parametrize(
    ("body", "a", "b", "expected"),
    [
        ("bmsk.wrap.b32 %r, %a, %b;", 33, 2, 6),
        ("bmsk.clamp.b32 %r, %a, %b;", 28, 40, 0xF000_0000),
        ("szext.wrap.s32 %r, %a, %b;", 0x80, 40, 0xFFFF_FF80),
        ("szext.clamp.s32 %r, %a, %b;", 0x80, 40, 0x80),
        ("mov.pred %p, 2; selp.b32 %r, %a, %b, %p;", 5, 7, 5),
        ("slct.b32.f32 %r, %a, 7, %b;", 5, 0x8000_0000, 5),
        ("slct.b32.s32 %r, %a, 7, %b;", 5, 0x8000_0000, 7),
    ],
)
def test_gives_what_the_manual_defines(body, a, b, expected):
    assert result(handwritten(body), a, b) == expected
