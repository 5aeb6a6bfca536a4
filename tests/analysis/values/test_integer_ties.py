"""Both programs are run on the same random inputs, as far as they add, multiply and shift left.

Those commute with taking the low 32 bits, so carries and high halves need no model. The line table
and the ties have no part in either run.
"""

import hashlib
from pathlib import Path

import pytest

from regwise.analysis.explain import study
from regwise.ptx.syntax import Integer, Register, Special
from regwise.sass.moves import bank_address
from regwise.sass.registers import register
from regwise.sass.words import Source

SM_90_BANK = {
    f"%{name}.{axis}": start + 4 * n
    for name, start in [("ntid", 0), ("nctaid", 12)]
    for n, axis in enumerate("xyz")
}
FIRST_PARAMETER = 0x210
IN_PTX = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "mad": lambda a, b, c: a * b + c,
    "shl": lambda a, b: a << b if b < 64 else None,
    "neg": lambda a: -a,
    "not": lambda a: ~a,
    **dict.fromkeys(["mov", "cvt", "cvta"], lambda a: a),
}
IN_MACHINE_CODE = {
    **dict.fromkeys(["IADD3", "VIADD"], lambda *terms: sum(terms)),
    "IMAD": lambda a, b, c: a * b + c,
    "LEA": lambda a, b, shift: (a << shift) + b,
}
WHOLE_TYPES = {"lo", "wide", "to", "global", *(f"{k}{n}" for k in "sub" for n in (32, 64))}


def given(source):
    return int.from_bytes(hashlib.sha256(str(source).encode()).digest()[:4])


def run_ptx(graph):
    """Each definition's low 32 bits, where they are known."""
    known = {d: given(FIRST_PARAMETER + offset) for offset, d in graph.parameter_loads()}
    for node in (node for nodes in graph.at_line.values() for node in nodes):
        instruction = node.instruction
        if instruction.opcode not in IN_PTX or not WHOLE_TYPES.issuperset(instruction.modifiers):
            continue
        reaching = dict(zip(node.reads, node.inputs, strict=True))
        numbers = []
        for operand in instruction.operands[1:]:
            match operand:
                case Integer():
                    numbers.append(operand.value)
                case Special():
                    numbers.append(given(SM_90_BANK.get(operand.name, operand.name.lower())))
                case Register() if len(reaching[operand]) == 1:
                    numbers.append(known.get(reaching[operand][0]))
                case _:
                    numbers.append(None)
        if None not in numbers and (number := IN_PTX[instruction.opcode](*numbers)) is not None:
            known[node, node.results[0]] = number % 2**32
    return known


def run_machine_code(words):
    known = {}

    def operand(text, index):
        sign, text = -1 if text[0] == "-" else 1, text.removeprefix("-").removesuffix(".reuse")
        if text.startswith("0x") or text.endswith("RZ"):
            return sign * (0 if text.endswith("RZ") else int(text, 16))
        number = known.get(words.read[index].get(register(text).bit_length() - 1))
        return number and sign * number

    for word in words.all:
        instruction = words.instructions[word.index]
        opcode, operands = instruction.opcode.removeprefix("U"), instruction.operands[1:]
        if word.source is Source.BANK and (address := bank_address(operands[0]))[0] == 0:
            known[word] = given(address[1] + 4 * word.lane)
        elif word.source is Source.LITERAL and opcode == "MOV":
            known[word] = operand(operands[0], word.index)
        elif word.source is not Source.COMPUTED or word.lane:
            continue
        elif opcode in ("S2R", "S2UR"):
            known[word] = given("%" + operands[0].removeprefix("SR_").lower())
        elif opcode in IN_MACHINE_CODE and not {"X", "HI"}.intersection(instruction.modifiers):
            numbers = [operand(text, word.index) for text in operands if "P" not in text]
            if None not in numbers:
                known[word] = IN_MACHINE_CODE[opcode](*numbers) % 2**32
    return known


def judge(values):
    """For each tie to a result that both runs reach: whether it is certain, and whether right."""
    in_ptx = run_ptx(values.graph)
    in_machine_code = run_machine_code(next(iter(values._words.values())))
    return [
        (value, in_machine_code[word] == in_ptx[value.link.definition])
        for value in values.all
        for word in value.words[:1]
        if value.link and value.link.definition in in_ptx
        if word.source is Source.COMPUTED and in_machine_code.get(word) is not None
    ]


@pytest.mark.parametrize("flags", [[], ["-maxrregcount=24"]])
def test_an_integer_that_is_certainly_tied_has_the_value_of_its_definition(flags):
    source = Path(__file__).with_name("indices.cu")
    [kernel] = study(source, arch="sm_90", flags=["-lineinfo", *flags])
    verdicts = judge(kernel.values)
    certain = [is_right for value, is_right in verdicts if value.tie.certain]
    assert len(certain) > 0.6 * len(verdicts) > 20
    assert all(certain)
