"""The estimate reads loops and memory traffic from raw bits. nvdisasm is the oracle."""

from pathlib import Path

import pytest

from regwise.binary.cubin import Cubin
from regwise.binary.encoding import INSTRUCTION_BYTES, float_arithmetic, memory_traffic
from regwise.build.variants import Builder
from regwise.model.plan import Plan
from regwise.ptx.parser import parse
from regwise.sass.disassembly import disassemble
from regwise.sass.program import Program
from regwise.search.estimate import estimate, instruction_weights, relative_cost
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import assemble, make_recipe

SPACES = {"LDL": "local", "STL": "local", "LDS": "shared", "STS": "shared"}
SPACES |= dict.fromkeys(("LD", "ST", "LDG", "STG"), "global")


@pytest.fixture(scope="module")
def ptx():
    return compile_to_ptx(Path(__file__).parent / "loops.cu", (), "sm_75").ptx


@pytest.mark.parametrize("generation", [75, 90, 120])
def test_weights_and_traffic_agree_with_the_listing(ptx, generation):
    cubin = Cubin(assemble(ptx, make_recipe(f"sm_{generation}")).cubin)
    (routine,) = cubin.routines("nested")
    steps = list(Program("nested", disassemble(cubin.data, [routine])).steps())
    weights = instruction_weights(routine, generation)
    for step in steps:
        share = 1 / 64 if step.body.function.is_library_routine else 1
        weight = weights[step.instruction.offset // INSTRUCTION_BYTES]
        assert weight == share * 8**step.loop_depth, step.instruction
    assert {step.loop_depth for step in steps} == {0, 1, 2, 3}
    assert sum(map(bool, weights)) == len(steps)

    listed = {s.instruction.offset: SPACES.get(s.instruction.opcode) for s in steps}
    read = {offset: space for offset, space, _ in memory_traffic(routine.code)}
    assert read == {offset: space for offset, space in listed.items() if space}
    assert set(read.values()) == {"local", "shared", "global"}
    arithmetic = {kind + operation for kind in "FD" for operation in ("ADD", "MUL", "FMA")}
    computing = [s.instruction.offset for s in steps if s.instruction.opcode in arithmetic]
    assert sorted(computing) == list(float_arithmetic(routine.code)) != []


def test_spills_in_a_loop_cost_more_the_more_there_are(ptx):
    builder = Builder(parse(ptx), "crowded", make_recipe("sm_90"))
    plans = (Plan(), Plan(max_registers=40), Plan(max_registers=24))
    roomy, tight, starved = (estimate(builder.build(plan)) for plan in plans)
    assert 0 == roomy.local_words < tight.local_words < starved.local_words
    assert roomy.cost < tight.cost < starved.cost


def test_a_loop_that_ptxas_unrolls_is_not_taken_for_a_dearer_one(ptx):
    def summing(text):
        return Builder(parse(text), "summed", make_recipe("sm_90")).build(Plan())

    rolled, unrolled = summing(ptx), summing(ptx.replace('.pragma "nounroll";', ""))
    assert estimate(unrolled).cost > 2 * estimate(rolled).cost
    assert 0.5 < relative_cost(unrolled, rolled) < 1 < relative_cost(rolled, unrolled) < 2
