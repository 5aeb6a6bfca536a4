"""Each machine instruction with its PTX and its source line, and the PTX that left no code."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from regwise.analysis.study import Study
from regwise.model.listing import Spill
from regwise.naming.dataflow import inline_chain
from regwise.naming.source.files import is_toolkit_header
from regwise.ptx.syntax import Function, Instruction, Location
from regwise.sass.program import Step
from regwise.sass.syntax import Position
from regwise.storage.text import printable

Chain = tuple[Position, ...]
"""The calls that some code was inlined through, outermost first, and then its own line."""


class Ptx(NamedTuple):
    function: str
    instruction: Instruction


class Entry(NamedTuple):
    """One of `ptx` and `step` may be missing."""

    function: str
    """The symbol of the machine code, or of the PTX if there is none."""
    chain: Chain
    ptx: Ptx | None
    step: Step | None


def list_entries(study: Study) -> list[Entry]:
    """The machine code in order of address, function by function, and then the rest of the PTX."""
    functions = study.ptx_functions
    at_line = _by_line(functions)
    names = {function.name for function in functions}
    entries: list[Entry] = []
    hosts: dict[str, str] = {}
    chains: dict[int, Chain] = {}
    spills = find_spills(study)
    chain_at = cache(partial(_chain, files=_files(study)))
    for step in study.program.steps() if study.kernel.cubin else ():
        code, instruction = step.body.function, step.instruction
        # A routine of ptxas's own, or one linked in, has lines of other PTX.
        ptx = at_line.get(instruction.ptx_line or 0) if code.name in names else None
        chain = tuple(position for position in instruction.positions[::-1] if position.line)
        # The line table does not notice when one inlined call of a line is followed by another.
        if ptx and (stated := chain_at(ptx.instruction.location))[-1:] == chain[-1:]:
            chain = max(stated, chain, key=len)
        if (code.symbol, step.number) in spills:
            ptx = None  # it is made from no PTX, and only has the line of its neighbour
        entries.append(Entry(code.symbol, chain, ptx, step))
        if ptx:
            chains.setdefault(id(ptx.instruction), chain)
            if ptx.function not in hosts or ptx.function == code.name:
                hosts[ptx.function] = code.symbol
    for function in functions:
        host, chain = hosts.get(function.name, function.name), ()
        for statement in reversed(function.instructions):
            # Without a line of its own, it counts as part of the next instruction.
            chain = chains.get(id(statement)) or chain_at(statement.location) or chain
            if id(statement) not in chains:
                entries.append(Entry(host, chain, Ptx(function.name, statement), None))
    return entries


def find_spills(study: Study) -> dict[tuple[str, int], Spill]:
    """By the symbol of the function and the number of the instruction."""
    accesses = study.accesses if study.kernel.cubin else None
    return {
        (step.body.function.symbol, step.number): Spill(
            is_store=transfer.is_store, size_bytes=transfer.size, kind=kind
        )
        for step, transfer, kind in accesses or ()
        if kind != "other"
    }


def chains_in_ptx(study: Study) -> list[Chain]:
    """The kernel's own first. They cost no disassembly; PTX without lines has none."""
    files = _files(study)
    locations = {
        statement: None
        for function in study.ptx_functions
        for statement in function.statements
        if isinstance(statement, Location)
    }
    return [chain for location in locations if (chain := _chain(location, files))]


def users_part(chain: Chain) -> Chain:
    """Code from the toolkit's headers counts as the line that calls it."""
    return tuple(position for position in chain if not is_toolkit_header(position.file)) or chain


def _files(study: Study) -> dict[int, str]:
    """Spelled as in the machine code's listing."""
    paths = study.module.paths if study.module else {}
    return {number: printable(path) for number, path in paths.items()}


def _chain(location: Location | None, files: dict[int, str]) -> Chain:
    sites = inline_chain(location)
    return tuple(Position(files[s.file], s.line) for s in sites if s.line and s.file in files)


def _by_line(functions: Sequence[Function]) -> dict[int, Ptx]:
    """Of several instructions on a line, as in inline assembly, the last stands for all."""
    return {
        instruction.line: Ptx(function.name, instruction)
        for function in functions
        for instruction in function.instructions
    }
