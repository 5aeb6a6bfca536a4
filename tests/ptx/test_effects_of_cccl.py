"""NVIDIA's `cuda::ptx` headers say, in their `asm` constraints, what each instruction writes."""

import re
from pathlib import Path

import pytest
from cuda.pathfinder import find_nvidia_header_directory

from regwise.ptx.effects import accesses, effects, is_known
from regwise.ptx.parser import parse

STRINGS = r'(?:\s*"[^"]*")+'
ASM = re.compile(rf"\basm(?: volatile)?\s*\(({STRINGS})\s*:([^:]*):([^:;]*)(:[^;]*)?")


@pytest.fixture(scope="module")
def statements():
    """One of each mnemonic: its instructions, and the constraint on each operand."""
    include = Path(find_nvidia_header_directory("cccl"))
    found = {}
    for header in include.glob("**/cuda/__ptx/instructions/generated/*.h"):
        for text, outputs, inputs, _ in ASM.findall(header.read_text()):
            constraints = re.findall(r'"([^"]*)"\s*\(', outputs + inputs)
            text = "".join(re.findall(r'"([^"]*)"', text))
            text = re.sub(r"%(\d)", r"%r\1", re.sub(r"\\[nt]", "\n", text)).replace("%%", "%")
            shape = re.sub(r"\.\S*(?:::|\d)\S*|\{[%r\d, ]*\}", "", text)
            found.setdefault(shape, (text, constraints))
    assert len(found) > 50
    return found.values()


def test_what_is_written_is_what_the_headers_say(statements):
    for text, constraints in statements:
        instructions = parse(f".reg .b32 %r<300>; {text}\nret;").kernels[0].instructions
        outputs = {f"%r{n}" for n, constraint in enumerate(constraints) if constraint[0] in "=+"}
        written = {r.name for each in instructions for r in accesses(each).writes if not r.scope}
        assert written == outputs if all(map(is_known, instructions)) else written >= outputs, text
        temporaries = set()
        for each in instructions:
            reads, writes, _ = accesses(each)
            is_ready = {register for register in reads if register.scope} <= temporaries
            assert is_ready or not is_known(each), text
            temporaries.update(writes)


def test_whatever_gives_no_result_has_an_effect(statements):
    for text, _ in statements:
        for each in parse(f".reg .b32 %r<300>; {text}\nret;").kernels[0].instructions:
            assert effects(each) or accesses(each).writes, text
