"""What known integers earn: immediates, and addresses that differ only by an offset.

    add.s32       %r2, %r1, %nx
    mul.wide.s32  %rd2, %r2, 8
    add.s64       %rd3, %a, %rd2        ->
    ld.global.f64 %fd1, [%rd3]               ld.global.f64 %fd1, [%rd1+1024]

ptxas cannot do the second, since for all it knows the index wraps before it is widened. Bounds on
the launch show that it does not.

A constant is put only where it meets a value that varies, and never on the way to an approximation,
which ptxas would work out with other bits than the GPU gives.
"""

from collections import Counter, defaultdict

from msgspec.structs import replace

from regwise.ptx.arguments import ArgumentReads
from regwise.ptx.effects import accesses, effects
from regwise.ptx.foldable import approximated_registers
from regwise.ptx.linear import Algebra, Terms, integer_bits, is_on_integers
from regwise.ptx.syntax import Address, Function, Instruction, Integer, Register
from regwise.rewrite.analyses.integers import Integers, global_address
from regwise.rewrite.editing.editor import Editor

# The machine's loads and stores have a signed offset of 24 bits.
_REACH = 2**23 - 16
_ANCHORS_TRIED = 32
_TAKE_IMMEDIATES = frozenset(
    {"add", "sub", "mul", "mad", "div", "rem", "min", "max", "neg", "and", "or", "xor", "not"}
    | {"shl", "shr", "mov", "setp", "selp"}
)


def folded(kernel: Function, algebra: Algebra) -> list[Instruction | None]:
    """For each instruction, what takes its place."""
    integers = Integers(kernel, algebra)
    instructions = list(integers.flow.instructions)
    anchors: dict[Terms, list[Register]] = defaultdict(list)
    approximated = approximated_registers(instructions)
    for place in integers.order:
        instruction = instructions[place]
        if address := global_address(instruction):
            moved = _anchored(integers, place, address, anchors)
            operands = (
                moved if operand is address else operand for operand in instruction.operands
            )
            instructions[place] = replace(instruction, operands=tuple(operands))
        elif (
            instruction.opcode in _TAKE_IMMEDIATES
            and is_on_integers(instruction)
            and not effects(instruction)
            and instruction.operands[0] not in approximated
        ):
            instructions[place] = _with_immediates(integers, place, instruction)
    return _without_unused(kernel, instructions)


def folded_kernel(kernel: Function, algebra: Algebra) -> Function:
    """As ptxas will see the copy that `specialise` makes."""
    editor = Editor(kernel)
    for place, instruction in enumerate(folded(kernel, algebra)):
        editor.replace(place, *filter(None, [instruction]))
    return editor.finish()


def _anchored(
    integers: Integers, place: int, address: Address, anchors: dict[Terms, list[Register]]
) -> Address:
    """From the register of an earlier access, if one is near enough. If not, it is the next."""
    wanted = integers.address(place)
    assert wanted is not None
    assert isinstance(address.base, Register)
    known = anchors[wanted.terms]
    for anchor in known[-_ANCHORS_TRIED:]:
        held = integers.before(place, anchor)
        if held.terms == wanted.terms and abs(wanted.constant - held.constant) <= _REACH:
            return Address(anchor, wanted.constant - held.constant, unified=address.unified)
    if address.base.scope == 0:
        known.append(address.base)
    return address


def _with_immediates(integers: Integers, place: int, instruction: Instruction) -> Instruction:
    result, *sources = instruction.operands
    is_sole_write = isinstance(result, Register) and len(integers.writers.get(result, ())) == 1
    constants = {
        number: value.constant
        for number, source in enumerate(sources)
        if isinstance(source, Register)
        and integer_bits(source)
        and not (value := integers.before(place, source)).terms
    }
    varies = any(isinstance(s, Register) and n not in constants for n, s in enumerate(sources))
    if not isinstance(result, Register) or (is_sole_write and not varies):
        return instruction
    operands = (Integer(constants[n]) if n in constants else s for n, s in enumerate(sources))
    return replace(instruction, operands=(result, *operands))


def _without_unused(kernel: Function, instructions: list[Instruction]) -> list[Instruction | None]:
    """ptxas would drop them too, but the passes that follow would count their registers."""
    arguments = ArgumentReads(kernel)
    used = [accesses(instruction) for instruction in instructions]
    readers = Counter(register for each in used for register in each.reads)
    writers: dict[Register, list[int]] = defaultdict(list)
    for place, each in enumerate(used):
        for register in each.writes:
            writers[register].append(place)

    def is_idle(register: Register) -> bool:
        return not readers[register] and all(
            is_on_integers(instructions[place])
            and len(used[place].writes) == 1
            and (not effects(instructions[place]) or arguments.of(instructions[place]))
            for place in writers[register]
        )

    kept: list[Instruction | None] = list(instructions)
    pending = list(filter(is_idle, writers))
    while pending:
        for place in writers[pending.pop()]:
            kept[place] = None
            for register in used[place].reads:
                readers[register] -= 1
                pending += [register] if is_idle(register) else []
    return kept
