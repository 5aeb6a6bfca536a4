import functools
import re
from pathlib import Path

import pytest

from regwise import RegwiseError, explain
from regwise.binary.cubin import Cubin
from regwise.hardware.occupancy import occupancy
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import assemble, make_recipe

KERNELS = Path(__file__).parents[1] / "kernels"
MEMORY = KERNELS / "memory.cu"


def by_name(report):
    return {kernel.name: kernel for kernel in report.kernels}


def line_of(text):
    return next(n for n, line in enumerate(MEMORY.read_text().splitlines(), 1) if text in line)


def total(pattern, text):
    return sum(map(int, re.findall(pattern, text)))


@pytest.fixture(scope="module")
def memory():
    return by_name(explain(MEMORY, arch="sm_90"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def build(name, arch, *options):
        """The PTX file, the cubin file, and what ptxas said."""
        ptx = compile_to_ptx(KERNELS / name, (), "sm_75").ptx
        assembly = assemble(ptx, make_recipe(arch, options))
        folder = tmp_path_factory.mktemp("built")
        (folder / "a.ptx").write_text(ptx)
        (folder / "a.cubin").write_bytes(assembly.cubin)
        return folder / "a.ptx", folder / "a.cubin", assembly.log

    return build


@pytest.mark.parametrize(
    ("name", "arch"),
    [
        ("memory.cu", "sm_90"),
        ("memory.cu", "sm_120"),
        ("calls.cu", "sm_75"),
        ("calls.cu", "sm_100"),
        ("shared_spills.cu", "sm_90"),
        ("division.cu", "sm_90"),
    ],
)
@pytest.mark.long(but_first=2)
def test_figures_agree_with_ptxas_with_its_log_and_without(built, name, arch):
    ptx, cubin, log = built(name, arch)
    parts = log.split("Compiling entry function '")[1:]
    expected = {
        part.partition("'")[0]: (
            total(r"Used (\d+) registers", part),
            total(r"(\d+) bytes spill stores", part),
            total(r"(\d+) bytes spill loads", part),
            None if "fibonacci" in part else total(r"(\d+) bytes cumulative", part),
        )
        for part in parts
    }
    assert any(stores for _, stores, _, _ in expected.values())
    for path in (ptx, cubin):
        found = {}
        for k in explain(path, arch=arch).kernels:
            spills = k.spills.store_bytes, k.spills.load_bytes
            found[k.name] = k.registers.allocated, *spills, k.stack_bytes
            local = [entry for entry in k.traffic if entry.kind in ("spill", "save")]
            assert (sum(e.store_bytes for e in local), sum(e.load_bytes for e in local)) == spills
        assert found == expected


@pytest.mark.parametrize("option", ["-c", "-g"])
@pytest.mark.long(but_first=1)
def test_callees_with_sections_of_their_own_are_added_up(built, option):
    ptx, cubin, log = built("memory.cu", "sm_90", option)
    said = dict(re.findall(r"properties for (\w+)\s+.*frame, (\d+) bytes spill stores", log))
    expected = int(said["spilling_callee"]) + int(said["_Z5heavyPKfi"])
    for path, flags in [(ptx, [option]), (cubin, [])]:
        arch = None if path is cubin else "sm_90"
        [kernel] = explain(path, kernel="spilling_callee", arch=arch, flags=flags).kernels
        assert kernel.spills.store_bytes == expected > 0
        assert kernel.final == (option != "-c")
        said = [*kernel.notes, *(finding.message for finding in kernel.findings)]
        assert any(("not final" if option == "-c" else "debug build") in each for each in said)


def test_an_overview_reads_one_kernel_and_guesses_nothing(built):
    _, cubin, _ = built("memory.cu", "sm_90")
    brief, full = explain(cubin, overview=True), by_name(explain(cubin))
    assert [kernel.detailed for kernel in brief.kernels] == [True] + [False] * (len(full) - 1)
    assert brief.kernels[0].name == next(iter(full))
    for kernel in brief.kernels:
        figures = kernel.spills.store_bytes, kernel.stack_bytes
        known = full[kernel.name].spills.store_bytes, full[kernel.name].stack_bytes
        assert figures == ((None, None) if kernel.name == "recursive" else known)


def test_the_three_counts_and_why_they_differ(memory):
    for kernel in memory.values():
        assert 0 < kernel.registers.live < kernel.registers.allocated
    spilling, roomy = memory["spilling"].registers, memory["roomy_callee"].registers
    assert spilling.virtual > 48 > spilling.allocated == spilling.cap == 32
    assert roomy.virtual > roomy.live > 48
    assert (roomy.peak.function, roomy.cap) == ("heavy", None)
    assert "cap of 32" in spilling.why
    assert "spill" not in roomy.why + memory["recursive"].registers.why
    assert "calling convention" in memory["printing"].registers.why
    for registers in (kernel.registers for kernel in memory.values()):
        added = total(r"\d+", registers.why.splitlines()[-1])
        assert registers.live + added == registers.allocated


def test_spills_are_placed_by_line_and_loop_depth(memory):
    for name, function, depth in [("spilling", "spilling", 1), ("spilling_callee", "heavy", 2)]:
        worst = memory[name].traffic[0]
        assert (worst.kind, worst.place.function, worst.place.loop_depth) == (
            "spill",
            function,
            depth,
        )
        assert (Path(worst.place.file), worst.place.line) == (MEMORY, line_of("(i + 7) % N"))
        assert "(i + 7) % N" in worst.place.text
        assert 0 <= memory[name].stack_bytes - memory[name].spills.slot_bytes < 16


@pytest.mark.parametrize(
    ("name", "stack_bytes", "text"),
    [("indexed", 256, "table[i] ="), ("sine", 40, "sin(data"), ("printing", 16, "printf(")],
)
def test_other_stack_use_is_no_spill(memory, name, stack_bytes, text):
    kernel = memory[name]
    assert (kernel.stack_bytes, kernel.spills.store_bytes) == (stack_bytes, 0)
    assert {entry.kind for entry in kernel.traffic} == {"other"}
    assert kernel.traffic[0].place.line == line_of(text)


def test_recursion_has_no_stack_size(memory):
    kernel = memory["recursive"]
    assert kernel.stack_bytes is None
    assert {entry.kind for entry in kernel.traffic} == {"save"}
    assert "recursion" in [finding.code for finding in kernel.findings]


def test_shared_spills_are_counted_apart(built):
    kernel = by_name(explain(built("shared_spills.cu", "sm_90")[1]))["partly_moved"]
    shared = [entry for entry in kernel.traffic if entry.kind == "shared-spill"]
    assert kernel.spills.shared_store_bytes == sum(entry.store_bytes for entry in shared) > 0


def test_spills_in_ptxas_own_routines_are_counted_apart(built):
    cubin = built("division.cu", "sm_90")[1]
    [kernel] = explain(cubin).kernels
    hidden = [entry for entry in kernel.traffic if entry.kind == "builtin-spill"]
    assert kernel.spills.builtin_store_bytes == sum(entry.store_bytes for entry in hidden) > 0
    assert {entry.place.loop_depth for entry in hidden} == {1}
    marked = Cubin(cubin.read_bytes()).routines("dividing")[0].spills
    stored = sum(spill.size for spill in marked if spill.is_store)
    assert kernel.spills.store_bytes + kernel.spills.builtin_store_bytes == stored


def test_the_block_is_the_options_then_the_kernels_then_assumed(memory):
    assert (memory["add"].launch.block, memory["add"].launch.block_from) == (256, "assumption")
    assert (memory["tiled"].launch.block, memory["tiled"].launch.block_from) == (256, "bounds")
    asked = by_name(explain(MEMORY, arch="sm_90", block=512, dynamic_shared_bytes=100_000))
    assert asked["add"].occupancy == occupancy(
        "sm_90", asked["add"].registers.allocated, 512, 100_000
    )
    assert asked["tiled"].occupancy.block == 256
    assert asked["tiled"].occupancy.shared_bytes == 100_000 + 16 * 17 * 4
    assert "512 threads would fail" in asked["tiled"].notes[0]


def test_dynamic_shared_memory_of_unknown_size_is_noticed(memory, built):
    for kernels in (memory, by_name(explain(built("memory.cu", "sm_90")[1]))):
        unknown = [name for name, k in kernels.items() if k.launch.dynamic_shared_bytes is None]
        assert unknown == ["dynamic"]


def test_with_less_in_hand_it_says_less_and_names_the_flag(memory, built):
    ptx, bare, _ = built("memory.cu", "sm_90")
    kernel = by_name(explain(bare))["spilling"]
    assert (kernel.registers.virtual, kernel.traffic[0].place.line) == (None, None)
    assert kernel.registers.live == memory["spilling"].registers.live
    assert "-lineinfo" in kernel.notes[0]
    from_ptx = by_name(explain(ptx, arch="sm_90"))["spilling"]
    place = from_ptx.traffic[0].place
    assert (place.file, place.text.split()) == (
        str(ptx),
        ptx.read_text().split("\n")[place.line - 1].split(),
    )
    [lined] = explain(built("memory.cu", "sm_90", "-lineinfo")[1], kernel="spilling").kernels
    assert (lined.registers.virtual, lined.notes) == (from_ptx.registers.virtual, ())


def test_unreadable_embedded_ptx_costs_only_the_virtual_count(built, tmp_path):
    cubin = built("memory.cu", "sm_90", "-lineinfo")[1].read_bytes()
    (tmp_path / "a.cubin").write_bytes(cubin.replace(b"ret;", b"r[t;"))
    [kernel] = explain(tmp_path / "a.cubin", kernel="add").kernels
    assert kernel.registers.virtual is None
    assert kernel.registers.live
    assert "not counted" in kernel.notes[0]


FRAGMENT = """
    ld.global.f64 %fd1, [%rd1];
    ld.global.f64 %fd2, [%rd1+8];
    add.f64 %fd3, %fd1, %fd2;
    st.global.f64 [%rd1], %fd3;
"""
OF_2008 = """.version 1.1
.target sm_10, map_f64_to_f32
.entry old {
    .reg .u16 %rh<4>;
    .reg .u32 %r<508>;
    mov.u16 %rh1, %tid.x;
    cvt.u32.u16 %r1, %rh1;
    ld.global.s32 %r2, [%r1+0];
    set.eq.u32.s32 %r3, %r1, %r2;
    st.global.s32 [%r1+0], %r3;
    exit;
}
"""


@pytest.mark.parametrize(
    ("text", "virtual", "live", "reason"),
    [(FRAGMENT, 4, 6, "no .version"), (OF_2008, 512, 2, "PTX 1.1 for sm_10")],
)
def test_ptx_that_cannot_be_assembled_still_gives_two_counts(tmp_path, text, virtual, live, reason):
    (tmp_path / "a.ptx").write_text(text)
    [kernel] = explain(tmp_path / "a.ptx").kernels
    registers = kernel.registers
    assert (registers.virtual, registers.live, registers.allocated) == (virtual, live, None)
    assert (kernel.spills.store_bytes, kernel.stack_bytes, kernel.occupancy) == (None, None, None)
    assert reason in kernel.notes[0]


@pytest.mark.parametrize("options", [{"block": 0}, {"block": 1025}, {"dynamic_shared_bytes": -1}])
def test_an_impossible_launch_is_refused(options):
    with pytest.raises(RegwiseError, match="cannot"):
        explain(MEMORY, **options)


def test_a_function_that_is_never_called_costs_registers_but_no_time():
    kernels = by_name(explain(KERNELS / "virtuals.cu", arch="sm_90"))
    create, measure = kernels["create"], kernels["measure"]
    assert create.spills.store_bytes == measure.spills.store_bytes > 0
    assert create.spills.impact == "unlikely" != measure.spills.impact
    assert "The peak is in Fan::area, which it never calls" in create.registers.why
    assert "never calls" not in measure.registers.why
    assert "chose to spill" not in measure.registers.why
