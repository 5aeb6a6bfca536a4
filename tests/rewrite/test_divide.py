import ctypes
import functools
import itertools
import math
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from regwise.binary.cubin import Cubin
from regwise.build.variants import Builder
from regwise.hardware.gpus import default_arch
from regwise.interpreter.floats import F64
from regwise.interpreter.inputs import Inputs
from regwise.interpreter.machine import Machine
from regwise.model.errors import PlanError
from regwise.model.passes import Divide
from regwise.model.plan import Plan
from regwise.ptx.parser import parse
from regwise.rewrite.dividing.quotients import is_division
from regwise.sass.disassembly import disassemble
from regwise.search.proposals.divide import divides
from regwise.toolchain.nvcc import compile_to_ptx

KERNELS = Path(__file__).parent / "kernels"
OPERATIONS = [
    "quotient", "reciprocal", "root", "of_constant", "by_constant", "by_negative", "by_all_ones",
]  # fmt: skip
NAMES = [f"{name}_{type}" for name in OPERATIONS for type in ("double", "float")]
OUT, IN = 0x2000_0000_0000, 0x2100_0000_0000
PLAN = Plan(passes=(Divide(),))
EDGES = [0.0, -0.0, 5e-324, -1e-300, 1e300, math.inf, math.nan, -3.0, 800.0]


@functools.cache
def compiled(file, arch):
    found = compile_to_ptx(KERNELS / file, [], arch)
    return parse(found.ptx), found.recipe


@functools.cache
def builder(file, name, arch="sm_90"):
    module, recipe = compiled(file, arch)
    return Builder(module, name, recipe)


class Counting(Machine):
    """Counts the original divisions that run, which a shortcut that holds skips."""

    divisions = 0

    def instrument(self, routine, position, instruction, step):
        def counted(registers):
            self.divisions += 1
            step(registers)

        return counted if is_division(instruction) else step

    def outputs(self, name, argument, values=()):
        self.reset(Inputs(0))
        self.divisions = 0
        for number, value in enumerate(values):
            self.memory.store(argument + 8 * number, 8, F64.encode(value))
        self.run(name, [OUT, argument])
        return dict(self.memory.written)


def machines(file, name, plan=PLAN):
    each = builder(file, name)
    return Counting(each.prepared), Counting(each.rewritten(plan).module)


@pytest.mark.parametrize("name", [*NAMES, "library_double"])
def test_shortcuts_round_as_exact_arithmetic_does(name):
    original, rewritten = machines("division.cu", name)
    assert rewritten.outputs(name, 200) == original.outputs(name, 200)
    assert 0 < rewritten.divisions < 0.8 * original.divisions


@pytest.mark.parametrize("name", ["shared_divisor", "gates", "looked_up", "overlapping"])
@pytest.mark.parametrize("group", [1, 8])
def test_ordinary_numbers_take_the_shortcut_and_the_others_fall_back(name, group):
    original, rewritten = machines("rates.cu", name, Plan(passes=(Divide(group=group),)))
    ordinary = [2.5, 0.7, 1.1, 9.0]
    assert rewritten.outputs(name, OUT, ordinary) == original.outputs(name, OUT, ordinary)
    assert rewritten.divisions == 0
    for number, edge in itertools.product(range(4), EDGES):
        values = [edge if n == number else value for n, value in enumerate(ordinary)]
        assert rewritten.outputs(name, OUT, values) == original.outputs(name, OUT, values)


def test_a_zero_is_divided_on_the_shortcut():
    _, rewritten = machines("rates.cu", "shared_divisor")
    rewritten.outputs("shared_divisor", IN, [-2.0, 0.0, -0.0, 0.0])
    assert rewritten.divisions == 0


def test_divisions_by_one_value_share_a_reciprocal_and_a_test():
    done = builder("rates.cu", "shared_divisor").rewritten(PLAN)
    instructions = done.module.function("shared_divisor").instructions
    assert sum(i.opcode == "rcp" for i in instructions) == 1
    assert sum(bool(i.guard) for i in instructions) == 1
    assert [move.text for move in done.moves] == ["3 divisions and roots"]


def test_it_declines_with_nothing_to_do():
    assert not divides(builder("rates.cu", "plain"))
    with pytest.raises(PlanError, match="no correctly rounded division"):
        builder("rates.cu", "plain").build(PLAN)


def test_every_proposal_builds_something_different():
    gates = builder("rates.cu", "gates")
    plans = [Plan(), *(Plan(passes=(settings,)) for settings in divides(gates))]
    assert len({gates.build(plan).code for plan in plans}) == 4


@pytest.mark.parametrize(
    ("name", "seed"), [("reciprocal_double", "0x300402"), ("root_double", "0xfcb00000|-0x3500000")]
)
def test_ptxas_still_takes_the_steps_and_the_seed_that_the_lemma_copies(name, seed):
    each = builder("division.cu", name)
    cubin = Cubin(each.build(Plan()).cubin)
    functions = disassemble(cubin.data, cubin.routines(name))
    stock = next(f for f in functions if f.symbol == name).instructions
    theirs = Counter(i.opcode for i in stock)
    ours = Counter(
        i.opcode
        for i in each.rewritten(PLAN).module.function(name).instructions
        if i.modifiers == ("rn", "f64")
    )
    assert (ours["fma"], ours["mul"]) == (theirs["DFMA"], theirs["DMUL"])
    assert any(re.fullmatch(seed, operand) for i in stock for operand in i.operands)


@pytest.mark.gpu
def test_on_the_gpu_four_billion_operands_of_each_operation_give_the_same_bits():
    from regwise.device.driver import allocate, check, cu

    blocks, threads, rounds = 1024, 256, 2**14
    check(cu.cuInit(0))
    check(cu.cuCtxSetCurrent(check(cu.cuDevicePrimaryCtxRetain(check(cu.cuDeviceGet(0))))))
    out = allocate(8 * blocks * threads)
    values = [ctypes.c_uint64(out), ctypes.c_uint32(rounds)]
    pointers = (ctypes.c_void_p * 2)(*map(ctypes.addressof, values))

    def digests(name, plan):
        cubin = builder("division.cu", name, default_arch()).build(plan).cubin
        function = check(cu.cuModuleGetFunction(check(cu.cuModuleLoadData(cubin)), name.encode()))
        found = np.zeros(blocks * threads, dtype=np.uint64)
        check(cu.cuMemcpyHtoD(out, found.ctypes.data, found.nbytes))
        shape = (blocks, 1, 1, threads, 1, 1)
        check(cu.cuLaunchKernel(function, *shape, 0, 0, ctypes.addressof(pointers), 0))
        check(cu.cuMemcpyDtoH(found.ctypes.data, out, found.nbytes))
        return found

    differing = {}
    for name in [*NAMES, "library_double"]:
        expected = digests(name, Plan())
        assert np.unique(expected).size == expected.size
        differing[name] = int(np.count_nonzero(digests(name, PLAN) != expected))
    assert differing == dict.fromkeys(differing, 0)
