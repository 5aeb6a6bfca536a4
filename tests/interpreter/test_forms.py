"""Each form of instruction that the interpreter models, on awkward operands, beside the GPU."""

import ctypes
import itertools
import random
import re

import numpy as np
import pytest

from regwise.interpreter.floats import FORMATS
from regwise.interpreter.inputs import Inputs
from regwise.interpreter.machine import Machine
from regwise.ptx.parser import parse
from regwise.ptx.types import type_bits
from regwise.toolchain.ptxas import assemble, make_recipe

# Each has its alternatives in braces. An operand is written as its type, the result's first; `T`
# is the instruction's last type, and `D` its first.
FORMS = """
    {add,sub,min,max,mul.lo,mul.hi}.{s,u}{16,32,64} T T T
    {add,sub}.sat.s32 T T T | {add,min,max}.{s,u}16x2 T T T | {min,max}.relu.{s32,s16x2} T T T
    mul.wide.{s,u}16 b32 T T | mul.wide.{s,u}32 b64 T T | mad.wide.{s,u}32 b64 T T b64
    {mad.lo,mad.hi,sad}.{s,u}{16,32,64} T T T T | {mad,mad24}.hi.sat.s32 T T T T
    mul24.{lo,hi}.{s,u}32 T T T | mad24.{lo,hi}.{s,u}32 T T T T | dp4a.{s,u}32.{s,u}32 T T T T
    {div,rem}.{s,u}{32,64} T T T | {abs,neg}.s{16,32,64} T T | {not,cnot}.b{16,32,64} T T
    {popc,clz}.b{32,64} u32 T | brev.b{32,64} T T | bfind{,.shiftamt}.{s,u}{32,64} u32 T
    bfe.{s,u}{32,64} T T u32 u32 | bfi.b{32,64} T T T u32 u32 | prmt.b32 T T T T
    bmsk.{clamp,wrap}.b32 T T T | szext.{clamp,wrap}.{s,u}32 T T T
    {shl.b,shr.u,shr.s}{16,32,64} T T u32 | shf.{l,r}.{clamp,wrap}.b32 T T T T
    set.{eq,lt,ge}.{u32,f32}.{s,u}{16,64} D T T | set.{lo,hs}.s32.u32 D T T
    set.{eq,ne,lt,neu,geu,num,nan}.u32.{f32,f64,f16} D T T | set.{eq,gt}.ftz.f32.f32 D T T
    slct.b32.{s32,f32} D D D T | slct.ftz.b32.f32 D D D T
    testp.{finite,infinite,number,notanumber,normal,subnormal}.f{32,64} pred T
    {add,sub,mul,div}.{rn,rz,rm,rp}{.f32,.ftz.f32,.f64} T T T | {add,mul}.rn.sat.f32 T T T
    fma.{rn,rz,rm,rp}{.f32,.ftz.f32,.sat.f32,.f64} T T T T
    {rcp,sqrt}.{rn,rz,rm,rp}{.f32,.ftz.f32,.f64} T T | {neg,abs}{.f32,.ftz.f32,.f64,.f16,.bf16} T T
    {min,max}{.f32,.ftz.f32,.NaN.f32,.f64,.f16,.bf16} T T T | copysign.f{32,64} T T T
    {add,sub,mul}.rn{.f16,.ftz.f16,.sat.f16,.bf16} T T T | fma.rn{,.relu}.{f16,bf16} T T T T
    cvt{,.sat}.{s,u}8.{s,u}{16,64} b32 T | cvt{,.sat}.{s,u}16.{s,u}{32,64} b32 T
    cvt.{s,u}64.{s,u}{16,32} D T | cvt.sat.u{32,64}.s32 D T | cvt.sat.s32.u{32,64} D T
    cvt.{rni,rzi,rmi,rpi}.{s,u}{16,32,64}.f{16,32,64} D T | cvt.{rmi,rpi}.ftz.s32.f32 D T
    cvt.{rn,rz,rm,rp}.f{16,32,64}.{s,u}{32,64} D T | cvt.{rni,rzi,rmi,rpi}.{f32.f32,f64.f64} D T
    cvt.{rn,rz,rm,rp}.{f16.f32,f16.f64,f32.f64,ftz.f32.f64,bf16.f32} D T
    cvt.{f32.f16,f64.f16,f64.f32,ftz.f64.f32,f32.bf16,sat.f32.f32,ftz.f32.f32} D T
    cvt.{rn,rz}.relu.{f16,bf16}.f32 D T | cvt.rn.{f16x2,bf16x2}.f32 D T T
"""
ROWS = 96
MEMORY = 0x2000_0000_0000


def expanded(pattern):
    parts = re.split(r"\{(.*?)\}", pattern)
    return map("".join, itertools.product(*(part.split(",") for part in parts)))


def forms():
    for form in filter(str.strip, re.split(r"[|\n]", FORMS)):
        pattern, *operands = form.split()
        for name in expanded(pattern):
            types = [word for word in name.split(".") if type_bits(word)]
            yield name, [{"T": types[-1], "D": types[0]}.get(o, o) for o in operands]


