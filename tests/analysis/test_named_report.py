from pathlib import Path

import pytest

from regwise import explain

SOURCE = Path(__file__).with_name("named.cu")
BUILD = ["-arch=sm_90", "-lineinfo"]


def line_of(text):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)


@pytest.fixture(scope="module")
def kernels():
    return {kernel.name: kernel for kernel in explain(SOURCE, flags=BUILD).kernels}


def variables(kernel):
    return {variable.name: variable for variable in kernel.variables}


def test_each_variable_has_its_home(kernels):
    found = variables(kernels["homes"])
    expected = {
        "tile": ("shared",),
        "table": ("local",),
        "weights": ("constant",),
        "unused": (),
        "body.mass": ("register",),
        "body.charge": ("register",),
    }
    assert {name: found[name].places for name in expected} == expected
    assert "constant" in found["order"].places
    charge = found["body.charge"]
    assert charge.certain
    assert charge.lines == (line_of("Body body"), line_of("+ body.charge"))
    assert (len(charge.ptx), len(charge.machine) % 2) == (1, 0)


def test_an_array_is_in_local_memory_only_if_the_cubin_has_a_stack(kernels):
    kernel = kernels["promoted"]
    assert ("local" in variables(kernel)["few"].places) == bool(kernel.stack_bytes)


def test_spills_are_one_row_for_an_array_and_agree_with_the_variables(kernels):
    kernel = kernels["crowded"]
    hottest = kernel.spilled[0]
    assert hottest.label.startswith("`state[")
    assert hottest.certain
    assert (hottest.by_depth[0].loop_depth, hottest.reloaded.line) == (1, line_of("% 40]"))
    assert kernel.spills.impact == "likely"
    assert sum(row.store_bytes for row in kernel.spilled) == kernel.spills.store_bytes
    assert sum(row.share for row in kernel.spilled) == pytest.approx(1, abs=1e-4)
    in_rows = {name for row in kernel.spilled if row.kind == "variable" for name in row.names}
    assert in_rows == {v.name for v in kernel.variables if "spilled" in (v.places or ())}
    idle = next(row for row in kernel.spilled if row.names == ("idle",))
    assert [traffic.loop_depth for traffic in idle.by_depth] == [0]
    assert (idle.made.line, idle.reloaded.line) == (line_of("float idle"), line_of("+ idle"))


def test_the_holders_are_the_peak(kernels):
    for kernel in kernels.values():
        machine = [register for holder in kernel.holders for register in holder.machine]
        assert len(set(machine)) == len(machine) == kernel.registers.live
    state = kernels["crowded"].holders[0]
    assert (state.type, state.next_read.line) == ("f32", line_of("% 40]"))
    assert all(name.startswith("state[") for name in state.names)
    assert state.registers > 20


def test_the_table_of_variables_is_behind_an_option(kernels, regwise_here):
    brief = regwise_here("explain", SOURCE, "-k", "crowded", "--", *BUILD).stdout.splitlines()
    assert any(kernels["crowded"].spilled[0].label in line for line in brief[:12])
    assert not any("variables of" in line for line in brief)
    assert (
        f"next: regwise show {SOURCE} --variable state -k crowded -- -arch=sm_90 -lineinfo" in brief
    )
    full = regwise_here(
        "explain", SOURCE, "-k", "homes", "--variables", "--", *BUILD
    ).stdout.splitlines()
    assert [line.split()[3:] for line in full if " unused " in line] == [["optimised", "away"]]


def test_each_of_two_inlined_calls_keeps_its_own_line(kernels):
    found = variables(kernels["twice"])
    assert found["first"].lines[1] == line_of("put(data, first)")
    assert found["second"].lines[1] == line_of("put(data + 1, second)")
