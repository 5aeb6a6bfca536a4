"""Each proof takes its pass's output, and refuses it once it has been damaged."""

import re
from pathlib import Path

import pytest

from regwise.checker.claim import Claim, UnprovenError
from regwise.checker.table import check
from regwise.model.passes import Restrict, Specialise, Unreached
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.rewrite.subject import Subject
from regwise.rewrite.table import run_pass

KERNEL = (Path(__file__).parent / "kernels/rows.ptx").read_text()
LAUNCH = {"inputs": ("2+0:4", "%ntid.x"), "cases": ((100, 32),), "grid": (8, 1, 1)}
SPECIALISE = Specialise(aligned=("0+0:8",), **LAUNCH)
RESTRICT = Restrict(pointers=("1+0:8",))
UNREACHED = Unreached(pointers=("0+0:8",), ahead=8, **LAUNCH)


def prove(settings, pattern="^", replacement=""):
    """The edit sees each instruction with its origin as a comment, which moves with it."""
    before = parse(print_module(parse(KERNEL)))
    output = run_pass(Subject(before, "rows"), settings).module
    lines = print_module(output).splitlines()
    printed = parse("\n".join(lines)).function("rows").instructions
    for new, old in zip(printed, output.function("rows").instructions, strict=True):
        lines[new.line - 1] += f" // {old.line}"
    text, count = re.subn(pattern, replacement, "\n".join(lines), count=1)
    assert count == 1
    after, lines = parse(text), text.splitlines()
    origins = (lines[i.line - 1].partition("// ")[2] for i in after.function("rows").instructions)
    check(Claim(before, after, "rows", {"rows": tuple(int(o or 0) for o in origins)}), settings)


@pytest.mark.parametrize("settings", [SPECIALISE, RESTRICT, UNREACHED])
def test_the_pass_is_proved(settings):
    prove(settings)


BROKEN = {
    "the guard tests another value": (SPECIALISE, r"(setp.ne.u32 .*), 100", r"\1, 101"),
    "the guard tests another argument": (SPECIALISE, r"\[n\]", "[limit]"),
    "the guard forgets a test": (SPECIALISE, r"setp.ne.or.u32 (.*), \S+;", r"setp.ne.u32 \1;"),
    "the guard is turned round": (SPECIALISE, r"@(\S+ bra.uni)", r"@!\1"),
    "the guard differs among threads": (SPECIALISE, r"%nctaid.x", "%ctaid.x"),
    "the grid is so large that an index wraps": (
        SPECIALISE,
        r"(setp.gt.*), 8,",
        r"\1, 2147483647,",
    ),
    "the guard tests too few bits": (SPECIALISE, r", 15;", ", 7;"),
    "a mask clears too many bits": (SPECIALISE, r", -16;", ", -32;"),
    "an offset is wrong": (SPECIALISE, r"\+400\]", "+404]"),
    "an immediate is wrong": (SPECIALISE, r"(mad.lo.s32 .*), 32,", r"\1, 33,"),
    "the copy lacks a store": (SPECIALISE, r"st.global.*", ""),
    "the copy lacks a needed sum": (SPECIALISE, r"add.s64.*", ""),
    "the copy runs on": (SPECIALISE, r"ret; // 0", ""),
    "the copy branches into the general path": (SPECIALISE, r"bra \S+;", "bra done;"),
    "the copy rounds otherwise": (SPECIALISE, r"add.rn", "add.rz"),
    "two registers of the copy are one": (
        SPECIALISE,
        r"(add.rn.f32 %f5\S+ )(\S+), \S+;",
        r"\1\2, \2;",
    ),
    "the general path has the constant": (SPECIALISE, r"%r4, %n;", "%r4, 100;"),
    "the header has changed": (SPECIALISE, r"\)\n\{", ")\n.maxntid 32\n{"),
    "an approximation is given a constant": (SPECIALISE, r"(mov.u32 %r0\S+ )\S+;", r"\g<1>100;"),
    "a load that is then overwritten is marked": (
        UNREACHED,
        "ld.global.f32 %f1",
        "ld.global.nc.f32 %f1",
    ),
    "restrict changes an address": (RESTRICT, r"\[%rd7\]", "[%rd6]"),
    "restrict marks a volatile load": (RESTRICT, r"ld.volatile.global", "ld.volatile.global.nc"),
    "a forwarded load takes another register": (UNREACHED, r"mov.b32 %f4, %f2", "mov.b32 %f4, %f1"),
    "a load passes the barrier": (UNREACHED, r"(bar.sync.*)\n(.*ld.global.*)", r"\2\n\1"),
    "a load passes its address": (UNREACHED, r"(add.s64 %rd6.*)\n(.*ld.global.*)", r"\2\n\1"),
    "a load passes its own store": (
        UNREACHED,
        r"(st.global.*%f6.*)\n.*mov.b32 %f8, %f6(.*)",
        r"ld.global.f32 %f8, [%rd6]\2\n\1",
    ),
    "two stores change places": (UNREACHED, r"(st.global.*%f4.*)\n(.*st.global.*)", r"\2\n\1"),
    "a load leaves its block": (UNREACHED, r"(@%p1 bra.*)\n(.*)", r"\2\n\1"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_rewrite_is_refused(fault):
    with pytest.raises(UnprovenError):
        prove(*BROKEN[fault])
