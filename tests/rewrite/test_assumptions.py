"""The passes that act on assumptions, in the interpreter and in the machine code."""

from collections import Counter
from pathlib import Path

import pytest

from regwise.binary.cubin import Cubin
from regwise.build.variants import Builder
from regwise.interpreter.inputs import Inputs
from regwise.interpreter.machine import Machine
from regwise.interpreter.memory import space_of
from regwise.model.errors import PlanError
from regwise.model.passes import Restrict, Specialise, Unreached
from regwise.model.plan import Plan
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Address, Integer
from regwise.rewrite.editing.editor import origin
from regwise.toolchain.nvcc import compile_to_ptx

SOURCE = Path(__file__).parents[1] / "kernels/assumptions.cu"
A, B = 0x2000_0000_0000, 0x2100_0000_0000
STENCIL = Specialise(
    inputs=("2+0:4", "3+0:4", "%ntid.x"), cases=((128, 64, 32), (96, 50, 32)), grid=(4, 60, 1)
)
FIELDS = {"inputs": ("%ntid.x", "%nctaid.x"), "cases": ((32, 4),)}


@pytest.fixture(scope="module")
def builder():
    compiled = compile_to_ptx(SOURCE, ["-lineinfo"], "sm_90")
    module = parse(compiled.ptx)
    return lambda name: Builder(module, name, compiled.recipe)


def rewritten(builder, *passes):
    return builder.rewritten(Plan(passes=passes)).module


def run(module, name, arguments, **sizes):
    """What one thread writes to global memory, and how many instructions it takes."""
    launch = {"tid_x": 5, "ntid_x": 32, "ctaid_x": 3, "nctaid_x": 4, "ctaid_y": 7, "nctaid_y": 60}
    specials = {f"%{key.replace('_', '.')}": value for key, value in (launch | sizes).items()}
    machine, inputs = Machine(module), Inputs(1)
    inputs.special = lambda name: specials.get(name, int(name.startswith("%n")))
    machine.reset(inputs)
    machine.run(name, arguments)
    written = {w: v for w, v in machine.memory.written.items() if space_of(4 * w) == "global"}
    assert written
    return written, machine.steps_run


def loads(module, name):
    return [
        i
        for i in module.function(name).instructions
        if i.modifiers[:1] == ("global",) and i.opcode == "ld"
    ]


@pytest.mark.parametrize(
    ("nx", "ny", "sizes", "is_special"),
    [
        (128, 64, {}, True),
        (96, 50, {}, True),
        (128, 50, {}, False),
        (128, 64, {"ntid_x": 64}, False),
        # Here the index wraps between two loads, which a folded offset would miss.
        (128, 64, {"nctaid_x": 2**26, "ctaid_x": 2**26 - 100}, False),
    ],
)
def test_every_launch_is_right_and_the_expected_ones_are_shorter(
    builder, nx, ny, sizes, is_special
):
    kernel = builder("stencil")
    before, after = (
        run(module, "stencil", [A, B, nx, ny], **sizes)
        for module in (kernel.module, rewritten(kernel, STENCIL))
    )
    assert after[0] == before[0]
    assert (after[1] < before[1] + 5) == is_special


def test_a_copy_reaches_a_whole_stencil_from_one_register(builder):
    kernel = builder("stencil")
    bases = Counter(load.operands[1].base for load in loads(rewritten(kernel, STENCIL), "stencil"))
    assert sorted(bases.values())[-2:] == [15, 15]
    assert Cubin(kernel.build(Plan(passes=(STENCIL,))).cubin).kernels


def test_an_offset_too_far_for_the_machine_starts_from_another_register(builder):
    wide = Specialise(inputs=STENCIL.inputs, cases=((4096, 4096, 32),), grid=(4, 60, 1))
    addresses = [load.operands[1] for load in loads(rewritten(builder("stencil"), wide), "stencil")]
    assert len({address.base for address in addresses[:15]}) == 3
    assert all(abs(address.offset) < 2**23 for address in addresses)


def test_a_fixed_integer_does_not_become_a_constant_float(builder):
    settings = Specialise(inputs=("1+0:4",), cases=((7,),))
    instructions = rewritten(builder("scaled"), settings).function("scaled").instructions
    copy = instructions[: next(n for n, i in enumerate(instructions) if i.opcode == "ret")]
    (source,) = (i.operands[1] for i in copy if i.opcode == "cvt" and "f32" in i.modifiers)
    (writer,) = (i for i in copy if i.operands[:1] == (source,))
    assert isinstance(writer.operands[1], Address)
    assert any(i.opcode == "mul" and Integer(7) in i.operands for i in copy)
    assert origin(source) != source.name


@pytest.mark.parametrize("shift", [-3, 4])
def test_members_scopes_tables_and_calls_survive_the_copy(builder, shift):
    kernel = builder("assorted")
    inputs = ("1+8:4", "1+12:4", "1+16:2", "1+18:1")
    settings = Specialise(inputs=inputs, cases=((3, 2, -1, -3),), aligned=("1+0:8",))
    mesh = B | 3 << 64 | 2 << 96 | 0xFFFF << 128 | shift % 256 << 144
    results = [
        run(m, "assorted", [A, mesh, 1])[0] for m in (kernel.module, rewritten(kernel, settings))
    ]
    assert results[0] == results[1]
    assert kernel.build(Plan(passes=(settings,))).resources.shared_bytes == (
        kernel.build(Plan()).resources.shared_bytes
    )


def marks(module, name):
    return ["nc" in load.modifiers for load in loads(module, name)]


def test_restrict_marks_just_the_loads_through_its_pointers(builder):
    module = rewritten(builder("either"), Restrict(pointers=("2+0:8",)))
    assert marks(module, "either") == [True, False]


def test_unreached_loads_go_first_and_repeated_ones_go_away(builder):
    kernel = builder("fields")
    module = rewritten(kernel, Unreached(pointers=("0+0:8",), ahead=16, **FIELDS))
    order = [
        i.opcode for i in module.function("fields").instructions if i.modifiers[:1] == ("global",)
    ]
    assert len(loads(kernel.module, "fields")) == 5
    assert order == ["ld"] * 3 + ["st"] * 3
    # The field that is updated in place is not read-only, or `reload` might read it again.
    assert sorted(marks(module, "fields")) == [False, True, True]
    assert run(module, "fields", [A])[0] == run(kernel.module, "fields", [A])[0]


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("either", Restrict(pointers=("0+0:8",)), "writes through a pointer"),
        ("dependent", Restrict(pointers=("1+0:8",)), "may wait for"),
        ("dependent", Unreached(pointers=("1+0:8",), ahead=8), "may wait for"),
        # Another thread's store, across a barrier; the thread's own, from the turn before.
        (
            "exchange",
            Unreached(pointers=("0+0:8",), ahead=8, inputs=("1+0:4",), cases=((4096,),)),
            "may be reached",
        ),
        ("sweep", Unreached(pointers=("0+0:8",), ahead=8), "may be reached"),
        ("stencil", Restrict(pointers=("9+0:8",)), "no such argument"),
        ("stencil", Specialise(inputs=("2+4:4",), cases=((1,),)), "no such argument"),
        ("stencil", Specialise(), "is named"),
    ],
)
def test_what_does_not_fit_is_declined(builder, name, settings, words):
    with pytest.raises(PlanError, match=words):
        rewritten(builder(name), settings)
