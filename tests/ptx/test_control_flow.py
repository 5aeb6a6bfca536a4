from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.parser import parse


def test_tables_and_guarded_exits(kernels):
    flow = ControlFlow(parse((kernels / "handwritten.ptx").read_text()).function("jumps"))
    ends = [flow.instructions[block[-1]].opcode for block in flow.blocks]
    assert ends == ["brx", "bra", "mov", "ret", "exit", "call"]
    assert flow.successors == [[1, 2, 5], [3], [3], [4], [5], []]


def test_each_copy_of_inline_assembly_loops_to_its_own_label(constructs):
    flow = ControlFlow(parse(constructs().ptx).function("scoped"))
    looping = [block for block, depth in enumerate(flow.loop_depths) if depth]
    assert len(looping) == 2
    assert all(block in flow.successors[block] for block in looping)


def test_nested_loops_and_labels_for_debug_information(constructs):
    plain, marked = (
        ControlFlow(parse(constructs(*flags).ptx).function("inlined"))
        for flags in ([], ["-lineinfo"])
    )
    assert max(plain.loop_depths) == 2
    assert marked.successors == plain.successors