def kernel(number, name, types):
    """A thread has a row of eight words: the result, then the operands."""
    widths = ["pred" if type == "pred" else f"b{type_bits(type)}" for type in types]
    registers = [f"%v{n}" for n in range(len(types))]
    loads = (f"ld.global.{widths[n]} %v{n}, [%row+{8 * n}];" for n in range(1, len(types)))
    return f""".visible .entry k{number}(.param .u64 rows) {{
        .reg .b64 %row; .reg .b32 %block;
        {" ".join(f".reg .{w} {r};" for w, r in zip(widths, registers, strict=True))}
        ld.param.u64 %row, [rows]; mov.u32 %block, %ctaid.x; mad.wide.u32 %row, %block, 64, %row;
        {" ".join(loads)}
        {name} {", ".join(registers)};
        {"@%v0 st.global.b32 [%row], 1" if types[0] == "pred" else f"st.{widths[0]} [%row], %v0"};
        ret;
    }}"""


def operand(chance, type):
    bits = type_bits(type)
    if chance.random() < 0.25:
        return chance.getrandbits(bits)
    if form := FORMATS.get(type):
        numbers = (0.5, 1.0, 1.5, 2.5, 255.5, 65520.0, 2.0**31, 2.0**63, chance.uniform(0, 4))
        edges = (0, 1, 1 << form.fraction_bits, form.infinity, *map(form.encode, numbers))
        size = chance.choice(edges) + chance.choice((0, 0, 0, 1, -1))
        return abs(size) | chance.choice((0, form.sign))
    edge = chance.choice((0, 0, 8, 16, 32, 64, 128, 256, 2**15, 2**23, 2**31, 2**32, 2**63))
    return (edge + chance.randint(-2, 2)) % 2**bits


def is_specified(name, types, operands):
    """PTX leaves these to the machine."""
    is_integer_division = name.startswith(("div", "rem")) and types[0] not in FORMATS
    if name.startswith(("bfe", "bfi.")):
        return max(operands[-2:]) < 256
    return not is_integer_division or operands[1] != 0


def canonical(bits, type):
    """Payloads are not modelled."""
    form = FORMATS.get(type)
    return form.nan if form and bits & ~form.sign > form.infinity else bits


@pytest.fixture(scope="module")
def ptx():
    kernels = (kernel(number, *form) for number, form in enumerate(forms()))
    return "\n".join((".version 8.0\n.target sm_90\n.address_size 64", *kernels))


class FirstBlock(Inputs):
    def special(self, name):
        return 0


def interpreted(machine, number, row):
    machine.reset(FirstBlock(0))
    for n, word in enumerate(row):
        machine.memory.store(MEMORY + 8 * n, 8, word)
    machine.run(f"k{number}", [MEMORY])
    return machine.memory.load(MEMORY, 8)


def test_every_form_is_modelled(ptx):
    machine = Machine(parse(ptx))
    for number, (name, types) in enumerate(forms()):
        interpreted(machine, number, [0, *(operand(random.Random(name), t) for t in types[1:])])
        assert not machine.routine(f"k{number}").opaque, name


@pytest.mark.gpu
def test_every_form_gives_the_bits_that_the_gpu_gives(ptx):
    from regwise.device.driver import allocate, check, cu

    check(cu.cuInit(0))
    check(cu.cuCtxSetCurrent(check(cu.cuDevicePrimaryCtxRetain(check(cu.cuDeviceGet(0))))))
    module = check(cu.cuModuleLoadData(assemble(ptx, make_recipe("sm_90")).cubin))
    machine, buffer, wrong = Machine(parse(ptx)), ctypes.c_uint64(int(allocate(64 * ROWS))), []
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(buffer))
    for number, (name, types) in enumerate(forms()):
        chance = random.Random(name)
        rows = np.zeros((ROWS, 8), dtype=np.uint64)
        rows[:, 1 : len(types)] = [[operand(chance, t) for t in types[1:]] for _ in range(ROWS)]
        function = check(cu.cuModuleGetFunction(module, f"k{number}".encode()))
        check(cu.cuMemcpyHtoD(buffer.value, rows.ctypes.data, rows.nbytes))
        shape = (ROWS, 1, 1, 1, 1, 1, 0)
        check(cu.cuLaunchKernel(function, *shape, 0, ctypes.addressof(arguments), 0))
        check(cu.cuMemcpyDtoH(rows.ctypes.data, buffer.value, rows.nbytes))
        for real, *operands in rows[:, : len(types)].tolist():
            ours = interpreted(machine, number, [0, *operands])
            differs = canonical(ours, types[0]) != canonical(real, types[0])
            if differs and is_specified(name, types, operands):
                wrong.append(f"{name} {list(map(hex, operands))}: {ours:#x}, not {real:#x}")
    assert not wrong, "\n".join(wrong)
