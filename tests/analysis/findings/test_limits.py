"""Spills, caps, bounds and occupancy."""

import re
from pathlib import Path

import pytest

from regwise import explain
from regwise.hardware.occupancy import largest_block, occupancy

KERNELS = Path(__file__).parent / "kernels"


@pytest.fixture(scope="module")
def pressure(explained):
    return explained("pressure.cu", block=256)


def remedies(finding):
    return " ".join(remedy.text for remedy in finding.remedies)


def test_a_spill_in_a_loop_is_named_and_a_higher_cap_shows_its_cost(pressure):
    finding = pressure.only("bounded", "spill")
    assert (finding.severity, finding.loop_depth) == ("warning", 1)
    assert finding.names[0].startswith("state[")
    raised = finding.remedies[0]
    assert "3 blocks in place of 4" in raised.text
    assert "`__launch_bounds__(256, 3)`" in raised.text
    assert (raised.compiled.blocks, raised.compiled.spill_store_bytes) == (3, 0)


def test_saves_around_calls_are_not_laid_to_the_variables_that_spilled(explained):
    report = explained("saves.cu")
    finding = report.only("saves", "spill")
    traffic = report.kernels["saves"].traffic
    own, saved = (sum(t.store_bytes for t in traffic if t.kind == k) for k in ("spill", "save"))
    assert saved > own > 0
    assert f": {own} B stored" in finding.message
    assert f"callees save {saved} B" in finding.message
    assert "inlined" in finding.help


def test_no_cap_is_advised_at_255(pressure):
    assert not re.search(r"allow \d+|maxnreg", remedies(pressure.only("beyond_255", "spill")))


def test_shared_spilling_is_advised_only_where_it_works(pressure):
    (moved,) = (r for r in pressure.only("bounded", "spill").remedies if "smem" in r.text)
    assert moved.compiled.shared_bytes > 0
    assert moved.compiled.spill_store_bytes < pressure.kernels["bounded"].spills.store_bytes
    for kernel in ("dynamic_shared", "printing"):
        assert "smem" not in remedies(pressure.only(kernel, "spill"))


def test_cannot_launch_gives_the_largest_block_and_the_cap_that_fits(explained, pressure):
    report = explained("pressure.cu", block=512, kernel="large")
    finding = report.kernels["large"].findings[0]
    largest = largest_block("sm_90", report.kernels["large"].registers.allocated)
    assert (finding.code, finding.severity) == ("cannot-launch", "error")
    assert f"the largest block is {largest}, and the cap that fits is 128" in finding.message
    assert finding.remedies[0].compiled.blocks == 1
    assert finding.remedies[0].compiled.spill_store_bytes > 0
    assert pressure.codes("large") == []


def test_too_much_shared_memory_cannot_launch_and_gets_no_cap():
    report = explain(
        KERNELS / "pressure.cu",
        kernel="large",
        arch="sm_90",
        dynamic_shared_bytes=300_000,
        flags=["-lineinfo"],
    )
    (finding,) = report.kernels[0].findings
    assert finding.code == "cannot-launch"
    assert "232,448 B at most" in finding.message


def test_occupancy_step_names_values_and_reaches_the_step(pressure):
    kernel, finding = pressure.kernels["just_over"], pressure.only("just_over", "occupancy-step")
    assert f"are {kernel.registers.allocated - 128} above a step" in finding.message
    assert finding.names
    capped = finding.remedies[0]
    assert capped.compiled.blocks == occupancy("sm_90", 128, 256).blocks > kernel.occupancy.blocks
    assert ("spills" in capped.text) == (capped.compiled.spill_store_bytes > 0)


def test_a_cap_that_buys_occupancy_is_not_too_few(pressure):
    assert pressure.codes("capped") == pressure.codes("bounded") == ["spill"]


def test_a_cap_that_buys_nothing_comes_before_its_spills(explained):
    by_flag = explained("flagged.cu", block=32)
    by_bounds = explained("pressure.cu", block=256)
    for report, kernel, origin in [
        (by_flag, "obeys", "`-maxrregcount`"),
        (by_bounds, "held_by_shared", "its launch bounds"),
    ]:
        assert report.codes(kernel) == ["too-few-registers", "spill"]
        finding = report.only(kernel, "too-few-registers")
        assert origin in finding.message
        assert finding.remedies[0].compiled.spill_store_bytes == 0
        assert finding.remedies[0].compiled.blocks == report.kernels[kernel].occupancy.blocks


def test_a_cap_in_a_cubin_is_found_too(explained, compiled):
    cubin = compiled("flagged.cu", "cubin", "sm_86", "-maxrregcount=40")
    report = explained(cubin, arch="sm_86", block=32)
    assert report.only("obeys", "too-few-registers").help.endswith("(not compiled)")
    assert "ignored-setting" in report.codes("overrides")


def test_maxrregcount_under_bounds_gets_bounds_that_keep_it(explained):
    report = explained("flagged.cu", block=32)
    assert report.kernels["overrides"].registers.allocated > 40
    assert report.only("overrides", "ignored-setting").remedies[0].compiled.registers <= 40
    assert "ignored-setting" not in report.codes("obeys")


def test_a_minimum_block_count_that_cannot_be_met(pressure):
    finding = pressure.only("too_many_blocks", "ignored-setting")
    assert "`__launch_bounds__(1024, 2)`" in finding.help
    assert (
        finding.remedies[0].compiled.blocks > pressure.kernels["too_many_blocks"].occupancy.blocks
    )


def test_dropped_setmaxnreg_and_serialised_wgmma(explained):
    report = explained("hopper.cu", arch="sm_90a")
    dropped = report.only("no_minimum", "ignored-setting")
    assert "`__launch_bounds__(384, 1)`" in dropped.help
    assert (
        dropped.remedies[0].compiled.registers
        == report.kernels["silent_minimum"].registers.allocated
    )
    assert report.only("serialised", "ignored-setting").names == ("wgmma",)


@pytest.mark.long
def test_unlinked_names_the_callee_and_the_count_that_linking_gives(explained, nvcc, tmp_path):
    report = explained("relocatable.cu")
    assert report.only("calls_out", "unlinked").names == ("physics::elsewhere",)
    finding = report.only("calls_hungry", "unlinked")
    assert finding.names == ("hungry",)
    linked = tmp_path / "linked.cubin"
    sources = [KERNELS / "relocatable.cu", KERNELS / "physics.cu"]
    nvcc("-arch=sm_90", "-rdc=true", "-dlink", "-cubin", *sources, "-o", linked, arch=False)
    final = explained(linked)
    assert f"`hungry` needs {final.kernels['calls_hungry'].registers.allocated}" in finding.message
    assert "unlinked" not in final.codes("calls_out")
