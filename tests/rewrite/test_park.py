import re

import pytest

from regwise.build.variants import Builder
from regwise.model.errors import PlanError
from regwise.model.passes import Park
from regwise.model.plan import Plan
from regwise.ptx.parser import parse
from regwise.ptx.pressure import peak_pressure
from regwise.ptx.printer import print_module
from regwise.ptx.syntax import Address
from regwise.ptx.types import type_bits
from regwise.toolchain.ptxas import make_recipe
from tests.rewrite.crowded import CAP, KERNELS, THREADS, builder_for, capped, spilled_bytes

ROOMY = 48 * 1024


def parking(pressure=16, shared_bytes=ROOMY, **settings):
    return capped(Park(pressure=pressure, shared_bytes=shared_bytes, **settings))


def slot_accesses(module):
    return [i for f in module.functions for i in f.instructions if "volatile" in i.modifiers]


def two_loops(plan):
    """The rewrite's labels, branches and accesses to slots, in order."""
    module = parse((KERNELS / "two_loops.ptx").read_text())
    text = print_module(Builder(module, "two_loops", make_recipe("sm_90")).rewritten(plan).module)
    events = re.findall(r"^(\w+:)|(bra)|(ld|st)\.volatile.*?(%(?:n|idle|sum|x|y|p))\b", text, re.M)
    return [" ".join(filter(None, parts)) for parts in events]


@pytest.mark.parametrize("name", ["idle", "prints", "dynamic", "horner_in_place"])
def test_parking_takes_the_place_of_spilling(name):
    builder = builder_for(name)
    assert spilled_bytes(builder.build(capped())) > 0
    parked = builder.build(parking())
    assert (spilled_bytes(parked), parked.resources.registers <= CAP) == (0, True)


def test_stores_stay_out_of_loops_and_values_return_after_them():
    assert two_loops(parking(pressure=3)) == [
        "st %idle", "first:", "bra", "st %sum", "second:", "bra", "ld %idle", "ld %sum",
    ]  # fmt: skip


def test_the_end_of_a_loop_does_not_hold_what_both_its_edges_need():
    builder = builder_for("iterates")
    parked = builder.rewritten(parking(pressure=60)).module
    assert peak_pressure(builder.function).registers > 96
    assert peak_pressure(parked.kernels[0]).registers < 72


def test_a_named_value_is_parked_without_pressure_and_stored_only_when_written():
    assert two_loops(parking(pressure=255, park=("%idle",))) == [
        "st %idle", "first:", "bra", "second:", "bra", "ld %idle",
    ]  # fmt: skip


def test_a_kept_value_stays_and_another_goes():
    builder = builder_for("idle")
    first = builder.rewritten(parking(pressure=40)).moves
    kept = tuple(move.register for move in first[:4])
    second = builder.rewritten(parking(pressure=40, keep=kept)).moves
    assert not {move.register for move in second} & set(kept)
    assert sum(m.size_bytes for m in second) >= sum(m.size_bytes for m in first)


@pytest.mark.parametrize(("name", "shape"), [("idle", "v2.b64"), ("idle_floats", "v4.b32")])
def test_values_that_travel_together_share_sixteen_bytes(name, shape):
    accesses = slot_accesses(builder_for(name).rewritten(parking(pressure=8)).module)
    assert sum(".".join(i.modifiers).endswith(shape) for i in accesses) > len(accesses) / 3


@pytest.mark.parametrize("name", ["idle", "idle_floats", "horner_in_place"])
def test_neighbouring_threads_have_neighbouring_slots(name):
    """A stride of the access's own width is what leaves the banks free of conflicts."""
    module = builder_for(name).rewritten(parking()).module
    strides = {
        i.operands[0]: i.operands[2] for i in module.kernels[0].instructions if i.opcode == "mad"
    }
    accesses = list(slot_accesses(module))
    assert accesses
    for access in accesses:
        (address,) = (operand for operand in access.operands if isinstance(operand, Address))
        assert strides[address.base].value * 8 == type_bits(".".join(access.modifiers[2:]))


def test_slots_are_used_again():
    variant = builder_for("in_turn").build(parking())
    assert variant.resources.shared_bytes < 0.75 * THREADS * sum(
        m.size_bytes for m in variant.moves
    )


def test_the_limit_on_shared_memory_holds_and_is_used():
    builder = builder_for("idle")
    short = builder.build(parking(shared_bytes=4200))
    assert short.resources.shared_bytes == 4096
    assert 0 < spilled_bytes(short) < spilled_bytes(builder.build(capped()))


def test_overflow_leaves_ptxas_nothing_to_choose():
    variant = builder_for("idle").build(parking(shared_bytes=4096, overflow=True))
    assert {move.action for move in variant.moves} == {"parked", "evicted"}
    assert (spilled_bytes(variant), variant.resources.stack_bytes > 0) == (0, True)


def test_dynamic_shared_memory_keeps_its_alignment():
    plan = Plan(max_threads=33, passes=parking().passes)
    assert builder_for("dynamic").build(plan).resources.shared_bytes % 256 == 0


def test_callees_are_copied_and_each_frame_has_its_own_slots():
    builder = builder_for("nested")
    module, variant = builder.rewritten(parking()).module, builder.build(parking())
    originals = [f for f in builder.prepared.functions if not f.is_kernel]
    assert {move.function for move in variant.moves} == {f.name for f in originals}
    assert len(module.variables) == len(originals) == 2
    for original in originals:
        assert not any(
            "volatile" in i.modifiers for i in module.function(original.name).instructions
        )
    assert spilled_bytes(variant) < spilled_bytes(builder.build(capped())) / 4


def test_a_register_of_a_callee_is_named_with_its_function():
    builder = builder_for("nested")
    move = builder.rewritten(parking()).moves[0]
    plan = parking(pressure=255, park=(f"{move.function}:{move.register}",))
    assert builder.rewritten(plan).moves == (move,)


@pytest.mark.parametrize(
    ("name", "plan", "reason"),
    [
        ("recurses", parking(), "none holds a value that can be parked"),
        ("idle", parking(pressure=200), "more than 200 registers"),
        ("idle", parking(shared_bytes=200), "200 bytes of shared memory cannot hold one value"),
        ("idle", Plan(passes=parking().passes), "a bound on the size of a block"),
    ],
)
def test_it_says_why_it_declines(name, plan, reason):
    with pytest.raises(PlanError, match=reason):
        builder_for(name).rewritten(plan)


def test_named_values_that_do_not_fit_are_refused():
    with pytest.raises(PlanError, match="all that is to be parked"):
        two_loops(parking(pressure=255, shared_bytes=4 * THREADS, park=("%idle", "%sum")))
