"""NVIDIA publishes no model, so the oracle is ptxas, which allocates and flags by the true one."""

import re

import pytest

from regwise.sass.banks import operand_reads
from regwise.sass.listing import parse_listing


def reads_of(*lines):
    code = "".join(f"/*{16 * n:04x}*/ {line} ;\n" for n, line in enumerate(lines))
    (function,) = parse_listing(f".type k,@function\n{code}")
    return list(operand_reads(function.instructions))


@pytest.mark.parametrize(
    ("line", "conflicting"),
    [
        ("FFMA R0, R2, -R4, |R6|", ("R2", "R4", "R6")),
        ("IADD3 R0, P0, R1, R3, R5", ("R1", "R3", "R5")),
        ("LOP3.LUT P0, RZ, R2, R4, R6, 0xc0, !PT", ("R2", "R4", "R6")),
        ("FFMA R0, R2, R4, R7", ()),
        ("FFMA R0, R2, R2, R4", ()),
        ("FFMA R0, R2, R4, RZ", ()),
        ("FFMA R0, R2, UR4, R6", ()),
        ("FMUL R0, R2, R4", ()),
        ("DFMA R0, R2, R4, R6", ()),
        ("ATOMS.CAS R0, [R2], R4, R6", ()),
    ],
)
def test_three_different_registers_of_one_bank_conflict(line, conflicting):
    assert reads_of(line)[0].conflicting == conflicting


def test_a_reused_operand_needs_no_bank():
    _, second, third = reads_of("FMUL R9, R2.reuse, R3", *["FFMA R8, R2, R4, R6"] * 2)
    assert second == (("R2",), ())
    assert third == ((), ("R2", "R4", "R6"))


@pytest.mark.parametrize(
    ("between", "last", "reused"),
    [
        ("FMUL R9, R3, R4", "FMUL R8, R2, R5", ("R2",)),
        ("FMUL R9, R4, R3", "FMUL R8, R2, R5", ()),
        ("FMUL R2, R3, R4", "FMUL R8, R2, R5", ()),
        ("FMUL R9, R3, R4", "FMUL R8, R5, R2", ()),
    ],
    ids=["other bank", "evicted", "overwritten", "other position"],
)
def test_an_entry_is_for_one_bank_and_position(between, last, reused):
    assert reads_of("FMUL R7, R2.reuse, R1", between, last)[-1].reused == reused


def estimates(program):
    for body in program.bodies.values():
        for block in body.flow.blocks:
            code = body.function.instructions[block.start : block.stop]
            yield from zip(code, operand_reads(code), strict=True)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_120"])
def test_what_ptxas_keeps_is_what_the_model_reuses(programs, arch):
    found = [pair for p in programs("outer_product.cu", arch).values() for pair in estimates(p)]
    kept = sum(len(set(re.findall(r"R\d+(?=\|?\.reuse)", " ".join(i.operands)))) for i, _ in found)
    assert kept > 30
    assert 0.9 * kept <= sum(len(reads.reused) for _, reads in found) <= kept


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_120"])
def test_ptxas_avoids_what_the_model_calls_a_conflict(programs, arch):
    found = estimates(programs("outer_product.cu", arch)["floats"])
    products = [reads for instruction, reads in found if instruction.opcode == "FFMA"]
    assert len(products) >= 64
    # Registers chosen by chance would conflict in a quarter of them.
    assert sum(bool(reads.conflicting) for reads in products) <= len(products) / 16
