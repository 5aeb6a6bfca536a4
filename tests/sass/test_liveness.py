import pytest

from regwise.sass.listing import parse_listing
from regwise.sass.liveness import find_lives
from regwise.sass.program import Program
from regwise.sass.registers import GENERAL, STACK_POINTER


def registers_in_use(program):
    return {symbol: lives.in_use for symbol, lives in find_lives(program).items()}


def in_use(**functions):
    """For each function, the numbers of the general registers in use at each instruction."""
    lines = []
    for name, code in functions.items():
        lines.append(f".type {name},@function")
        lines += [
            text if text.endswith(":") else f"/*{i:x}0*/ {text} ;" for i, text in enumerate(code)
        ]
    found = registers_in_use(Program("kernel", parse_listing("\n".join(lines))))
    return {
        name: [{n for n in range(255) if (mask & ~STACK_POINTER) >> n & 1} for mask in masks]
        for name, masks in found.items()
    }


@pytest.mark.parametrize(
    ("name", "arch"),
    [("instructions.cu", "sm_75"), ("instructions.cu", "sm_90a"), ("memory.cu", "sm_90")],
)
def test_it_equals_nvdisasm_but_for_guarded_writes(programs, oracle, name, arch):
    """nvdisasm keeps some registers alive that are only read under the guard that wrote them."""
    marked = oracle(name, arch)
    exact = 0
    for kernel, program in programs(name, arch).items():
        if program.calls:
            continue
        masks = registers_in_use(program)[kernel]
        steps = list(program.steps())
        found = [masks[step.number] & GENERAL for step in steps]
        expected = [marked(kernel, s.instruction.offset, "^vx:") & GENERAL for s in steps]
        assert not any(a & ~b & ~STACK_POINTER for a, b in zip(found, expected, strict=True))
        if not any(
            s.instruction.guard and s.instruction.opcode not in ("BRA", "EXIT") for s in steps
        ):
            assert found == [mask | STACK_POINTER for mask in expected]
            exact += 1
    assert exact >= 3


@pytest.mark.parametrize("name", ["memory.cu", "calls.cu"])
def test_with_callees_the_peak_fits_the_allocation(programs, cubins, name):
    for kernel, program in programs(name, "sm_90").items():
        masks = [mask for own in registers_in_use(program).values() for mask in own]
        peak = max((mask & GENERAL).bit_count() for mask in masks)
        allocated = cubins(name, "sm_90").resources(kernel).registers
        assert peak <= allocated - 2
        if kernel in ("spilling_callee", "roomy_callee"):
            assert peak >= allocated - 4


def test_a_write_under_the_guard_of_its_reader_ends_the_old_value():
    code = ["MOV R4, RZ", "STS [RZ], R4", "NOP", "@P0 LDS R4, [RZ]", "@P0 STS [RZ], R4", "EXIT"]
    assert in_use(kernel=code)["kernel"] == [{4}, {4}, set(), {4}, {4}, set()]


def test_writes_under_opposite_guards_end_it_too():
    code = ["MOV R4, RZ", "NOP", "@P0 MOV R4, 0x1", "@!P0 MOV R4, 0x2", "STS [RZ], R4", "EXIT"]
    assert in_use(kernel=code)["kernel"][1] == set()


@pytest.mark.parametrize("reader", [["STS [RZ], R4"], ["VOTE.ANY P0, P1", "@P0 STS [RZ], R4"]])
def test_otherwise_a_guarded_write_keeps_it(reader):
    code = ["MOV R4, RZ", "NOP", "@P0 MOV R4, 0x1", *reader, "EXIT"]
    assert in_use(kernel=code)["kernel"][1] == {4}


def test_a_value_read_in_a_loop_lives_to_its_end():
    code = ["MOV R4, RZ", ".L_x_0:", "STS [RZ], R4", "NOP", "@P0 BRA `(.L_x_0)", "EXIT"]
    assert in_use(kernel=code)["kernel"] == [{4}, {4}, {4}, {4}, set()]


def test_a_call_passes_arguments_up_and_results_and_kept_values_down():
    found = in_use(
        kernel=[
            "MOV R9, RZ",
            "MOV R4, RZ",
            "MOV.64 R6, 0x40",
            "CALL.REL `(f)",
            "STS [R9], R5",
            "EXIT",
        ],
        f=["IADD3 R5, R4, R4, RZ", "MOV R8, RZ", "RET.REL R6 `(kernel)"],
    )
    assert found["kernel"][2:5] == [{4, 6, 7, 9}, {4, 5, 6, 7, 9}, {5, 9}]
    assert found["f"] == [{4, 5, 6, 7, 9}, {5, 6, 7, 8, 9}, {5, 6, 7, 9}]
