import pytest

from regwise.sass.control import control_flow
from regwise.sass.listing import parse_listing


def test_loops_around_a_call_count_in_the_callee(programs):
    def deepest(kernel):
        steps = programs("memory.cu", "sm_90")[kernel].steps()
        return max(step.loop_depth for step in steps if step.instruction.opcode == "FFMA")

    assert [deepest(name) for name in ("spilling", "roomy_callee", "spilling_callee")] == [1, 1, 2]


@pytest.mark.parametrize("options", [(), ("-c",)])
def test_recursion_is_found(programs, options):
    found = programs("memory.cu", "sm_90", *options)
    recursive = {
        kernel: [program.bodies[symbol].function.name for symbol in program.recursive]
        for kernel, program in found.items()
        if program.recursive
    }
    assert recursive == {"recursive": ["_Z9fibonaccii"]}


def test_every_instruction_but_the_padding_is_reached(programs):
    """One kernel jumps through a table, and the other calls through a pointer."""
    for program in programs("calls.cu", "sm_90").values():
        reached = {(step.body.function.symbol, step.number) for step in program.steps()}
        missed = {
            instruction.opcode
            for symbol, body in program.bodies.items()
            for number, instruction in enumerate(body.function.instructions)
            if (symbol, number) not in reached
        }
        assert missed <= {"BRA", "NOP"}
        assert all(program.callers(symbol) for symbol in program.order[1:])


@pytest.mark.parametrize(
    ("branch", "successors"),
    [
        ("BRA `(.L_x_0)", [2]),
        ("@P0 BRA `(.L_x_0)", [2, 1]),
        ("BRA.U !UP0, `(.L_x_0)", [2, 1]),
        ("BRA.DIV UR4, `(.L_x_0)", [2, 1]),
        ("CALL.REL.NOINC `(.L_x_0)", [2]),
        ("CALL.REL.NOINC `(other)", [1]),
        ("BPT.TRAP 0x1", []),
    ],
)
def test_where_a_branch_may_go(branch, successors):
    text = f".type f,@function\n/*00*/ {branch} ;\n/*10*/ EXIT ;\n.L_x_0:\n/*20*/ EXIT ;"
    assert control_flow(parse_listing(text)[0]).successors[0] == successors


def test_a_jump_table_keeps_its_targets(programs):
    steps = programs("calls.cu", "sm_90")["selecting"].steps()
    jumps = [step.instruction for step in steps if step.instruction.opcode == "BRX"]
    assert jumps
    assert all(len(jump.targets) > 1 for jump in jumps)
