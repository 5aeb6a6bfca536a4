"""Parsing what `nvdisasm -c -gi -gp` prints."""

import re
from functools import lru_cache

from regwise.sass.syntax import Function, Instruction, Position

_INSTRUCTION = re.compile(
    r"""/\*(?P<offset>[0-9a-f]+)\*/ \s+
        (?: @(?P<guard>\S+) \s+ )?
        (?P<mnemonic>[\w.]+)
        (?P<operands>[^;]*);""",
    re.VERBOSE,
)
_POSITION = re.compile(r'//## File "(.*?)", line (\d+)')
_SPLIT_ESCAPE = re.compile(r"(\\[0-7]{3})/(2[0-7]{2}[^/]*)$")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2})")
_SYMBOL = re.compile(r"`\(([\w.$]+)\)")
_BRANCH_TARGETS = re.compile(r'BRANCH_TARGETS ([^"]*)"')
_NAMING_A_TARGET = frozenset({"BRA", "JMP", "CALL", "WARPSYNC"})


def parse_listing(text: str) -> list[Function]:
    functions: list[Function] = []
    section = ""
    positions: tuple[Position, ...] = ()
    ptx_line: int | None = None
    fresh: list[Position] = []
    for raw in text.split("\n"):
        line = raw.strip()
        if instruction := _INSTRUCTION.match(line):
            if fresh:
                positions, fresh = tuple(fresh), []
            functions[-1].instructions.append(_instruction(instruction, positions, ptx_line))
        elif position := _POSITION.match(line):
            if position[1].startswith(".nv_debug_ptx_txt"):
                ptx_line = int(position[2])
            else:
                fresh.append(Position(_unescape(position[1]), int(position[2])))
        elif line.startswith(".L_") and line.endswith(":"):
            functions[-1].labels[line[:-1]] = len(functions[-1].instructions)
        elif line.startswith(".section\t"):
            section = line.split()[1].partition(",")[0].removeprefix(".text.")
        elif line.startswith(".type") and line.endswith(",@function"):
            symbol = line.split()[1].removesuffix(",@function")
            functions.append(Function(symbol, section, [], {}))
            positions, ptx_line = (), None
    return [function for function in functions if function.instructions]


def _instruction(
    match: re.Match[str], positions: tuple[Position, ...], ptx_line: int | None
) -> Instruction:
    opcode, *modifiers = match["mnemonic"].split(".")
    text, _, remark = match["operands"].partition('(*"')
    targets: list[str] = []
    if listed := _BRANCH_TARGETS.search(remark):
        targets = listed[1].split(",")
    elif opcode in _NAMING_A_TARGET:
        targets = _SYMBOL.findall(text)
    operands = tuple(filter(None, map(str.strip, text.split(","))))
    return Instruction(
        int(match["offset"], 16),
        match["guard"],
        opcode,
        tuple(modifiers),
        operands,
        tuple(targets),
        positions,
        ptx_line,
    )


@lru_cache(maxsize=1024)
def _unescape(path: str) -> str:
    """nvcc spells bytes beyond ASCII in octal, and ptxas takes the last backslash for a slash."""
    joined = _SPLIT_ESCAPE.sub(r"\1\\\2", path).encode()
    return _ESCAPE.sub(lambda escape: bytes([int(escape[1], 8)]), joined).decode(errors="replace")
