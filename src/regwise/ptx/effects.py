"""What each instruction reads, writes and does besides.

Where the tables are silent the answer is the safe one: an unknown instruction has every effect,
reads all its registers, and may write any of them.
"""

from enum import Flag, auto
from functools import lru_cache
from typing import NamedTuple

from regwise.ptx.syntax import (
    Address,
    Arguments,
    Float,
    Indexed,
    Instruction,
    Integer,
    Offset,
    Operand,
    Part,
    Register,
    Special,
    Symbol,
    Vector,
    leaves,
)


class Effect(Flag):
    """With none of these, an instruction's results depend on its operands alone."""

    NONE = 0
    READS_MEMORY = auto()
    WRITES_MEMORY = auto()
    ORDERED = auto()  # may not be moved, repeated or dropped: fences, volatile accesses, clocks
    COLLECTIVE = auto()  # other threads take part
    ASYNCHRONOUS = auto()  # may use its operands after the next instruction starts
    CARRY = auto()  # reads or writes the carry flag
    CONTROL = auto()  # may not reach the next instruction
    MEMORY = READS_MEMORY | WRITES_MEMORY
    ALL = MEMORY | ORDERED | COLLECTIVE | ASYNCHRONOUS | CARRY | CONTROL


class Accesses(NamedTuple):
    reads: tuple[Register, ...]
    writes: tuple[Register, ...]  # those it may change
    kills: tuple[Register, ...]  # those whose old value is surely gone


_FENCE = Effect.MEMORY | Effect.ORDERED

_OPCODES_BY_EFFECT = {
    Effect.NONE: """
        abs add and bfe bfi bfind bmsk brev clz cnot copysign cos createpolicy cvt cvta div dp2a
        dp4a ex2 fma fns getctarank isspacep istypep lg2 lop3 mad mad24 mapa max min mov mul mul24
        neg not or popc prmt rcp rem rsqrt sad selp set setp shf shl shr sin slct sqrt sub szext
        tanh testp xor vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2
        vmax4 vmin vmin2 vmin4 vset vset2 vset4 vshl vshr vsub vsub2 vsub4""",
    Effect.CARRY: "addc madc subc",
    Effect.READS_MEMORY: "ld ldu suld suq tex tld4 txq",
    Effect.WRITES_MEMORY: "discard st sust",
    Effect.ORDERED: "alloca applypriority nanosleep pmevent prefetch prefetchu stacksave",
    Effect.COLLECTIVE: "activemask elect match mma movmatrix redux shfl vote",
    Effect.COLLECTIVE | Effect.READS_MEMORY: "ldmatrix",
    Effect.COLLECTIVE | Effect.WRITES_MEMORY: "stmatrix",
    Effect.COLLECTIVE | Effect.MEMORY: "wmma",
    _FENCE: "atom fence griddepcontrol mbarrier membar multimem red stackrestore sured tensormap",
    _FENCE | Effect.COLLECTIVE: "bar barrier setmaxnreg",
    _FENCE | Effect.ASYNCHRONOUS: "clusterlaunchcontrol cp",
    _FENCE | Effect.COLLECTIVE | Effect.ASYNCHRONOUS: "tcgen05 wgmma",
    Effect.CONTROL: "bra brx exit ret",
    Effect.CONTROL | Effect.ORDERED: "brkpt trap",
    Effect.ALL: "call",
}
_BY_OPCODE = {
    opcode: effect for effect, opcodes in _OPCODES_BY_EFFECT.items() for opcode in opcodes.split()
}
_BY_MODIFIER = {
    "cc": Effect.CARRY,
    "volatile": Effect.ORDERED,
    "relaxed": Effect.ORDERED,
    "mmio": Effect.ORDERED,
    "cv": Effect.ORDERED,
    "lu": Effect.ORDERED,  # the line may be dropped, so a second load need not find it
    "aligned": Effect.COLLECTIVE,
    "acquire": _FENCE,
    "release": _FENCE,
    "async": Effect.ASYNCHRONOUS | Effect.ORDERED,
}

