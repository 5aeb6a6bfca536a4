"""Which way the branches go that test for an unusual floating-point number.

The library guards `exp`, `log`, `pow` and `sin` against overflow, denormals, infinities and NaNs,
and users guard their divisors. Each test is tried here on a few ordinary numbers, and is predicted
if all agree. It is only a guess, and a wrong one costs time, never a result.
"""

from regwise.flow.graph import depth_first
from regwise.interpreter.floats import F32, F64
from regwise.interpreter.operations import operation, types_of
from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.effects import accesses
from regwise.ptx.syntax import Float, Instruction, Integer, Negated, Operand, Register, Vector
from regwise.ptx.types import type_bits

Samples = tuple[int, ...]

# Code that takes a double apart is the library's, where a negative number is unusual or no matter.
_UPPER_WORDS = tuple(F64.encode(x) >> 32 for x in (1e-30, 1e-3, 0.3, 0.6, 1.0, 1.9, 47.0, 600.0))
_COMPARED = {
    "f32": tuple(map(F32.encode, (-1e5, -1.1, -1e-6, 1e-6, 1e-3, 0.7, 47.1, 1e5))),
    "f64": tuple(map(F64.encode, (-2e9, -1.1, -1e-6, 1e-6, 1e-3, 0.7, 47.1, 2e9))),
}
_COUNT = len(_UPPER_WORDS)
_FOLLOWED = frozenset({"abs", "add", "and", "not", "or", "setp", "shl", "shr", "sub", "xor"})


def predict_branches(flow: ControlFlow) -> dict[int, bool]:
    """By the place of a branch, whether it is taken."""
    known: dict[Operand, Samples] = {}
    taken, usual = {}, {0}
    for block in reversed(depth_first(flow.successors).postorder):
        if block not in usual:
            continue
        for place in flow.blocks[block]:
            _follow(flow.instructions[place], known)
        last, successors = flow.instructions[place], flow.successors[block]
        if last.opcode == "bra" and last.guard and len(successors) == 2:
            outcomes = set(_samples(last.guard, known) or ())
            if len(outcomes) == 1:
                taken[place] = bool(outcomes.pop())
                successors = [successors[not taken[place]]]
        usual.update(successors)
    return taken


def _follow(instruction: Instruction, known: dict[Operand, Samples]) -> None:
    result, samples = _result(instruction, known) if not instruction.guard else (None, None)
    for register in accesses(instruction).writes:
        known.pop(register, None)
    if isinstance(result, Register) and samples:
        known[result] = samples


def _result(
    instruction: Instruction, known: dict[Operand, Samples]
) -> tuple[Operand | None, Samples | None]:
    opcode, modifiers = instruction.opcode, instruction.modifiers
    if opcode != "mov" and opcode not in _FOLLOWED:
        return None, None
    result, *operands = instruction.operands
    inputs = [_samples(operand, known) for operand in operands]
    if opcode == "mov":
        if not isinstance(result, Vector):
            # An integer that starts as a constant is a counter, which says nothing of later rounds.
            return result, None if isinstance(operands[0], Integer) else inputs[0]
        if isinstance(operands[0], Register) and operands[0].type == "f64":
            upper = tuple(bits >> 32 for bits in inputs[0]) if inputs[0] else _UPPER_WORDS
            return (result.elements[1], upper) if len(result.elements) == 2 else (None, None)
        return None, None
    if opcode in ("abs", "setp") and not inputs[0]:
        inputs[0] = _COMPARED.get(modifiers[-1])
    present = [samples for samples in inputs if samples]
    if len(present) < len(inputs) or not (compute := operation(opcode, modifiers, True)):
        return None, None
    mask = (1 << (type_bits(types_of(modifiers)[-1]) or 64)) - 1
    return result, tuple(
        compute(*(bits & mask for bits in row)) for row in zip(*present, strict=True)
    )


def _samples(operand: Operand, known: dict[Operand, Samples]) -> Samples | None:
    match operand:
        case Integer(value) | Float(value):
            return (value,) * _COUNT
        case Negated(base):
            return tuple(1 - truth for truth in known.get(base, ())) or None
    return known.get(operand)
