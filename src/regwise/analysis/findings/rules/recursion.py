"""`recursion`: a cycle of calls leaves the stack without a bound."""

import re
from collections.abc import Iterator

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft
from regwise.analysis.findings.sites import Site
from regwise.model.finding import Remedy
from regwise.sass.program import Body, Call, Program
from regwise.toolchain.demangle import bare_name, short_name

_DEFAULT_STACK_BYTES = 1024
_IMMEDIATE = re.compile(r"-?0x[0-9a-f]+")


def find(context: Context) -> Iterator[Draft]:
    program = context.program
    reported: set[str] = set()
    for symbol in program.recursive:
        if symbol not in reported and (cycle := _shortest_cycle(program, symbol)):
            reported.update(call.caller for call in cycle)
            yield _draft(context, cycle)


def _shortest_cycle(program: Program, start: str) -> list[Call]:
    paths: list[list[Call]] = [[call] for call in program.calls if call.caller == start]
    seen = set()
    for path in paths:
        callee = path[-1].callee
        if callee == start:
            return path
        if callee not in seen:
            seen.add(callee)
            paths += [[*path, call] for call in program.calls if call.caller == callee]
    return []


def _draft(context: Context, cycle: list[Call]) -> Draft:
    bodies = [context.program.bodies[call.caller] for call in cycle]
    names = [short_name(body.function.name) for body in bodies]
    size = sum(map(_frame_bytes, bodies))
    chain = " -> ".join(f"`{name}`" for name in [*names, names[0]])
    details = []
    if size:
        room = _DEFAULT_STACK_BYTES - _frame_bytes(context.program.bodies[context.kernel.name])
        details.append(
            f"a thread gets {_DEFAULT_STACK_BYTES:,} B unless the host asks for more, which holds "
            f"{max(room, 0) // size:,} levels at most; beyond that the kernel faults"
        )
    return Draft(
        "warning",
        f"{chain} takes {f'{size:,} B of' if size else 'more'} stack a level, "
        "so the stack has no fixed size",
        _site(context, bodies[-1], cycle[-1], bodies[0].function.name),
        [
            Remedy("make it a loop, or a template on the depth, so that it can be inlined"),
            Remedy(
                "make room for the deepest case with `cudaDeviceSetLimit(cudaLimitStackSize, ...)`,"
                " which sets that much aside for every resident thread"
            ),
        ],
        names,
        details,
    )


def _site(context: Context, caller: Body, call: Call, callee: str) -> Site:
    step = context.step_at(caller, caller.flow.blocks[call.block].start)
    label, word = "the cycle closes here", rf"\b{re.escape(bare_name(callee))}\b"
    calls = context.instructions("call")
    found = next((i for i in calls if i.line == step.instruction.ptx_line), None)
    return context.sites.of(found, label, word) if found else context.sites.of_step(step, label)


def _frame_bytes(body: Body) -> int:
    """What it first subtracts from the stack pointer, written as `-0x18` or as `0xffffffe8`."""
    for instruction in body.function.instructions:
        operands = instruction.operands
        if operands[:1] == ("R1",) and "R1" in operands[1:]:
            step = next(filter(_IMMEDIATE.fullmatch, operands), None)
            return -int(step, 16) % 2**32 if step else 0
    return 0
