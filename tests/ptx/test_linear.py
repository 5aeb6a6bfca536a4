"""Sums against the interpreter, on random integer code and on inputs that make it wrap."""

import random
from collections import defaultdict

import pytest

from regwise.checker.sums import Sums
from regwise.interpreter.inputs import Inputs
from regwise.interpreter.machine import Machine
from regwise.ptx.linear import Algebra, Sum, integer_bits
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Register
from regwise.rewrite.analyses.integers import Integers

OUT = 0x2000_0000_0000
# A lower-case letter is a register of 16 (h), 32 (r) or 64 (d) bits; K is a constant, S a shift.
FORMS = """
add.s32 r,r,r; add.s32 r,r,K; sub.s32 r,r,r; neg.s32 r,r; not.b32 r,r; mul.lo.s32 r,r,K;
mul.lo.s32 r,r,r; mad.lo.s32 r,r,K,r; shl.b32 r,r,S; shr.s32 r,r,S; shr.u32 r,r,S; or.b32 r,r,S;
and.b32 r,r,K; min.s32 r,r,K; max.s32 r,r,r; min.u32 r,r,r; max.u32 r,r,K; div.s32 r,r,7;
div.u32 r,r,3; rem.s32 r,r,5; rem.u32 r,r,12; mul.wide.s32 d,r,K; mul.wide.u32 d,r,8;
mad.wide.s32 d,r,r,d; cvt.s64.s32 d,r; cvt.u64.u32 d,r; cvt.u32.u64 r,d; add.s64 d,d,d;
shl.b64 d,d,S; shr.s64 d,d,S; cvt.u16.u32 h,r; cvt.s32.s16 r,h; cvt.s32.s8 r,r; cvt.u8.u32 h,r;
mul.wide.u16 r,h,h; add.s16 h,h,h
"""
EDGES = [0, 1, -1, 2, 255, 2**15, 2**20, 2**30, 2**31 - 1, -(2**31), -77]
PROLOGUE = """
.version 8.0 .target sm_90 .address_size 64
.entry k(.param .u64 out, .param .u32 a, .param .u32 b, .param .u8 c) {
.reg .b16 %h<99>; .reg .b32 %r<99>; .reg .b64 %d<99>, %out;
ld.param.u64 %out, [out]; ld.param.u32 %r0, [a]; ld.param.u32 %r1, [b]; ld.param.s8 %h0, [c];
mov.u32 %r2, %tid.x; mov.u32 %r3, %ctaid.x; mov.u32 %r4, %ntid.x; ld.param.s32 %d0, [b];
"""
BITS = {"h": 16, "r": 32, "d": 64}


def random_code(chance):
    counts, lines = {"h": 1, "r": 5, "d": 1}, []
    for _ in range(60):
        name, kinds = chance.choice(FORMS.split(";")).split()
        result, *sources = kinds.split(",")
        draws = {"K": chance.choice(EDGES), "S": chance.choice((0, 1, 3, 31))}
        operands = [
            f"%{kind}{chance.randrange(counts[kind])}" if kind in BITS else draws.get(kind, kind)
            for kind in sources
        ]
        lines.append(f"{name} %{result}{counts[result]}, {', '.join(map(str, operands))};")
        counts[result] += 1
    registers = [Register(f"%{k}{n}", f"b{BITS[k]}") for k in BITS for n in range(counts[k])]
    lines += [f"st.global.{r.type} [%out+{8 * n}], {r.name};" for n, r in enumerate(registers)]
    return parse("\n".join([PROLOGUE, *lines, "ret; }"])), registers


@pytest.mark.parametrize("seed", range(60))
def test_bounds_and_differences_hold_for_every_input(seed):
    chance = random.Random(seed)
    module, registers = random_code(chance)
    kernel, a, blocks = module.kernels[0], chance.choice(EDGES), chance.choice((4, 2**31 - 1))
    fixed = chance.choice(({}, {"1+0:4": a, "%ntid.x": 64}))
    algebra = Algebra(kernel, fixed, (blocks, 1, 1))
    integers, last = Integers(kernel, algebra), len(kernel.instructions) - 1
    machine = Machine(module)
    for _ in range(8):
        inputs = Inputs(0)
        sizes = {"%tid.x": chance.choice((0, 63)), "%ctaid.x": chance.choice((0, blocks - 1))}
        inputs.special = (sizes | {"%ntid.x": 64}).get
        machine.reset(inputs)
        machine.run("k", [OUT, a % 2**32, chance.choice(EDGES) % 2**32, chance.choice((3, 200))])
        variable_parts = defaultdict(set)
        for number, register in enumerate(registers):
            value, bits = integers.before(last, register), integer_bits(register)
            actual = machine.memory.load(OUT + 8 * number, bits // 8)
            low, high = algebra.bounds(value)
            assert (actual - low) % 2**bits <= high - low, register
            variable_parts[value.terms, bits].add((actual - value.constant) % 2**bits)
        assert {len(parts) for parts in variable_parts.values()} == {1}


LOOP = f"""{PROLOGUE}
.reg .pred %p;
add.s32 %r5, %r2, 4;
setp.eq.s32 %p, %r0, 0;
@%p bra skip;
add.s32 %r6, %r5, 1;
skip: add.s32 %r7, %r5, 2;
again: add.s32 %r8, %r5, 0;
add.s32 %r5, %r5, 1;
@%p mov.u32 %r2, 0;
@%p bra again;
ret; }}
"""


@pytest.mark.parametrize("side", ["rewrite", "checker"])
def test_a_register_is_known_only_where_one_write_is_sure_to_be_the_last(side):
    kernel = parse(LOOP).kernels[0]
    algebra, last = Algebra(kernel, {}), len(kernel.instructions) - 1
    at = Integers(kernel, algebra).before if side == "rewrite" else Sums(kernel, algebra).held
    thread = at(8, Register("%r2", "b32"))
    r2, r5, r6, r7, r8 = (at(last, Register(f"%r{n}", "b32")) for n in (2, 5, 6, 7, 8))
    assert r7 == thread.plus(Sum(6))
    assert r5 == r8.plus(Sum(1))
    assert all(value.terms not in ((), thread.terms) for value in (r2, r6, r8))
