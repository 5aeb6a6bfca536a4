"""Read 64-bit literals from constant memory.

    fma.rn.f64 %r, %a, %x, 0d3FC5555555555511;      ld.const.b64 %t, [kernel$literals+8];
                                                    fma.rn.f64 %r, %a, %x, %t;

An instruction has room for only the upper half of a double, so ptxas builds any other with two
moves, each time. One load from constant memory does the same in half the code. The table is in the
order of first use, so that a polynomial's coefficients share cache lines.
"""

from msgspec.structs import replace

from regwise.model.errors import PlanError
from regwise.model.passes import Move, Tabulate
from regwise.ptx.effects import accesses
from regwise.ptx.foldable import approximated_registers
from regwise.ptx.syntax import (
    Address,
    Block,
    Float,
    Function,
    Integer,
    Operand,
    Symbol,
    Variable,
)
from regwise.rewrite.editing.editor import Editor, make
from regwise.rewrite.hazards import frozen_registers
from regwise.rewrite.sharing.steps import is_long_literal
from regwise.rewrite.subject import Rewritten, Subject

_MOST_LITERALS = 2048
"""A quarter of the constant memory that a module may have."""
_ARITHMETIC = frozenset({"mov", "add", "sub", "mul", "fma", "setp"})
_DOUBLES = frozenset({"f64", "b64"})


def tabulate(subject: Subject, _: Tabulate) -> Rewritten:
    module = subject.module
    name = f"{subject.name}$literals{len(module.items)}"
    offsets: dict[Float, int] = {}
    own = [
        f
        for f in module.functions
        if f.name == subject.name or f.name.startswith(f"{subject.name}$")
    ]
    for function in own:
        module = module.with_function(_loading(function, Symbol(name), offsets))
    if not offsets:
        raise PlanError("it has no literal that takes two instructions to make")
    bits = Block[Operand](Integer(literal.bits, unsigned=True) for literal in offsets)
    table = Variable("const", "b64", name, dimensions=(len(offsets),), align=16, initializer=bits)
    move = Move(
        action="tabulated",
        function=subject.name,
        size_bytes=8 * len(offsets),
        text=f"{len(offsets)} literals",
    )
    return Rewritten(replace(module, items=(table, *module.items)), (move,))


def _loading(function: Function, table: Symbol, offsets: dict[Float, int]) -> Function:
    editor = Editor(function)
    # ptxas would fuse or fold these otherwise if it could not see the number.
    watched = frozen_registers(function) | approximated_registers(function.instructions)
    for place, instruction in enumerate(function.instructions):
        if instruction.opcode not in _ARITHMETIC or _DOUBLES.isdisjoint(instruction.modifiers):
            continue
        reads, writes, _ = accesses(instruction)
        loads, operands = [], list(instruction.operands)
        for number, operand in enumerate(operands if watched.isdisjoint(reads + writes) else ()):
            has_room = operand in offsets or len(offsets) < _MOST_LITERALS
            if is_long_literal(operand) and has_room:
                address = Address(table, offsets.setdefault(operand, 8 * len(offsets)))
                operands[number] = editor.register("f64")
                loads.append(make("ld.const.f64", operands[number], address))
        if loads:
            editor.replace(place, *loads, replace(instruction, operands=tuple(operands)))
    return editor.finish()
