"""Parsing what `nvdisasm -c -gi -gp` prints."""

import re
from functools import cache

from regwise.sass.syntax import Function, Instruction, Position

_LINE = re.compile(
    r"""^[ \t]*+ (?:
        /\*([0-9a-f]++)\*/ \s++ ([^;\n]++);
      | //\#\#\ File\ "\.nv_debug_ptx_txt[^"\n]*+",\ line\ (\d++)
      | (//\#\#\ File\ ".*?",\ line\ \d++)
      | (\.(?:L_|section\t|type).*)
    )""",
    re.VERBOSE | re.MULTILINE,
)
"""An instruction's offset and text, a line of the PTX, a line of the source, or a directive."""
_SPLIT_ESCAPE = re.compile(r"(\\[0-7]{3})/(2[0-7]{2}[^/]*)$")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2})")
_SYMBOL = re.compile(r"`\(([\w.$]+)\)")
_BRANCH_TARGETS = re.compile(r'BRANCH_TARGETS ([^"]*)"')
_NAMING_A_TARGET = frozenset({"BRA", "JMP", "CALL", "WARPSYNC"})

_Words = tuple[str, ...]


def parse_listing(text: str) -> list[Function]:
    functions: list[Function] = []
    instructions: list[Instruction] = []
    section = ""
    positions: tuple[Position, ...] = ()
    ptx_line: int | None = None
    fresh: list[Position] = []
    # Large kernels repeat themselves, and their instructions then share these parts.
    parts_of, position_of = cache(_parts), cache(_position)
    for found in _LINE.finditer(text):
        offset, code, in_ptx, in_source, directive = found.groups()
        if code:
            if fresh:
                positions, fresh = tuple(fresh), []
            instructions.append(Instruction(int(offset, 16), *parts_of(code), positions, ptx_line))
        elif in_ptx:
            ptx_line = int(in_ptx)
        elif in_source:
            fresh.append(position_of(in_source))
        elif (line := directive.rstrip()).startswith(".L_") and line.endswith(":"):
            functions[-1].labels[line[:-1]] = len(instructions)
        elif line.startswith(".section"):
            section = line.split()[1].partition(",")[0].removeprefix(".text.")
        elif line.endswith(",@function"):
            instructions, positions, ptx_line = [], (), None
            symbol = line.split()[1].removesuffix(",@function")
            functions.append(Function(symbol, section, instructions, {}))
    return [function for function in functions if function.instructions]


def _parts(code: str) -> tuple[str | None, str, _Words, _Words, _Words]:
    """The guard, opcode, modifiers, operands and targets."""
    guard = None
    if code[0] == "@":
        guard, _, code = code[1:].partition(" ")
    mnemonic, _, rest = code.lstrip().partition(" ")
    opcode, modifiers = _split_mnemonic(mnemonic)
    text, _, remark = rest.partition('(*"')
    targets: _Words = ()
    if remark and (listed := _BRANCH_TARGETS.search(remark)):
        targets = tuple(listed[1].split(","))
    elif opcode in _NAMING_A_TARGET:
        targets = tuple(_SYMBOL.findall(text))
    return guard, opcode, modifiers, tuple(filter(None, map(str.strip, text.split(",")))), targets


@cache
def _split_mnemonic(mnemonic: str) -> tuple[str, _Words]:
    opcode, *modifiers = mnemonic.split(".")
    return opcode, tuple(modifiers)


def _position(comment: str) -> Position:
    """nvcc spells bytes beyond ASCII in octal, and ptxas takes the last backslash for a slash."""
    path, _, line = comment.partition('"')[2].rpartition('", line ')
    joined = _SPLIT_ESCAPE.sub(r"\1\\\2", path).encode()
    raw = _ESCAPE.sub(lambda escape: bytes([int(escape[1], 8)]), joined)
    return Position(raw.decode(errors="replace"), int(line))