# A first operand that is not in brackets is the result, except in these opcodes. They have one
# only with the modifier given, if any is.
_RESULT_ONLY_WITH = {
    "bar": "red", "barrier": "red", "tcgen05": "ld", "wgmma": "mma_async",
    "bra": None, "brx": None, "cp": None, "nanosleep": None, "pmevent": None, "setmaxnreg": None,
    "stackrestore": None,
}  # fmt: skip
# In these, every operand before the address is a result.
_SEVERAL_RESULTS = frozenset({"mbarrier", "tcgen05"})
_ONE_RESULT = _BY_OPCODE.keys() - _RESULT_ONLY_WITH.keys() - _SEVERAL_RESULTS - {"call"}
_CHANGING_SPECIALS = ("%clock", "%globaltimer", "%pm", "%smid", "%warpid", "%physid", "%locality")
_MAY_HOLD_SPECIALS = frozenset({Special, Vector, Offset})
_WITHOUT_REGISTERS = frozenset({Integer, Float, Symbol, Special})


def is_known(instruction: Instruction) -> bool:
    return instruction.opcode in _BY_OPCODE


def reads_carry(instruction: Instruction) -> bool:
    return instruction.opcode in ("addc", "subc", "madc")


def effects(instruction: Instruction) -> Effect:
    effect = _effects_of_name(instruction.opcode, instruction.modifiers)
    for operand in instruction.operands:
        if type(operand) in _MAY_HOLD_SPECIALS and _changes_by_itself(operand):
            return effect | Effect.ORDERED
    return effect


def _changes_by_itself(operand: Operand) -> bool:
    specials = (leaf for leaf in leaves((operand,)) if isinstance(leaf, Special))
    return any(special.name.startswith(_CHANGING_SPECIALS) for special in specials)


@lru_cache(maxsize=4096)
def _effects_of_name(opcode: str, modifiers: tuple[str, ...]) -> Effect:
    effect = _BY_OPCODE.get(opcode, Effect.ALL)
    for modifier in modifiers:
        effect |= _BY_MODIFIER.get(modifier, Effect.NONE)
    return effect


def destination(instruction: Instruction) -> Operand | None:
    """The operand that takes a known instruction's results, or the first if several do."""
    opcode, operands = instruction.opcode, instruction.operands
    if not operands or opcode not in _BY_OPCODE or isinstance(operands[0], Address | Indexed):
        return None
    if opcode == "call":
        return operands[0] if isinstance(operands[0], Arguments) else None
    if opcode in _RESULT_ONLY_WITH and _RESULT_ONLY_WITH[opcode] not in instruction.modifiers:
        return None
    return operands[0]


def result_count(instruction: Instruction) -> int:
    """How many operands, from the first, a known instruction writes."""
    if destination(instruction) is None:
        return 0
    if instruction.opcode not in _SEVERAL_RESULTS:
        return 1
    addresses = (n for n, each in enumerate(instruction.operands) if isinstance(each, Address))
    return next(addresses, 1)


def accesses(instruction: Instruction) -> Accesses:
    operands = instruction.operands
    # Nine instructions in ten are of this kind, and every analysis asks about each.
    is_plain = instruction.opcode in _ONE_RESULT and instruction.guard is None
    if is_plain and operands and type(result := operands[0]) is Register:
        return Accesses(_registers(operands[1:]), (result,), (result,))
    guard = _registers((instruction.guard,)) if instruction.guard else ()
    count = result_count(instruction)
    if not count:
        named = _registers(operands)
        return Accesses(guard + named, () if is_known(instruction) else named, ())
    writes, reads = _registers(operands[:count]), guard + _registers(operands[count:])
    if instruction.opcode == "wgmma":  # it accumulates
        return Accesses(reads + writes, writes, ())
    return Accesses(reads, writes, () if guard or _is_partial(operands[0]) else writes)


def _is_partial(result: Operand) -> bool:
    if isinstance(result, Register):
        return False
    parts = result.elements if isinstance(result, Vector) else (result,)
    # A video instruction's `%r1.h0` takes the other half from an operand; `%v.x` leaves the rest.
    return any(isinstance(part, Part) and part.selector in "xyzwrgba" for part in parts)


def _registers(operands: tuple[Operand, ...]) -> tuple[Register, ...]:
    found = []
    for operand in operands:
        if type(operand) is Register:
            found.append(operand)
        elif type(operand) not in _WITHOUT_REGISTERS:
            found += [leaf for leaf in leaves((operand,)) if isinstance(leaf, Register)]
    return tuple(found)
