import pytest

from regwise.ptx.effects import Effect, accesses, effects
from regwise.ptx.parser import parse


def instruction(text):
    return parse(f".reg .b32 a, b, c, d; .reg .pred p, q; {text}; ret;").kernels[0].instructions[0]


@pytest.mark.parametrize(
    ("text", "reads", "writes", "kills"),
    [
        ("add.s32 a, b, 1", "b", "a", "a"),
        ("@!p add.s32 a, b, c", "pbc", "a", ""),
        ("ld.global.v2.b32 {a, b}, [c+4]", "c", "ab", "ab"),
        ("st.global.v2.b32 [c], {a, b}", "cab", "", ""),
        ("st.local.b32 table[c], a", "ca", "", ""),
        ("shfl.sync.up.b32 a|p, b, 1, 0, c", "bc", "ap", "ap"),
        ("tex.1d.v2.f16x2.s32 {a, b}|p, [c, {d}]", "cd", "abp", "abp"),
        ("bar.sync a, b", "ab", "", ""),
        ("bar.red.popc.u32 a, b, !p", "bp", "a", "a"),
        ("nanosleep.u32 a", "a", "", ""),
        ("brx.idx a, table", "a", "", ""),
        ("call (a), b, (c), prototype", "bc", "a", "a"),
        ("call b, (c), prototype", "bc", "", ""),
        ("mov.b32 a.x, b", "b", "a", ""),
        ("vadd.s32.s32.s32 a.h0, b.b1, c, d", "bcd", "a", "a"),
        ("mbarrier.arrive.b64 _, [a]", "a", "", ""),
        ("wgmma.mma_async.f32 {a, b}, c, d, p", "cdpab", "ab", ""),
        ("tcgen05.ld.b32 {a}, [b]", "b", "a", "a"),
        ("tcgen05.ld.red.min.u32 {a, b}, c, [d]", "d", "abc", "abc"),
        ("tcgen05.dealloc.b32 a, b", "ab", "", ""),
        ("@p novel.b32 a, [b]", "pab", "ab", ""),
    ],
)
def test_reads_writes_and_kills(text, reads, writes, kills):
    found = ["".join(register.name for register in group) for group in accesses(instruction(text))]
    assert found == [reads, writes, kills]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mov.u32 a, %tid.x", Effect.NONE),
        ("mov.u32 a, %clock", Effect.ORDERED),
        ("add.cc.u32 a, b, c", Effect.CARRY),
        ("ld.global.u32 a, [b]", Effect.READS_MEMORY),
        ("ld.volatile.u32 a, [b]", Effect.READS_MEMORY | Effect.ORDERED),
        ("vote.sync.any.pred p, q, -1", Effect.COLLECTIVE),
        ("call f", Effect.ALL),
        ("novel.b32 a", Effect.ALL),
    ],
)
def test_effects(text, expected):
    assert effects(instruction(text)) == expected
