"""What each value must be is known from how the kernels are built, and from offsets in the code."""

import functools
from pathlib import Path

import pytest

from regwise.analysis.explain import study
from regwise.analysis.listings import start_listings
from regwise.sass.moves import address_offset
from regwise.toolchain.nvcc import compile_to_ptx

HERE = Path(__file__).parent
KERNELS = HERE.parents[1] / "kernels"
ARCHS = ["sm_75", "sm_90", "sm_120"]


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    @functools.cache
    def read(path, arch):
        if path.suffix == ".cu":
            ptx = compile_to_ptx(path, (), "sm_75").ptx
            path = tmp_path_factory.mktemp("ptx") / "kernel.ptx"
            path.write_text(ptx)
        found = study(path, arch=arch)
        start_listings([each.subject for each in found])  # one run of nvdisasm for all
        return {each.kernel.name: each for each in found}

    return read


def steps_of(values, *opcodes):
    return [step for step in values.steps() if step.instruction.opcode in opcodes]


def stored_values(values):
    """By the offset that they are stored at."""
    return {
        address_offset(step.instruction): values.read_by(step)[
            step.instruction.operands[-1].removesuffix(".reuse")
        ]
        for step in steps_of(values, "STG")
    }


def results(values, register):
    tied = (value for value in values.all if value.tie and value.tie.role == "result")
    return [value for value in tied if value.tie.register.name == register]


@pytest.mark.parametrize("arch", ARCHS)
def test_a_value_is_followed_through_spills_loops_and_calls(studies, arch):
    values = studies(HERE / "carried.cu", arch)["carried"].values
    stored = stored_values(values)
    assert sum(bool(value.spills) for value in stored.values()) > 20
    for i in range(40):
        value = stored[256 * i]
        [load] = value.definitions
        assert (load.instruction.opcode, value.size_bytes) == ("LDG", 8)
        assert address_offset(load.instruction) == 256 * (7 * i % 40)
        assert value.tie.instruction.operands[1].offset == 256 * (7 * i % 40)
        assert value.tie.certain


@pytest.mark.parametrize("arch", ARCHS)
def test_merged_loads_are_told_apart(studies, arch):
    values = studies(HERE / "traps.ptx", arch)["merged"].values
    assert len(steps_of(values, "LDS")) == 1
    ties = {offset: value.tie for offset, value in stored_values(values).items()}
    assert {o: (t.register.name, t.certain) for o, t in ties.items()} == {
        128 * i: (f"%at{i}", True) for i in range(4)
    }


@pytest.mark.parametrize("arch", ARCHS)
def test_no_step_of_a_division_passes_for_its_result(studies, arch):
    values = studies(HERE / "traps.ptx", arch)["expanded"].values
    for offset, register in [(0, "%once"), (128, "%twice")]:
        quotient = stored_values(values)[offset]
        assert (quotient.tie.register.name, quotient.tie.certain) == (register, True)
        last_steps = {step.number for step in quotient.definitions}
        for value in results(values, register):
            assert {step.number for step in value.definitions} <= last_steps
    parts = [value for value in values.all if value.tie and value.tie.role == "part"]
    assert len(parts) > 8
    assert not any(value.tie.certain for value in parts)


@pytest.mark.parametrize("arch", ARCHS)
def test_a_fused_product_has_no_value_and_an_address_is_not_what_it_loads(studies, arch):
    values = studies(HERE / "traps.ptx", arch)["fused"].values
    assert results(values, "%product") == []
    assert stored_values(values)[0].tie.register.name == "%sum"
    [far] = results(values, "%far")
    assert [step.instruction.opcode for step in far.definitions] == ["LDG"]
    read = values.read_by(far.definitions[0])
    addresses = {value for register, value in read.items() if register.startswith("R")}
    assert [(value.tie.role, value.size_bytes) for value in addresses] == [("address", 8)]


@pytest.mark.parametrize("arch", ARCHS)
def test_what_a_loop_carries_is_the_register_that_ptx_writes_twice(studies, arch):
    values = studies(HERE / "traps.ptx", arch)["looping"].values
    [update] = steps_of(values, "FFMA")
    [carried] = {value for value in values.read_by(update).values() if value.definitions[1:]}
    assert (carried.tie.register.name, carried.tie.certain) == ("%total", True)
    [load] = steps_of(values, "LDG")
    assert values.next_use(carried, load).number == update.number


def test_a_parameter_is_known_by_its_address_whatever_line_it_has(studies):
    values = studies(HERE / "traps.ptx", "sm_90")["fused"].values
    for register, size in [("%data", 8), ("%scale", 4)]:
        [value] = results(values, register)
        assert (value.is_constant, value.size_bytes, value.tie.certain) == (True, size, True)


@pytest.mark.parametrize("name", ["calls.cu", "shared_spills.cu", "division.cu"])
def test_every_spilled_byte_and_every_live_register_is_accounted_for(studies, name):
    for each in studies(KERNELS / name, "sm_90").values():
        report, values = each.report, each.values
        spilled = [access for access in each.accesses if access.kind != "other"]
        assert sum(row.store_bytes + row.load_bytes for row in report.spilled) == sum(
            access.transfer.size for access in spilled
        )
        if not any(body.has_frame for body in each.program.bodies.values()):
            assert report.holders[-1].registers == 1
        held = [register for holding in values.live_at(values.peak) for register in holding[1]]
        assert len(held) == len(set(held))
        # A refill of the kernel's own finds a value that was stored.
        own = (value for value in values.all if value.function == each.kernel.name)
        assert not any(value.is_argument for value in own if value.spills)


def test_a_register_that_a_library_routine_borrows_is_its_callers_value():
    (kernel,) = study(HERE / "borrowed.cu", arch="sm_90", flags=["-lineinfo"])
    borrowed = [
        value
        for value in kernel.values.all
        if any(spill.access.kind == "builtin-spill" for spill in value.spills)
    ]
    assert not any(value.is_argument for value in borrowed)
    names = {value.name.text for value in borrowed if not value.is_in_library}
    assert names
    assert names <= {f"state[{index}]" for index in range(8)}
