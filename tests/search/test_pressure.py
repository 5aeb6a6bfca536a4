import pytest

from regwise.hardware.architectures import DEFAULT_BLOCK_SHARED_BYTES
from regwise.hardware.occupancy import occupancy
from regwise.model.passes import Park, Recompute, Reload
from regwise.search.proposals.pressure import nearby, plans_for
from tests.rewrite.crowded import CAP, THREADS, builder_for, capped, spilled_bytes


def plans(name, registers=CAP, blocks=8, dynamic_shared_bytes=0, **priorities):
    return plans_for(
        builder_for(name),
        registers=registers,
        threads=THREADS,
        blocks=blocks,
        dynamic_shared_bytes=dynamic_shared_bytes,
        **priorities,
    )


@pytest.mark.parametrize(
    ("name", "kind"), [("fields", Recompute), ("horner", Reload), ("idle", Park)]
)
def test_the_first_guess_is_the_cheapest_remedy_and_meets_the_cap(name, kind):
    first, *others = plans(name)
    assert [type(settings) for settings in first.passes] == [kind]
    assert spilled_bytes(builder_for(name).build(first)) == 0
    for plan in others:
        assert builder_for(name).rewritten(plan).moves


def test_a_kernel_that_fits_gets_no_plan():
    assert plans("idle", registers=255, blocks=1) == []


@pytest.mark.parametrize(("blocks", "dynamic_bytes"), [(32, 0), (16, 9000), (1, 40000)])
def test_slots_cost_no_resident_block_and_stay_within_the_default(blocks, dynamic_bytes):
    (settings,) = plans("dynamic", blocks=blocks, dynamic_shared_bytes=dynamic_bytes)[0].passes

    def fits(size):
        is_resident = occupancy("sm_90", CAP, THREADS, size).blocks >= blocks
        return is_resident and size <= DEFAULT_BLOCK_SHARED_BYTES

    assert fits(settings.shared_bytes + dynamic_bytes)
    assert not fits(settings.shared_bytes + dynamic_bytes + 256)


def test_every_plan_parks_what_is_named():
    register = builder_for("horner").rewritten(capped(Reload(pressure=16))).moves[0].register
    offered = list(plans("horner", park=(register,)))
    assert offered
    for plan in offered:
        moves = builder_for("horner").rewritten(plan).moves
        assert [move.action for move in moves if move.register == register] == ["parked"]


@pytest.mark.parametrize(("pressure", "moves_more"), [(44, True), (16, False)])
def test_refinement_follows_the_cubin(pressure, moves_more):
    variant = builder_for("idle").build(capped(Park(pressure=pressure, shared_bytes=48 * 1024)))
    assert (spilled_bytes(variant) > 0) == moves_more
    assert (next(nearby(variant)).passes[0].pressure < pressure) == moves_more


def test_a_plan_without_these_passes_has_no_neighbours():
    assert list(nearby(builder_for("idle").build(capped()))) == []
