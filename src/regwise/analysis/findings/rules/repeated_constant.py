"""`repeated-constant`: ptxas loads a constant on every pass of a loop, to save a register.

How often the PTX loads it says nothing: ptxas hoists and sinks such loads as it sees fit. Nor does
an operand in constant memory count, which costs no instruction of its own.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.sites import Site
from regwise.analysis.findings.trials import Built, Trial
from regwise.analysis.findings.wording import counted, quoted
from regwise.flow.loops import find_loops
from regwise.ptx.syntax import (
    Address,
    Function,
    Instruction,
    Register,
    Special,
    Statement,
    Symbol,
    Variable,
    Vector,
    leaves,
)
from regwise.ptx.types import type_bits
from regwise.sass.program import Body, Program
from regwise.toolchain.demangle import bare_name

_LOADS = frozenset({"LDC", "ULDC", "LDCU"})
_FIXED_ADDRESS = re.compile(r"c\[0x([03])\]\[(0x[0-9a-f]+|U?RZ)\]")
_PARAMETERS, _VARIABLES = 0, 3
_OFTEN = {_VARIABLES: ((2, 0.02),), _PARAMETERS: ((4, 0.06), (8, 0.03))}
"""The least loads of one constant in a pass, and their least share of its instructions.

From sm_90 nearly every loop reads a few parameters anew, and is none the worse.
"""
_SHARE_OF_A_TABLE = 0.08
"""Of all loads of `__constant__` variables together, each of which may come only once."""
_BANK_BYTES = 0x10000
_PASSES = 8
"""What an inner loop is taken to make, for each pass of the loop around it."""
_MOST_WORDS = 128
"""A larger table would not fit in registers beside anything else."""
_ZERO = Register("%regwise_zero", "b32"), Register("%regwise_wide_zero", "b64")


class _Load(NamedTuple):
    number: int
    bank: int
    address: int


class _Loop(NamedTuple):
    depth: int
    length: int
    loads: list[_Load]


def find(context: Context) -> Iterator[Pending]:
    body = context.program.bodies[context.kernel.name]
    base = context.cubin.parameter_base(context.kernel.name)
    loops = [loop for loop in _loops(body, base) if loop.loads]
    # With spills, there is no register to keep a constant in.
    if loops and not context.report.spilled:
        loop = max(loops, key=lambda loop: (loop.depth, len(loop.loads) / loop.length))
        named = [pair for load in loop.loads if (pair := _identify(context, body, load))]
        names = list(dict.fromkeys(name for name, _ in named))
        pinned = context.entry and _pinned(context.entry, {source for _, source in named})
        trial = context.workshop.with_ptx(pinned) if pinned else Trial()
        yield partial(_conclude, context, loop, names, trial)


def _loops(body: Body, parameter_base: int | None) -> Iterator[_Loop]:
    """Each with those of its own loads that are frequent enough to tell."""
    lengths: Counter[int | None] = Counter()
    for loop in reversed(find_loops(body.flow.successors)):
        numbers = [number for block in loop.blocks for number in body.flow.blocks[block]]
        length = len(numbers) + lengths[loop.header]
        lengths[loop.parent] += _PASSES * length
        loads = [load for number in numbers if (load := _load(body, number))]
        variables = [load for load in loads if load.bank == _VARIABLES]
        if len(variables) < _SHARE_OF_A_TABLE * length or _words(body, variables) > _MOST_WORDS:
            variables = []
        # Below the parameters lie the block's size and the like. Around a call, loading one
        # is how it is passed on.
        calls = any(body.function.instructions[number].opcode == "CALL" for number in numbers)
        first = parameter_base if parameter_base and not calls else _BANK_BYTES
        own = [x for x in loads if x.bank == _VARIABLES or x.address >= first]
        times = Counter(load[1:] for load in own)
        repeated = [load for load in own if _is_repeated(load, times[load[1:]], length)]
        yield _Loop(loop.depth, len(numbers), sorted({*variables, *repeated}))


def _is_repeated(load: _Load, times: int, length: int) -> bool:
    return any(times >= least and times >= share * length for least, share in _OFTEN[load.bank])


def _load(body: Body, number: int) -> _Load | None:
    instruction = body.function.instructions[number]
    is_move = "MOV" in (instruction.opcode, *instruction.modifiers)
    if not (is_move or instruction.opcode in _LOADS):
        return None
    found = _FIXED_ADDRESS.fullmatch(instruction.operands[-1])
    if found is None:
        return None
    return _Load(number, int(found[1]), 0 if "RZ" in found[2] else int(found[2], 16))


def _words(body: Body, loads: list[_Load]) -> int:
    widths = {load.address: body.function.instructions[load.number].modifiers for load in loads}
    return sum(4 if "128" in each else 2 if "64" in each else 1 for each in widths.values())


def _identify(context: Context, body: Body, load: _Load) -> tuple[str, Symbol | Address] | None:
    """Its name, and what the PTX reads it from."""
    if load.bank == _VARIABLES:
        symbol = context.cubin.constant_at(load.address)
        return (bare_name(symbol), Symbol(symbol)) if symbol else None
    step = context.step_at(body, load.number)
    for value in context.study.values.written_by(step).values():
        source = value.tie.instruction.operands[-1] if value.tie else None
        if value.name and isinstance(source, Address):
            return value.name.text, source
    return None


def _pinned(kernel: Function, sources: set[Symbol | Address]) -> Function | None:
    """Each load is followed by an `xor` with `blockIdx.z`, which ptxas will not make again."""
    narrow, wide = _ZERO
    statements: list[Statement] = [
        Variable("reg", narrow.type, narrow.name, 0),
        Variable("reg", wide.type, wide.name, 0),
        Instruction("mov", ("u32",), (narrow, Special("%ctaid.z"))),
        Instruction("mov", ("b64",), (wide, Vector((narrow, narrow)))),
    ]
    before = len(statements) + len(kernel.statements)
    for statement in kernel.statements:
        statements.append(statement)
        if isinstance(statement, Instruction) and statement.opcode == "ld":
            results, address = statement.operands[:1], statement.operands[1]
            if isinstance(address, Address) and {address, address.base} & sources:
                statements += [
                    Instruction("xor", (zero.type,), (result, result, zero), statement.guard)
                    for result in leaves(results)
                    for zero in _ZERO
                    if isinstance(result, Register)
                    and type_bits(result.type) == type_bits(zero.type)
                ]
    return kernel.with_statements(statements) if len(statements) > before else None


def _conclude(context: Context, loop: _Loop, names: list[str], trial: Trial) -> Draft | None:
    body = context.program.bodies[context.kernel.name]
    now = _count(context.program, context.cubin.parameter_base(context.kernel.name))
    if trial.refutes(lambda built: _loads_left(built) < now and not built.spill_bytes):
        return None
    them, verb = ("them in registers", "are") if names[1:] else ("it in a register", "is")
    words = (
        f"pin {them}: before the loop, `xor` the bits with a zero "
        "that the compiler cannot see, such as `blockIdx.z` in a flat grid"
    )
    step = context.step_at(body, loop.loads[0].number)
    return Draft(
        "note",
        f"{quoted(names) or 'a constant'} {verb} loaded again on every pass "
        f"of a loop: {counted(len(loop.loads), 'load')} among its {loop.length:,} instructions",
        _site(context, loop, names) or context.sites.of_step(step, "loaded on every pass"),
        [trial.remedy(words)],
        names,
        ["a plain copy in a variable seldom helps: ptxas sees through it"],
        loop.depth,
    )


def _site(context: Context, loop: _Loop, names: list[str]) -> Site | None:
    """A load is credited to the line of whichever instruction first needs it."""
    instructions = context.program.bodies[context.kernel.name].function.instructions
    for load in loop.loads if names else ():
        for file, line in instructions[load.number].positions:
            statement = context.sites.statement_in(file, line)
            if statement and (word := next(filter(None, map(statement.word, names)), None)):
                return Site.of(word, "loaded on every pass")
    return None


def _loads_left(built: Built) -> int:
    return _count(built.program(), built.cubin.parameter_base(built.name))


def _count(program: Program, parameter_base: int | None) -> int:
    return sum(len(loop.loads) for loop in _loops(program.bodies[program.kernel], parameter_base))
