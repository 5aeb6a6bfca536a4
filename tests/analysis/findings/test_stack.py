"""The causes of a stack frame that are no spill."""

import re
from pathlib import Path

import pytest

FILE = "local_memory.cu"
KERNELS = Path(__file__).parent / "kernels"


def pointed_at(finding):
    return finding.excerpt.text[finding.excerpt.start : finding.excerpt.end]


@pytest.mark.parametrize(
    ("kernel", "code", "names", "caret"),
    [
        ("histogram", "indexed-array", ("t",), "t[keys[i] & 63]"),
        ("two_arrays", "indexed-array", ("window",), "window[which]"),
        ("lookup", "indexed-array", ("weights",), "weights[order[k]]"),
        ("through_pointer", "indexed-array", ("samples",), "values[first + 1]"),
        ("rolled", "indexed-array", ("acc",), "acc[k]"),
        ("escapes", "escaped-address", ("p", "push"), "&p"),
        ("calls_member", "escaped-address", ("totals", "Accumulator::add"), "totals"),
        ("copies", "copied-parameter", ("settings", "consult"), "settings"),
        ("changes_parameter", "copied-parameter", ("settings",), "settings"),
        ("steered", "volatile-local", ("sum", "squares"), "volatile"),
        ("steered_index", "volatile-local", ("i",), "volatile"),
        ("sine", "library-frame", ("sin",), "sin"),
        ("prints", "library-frame", ("printf",), "printf"),
        ("recurses", "recursion", ("fib",), "fib"),
    ],
)
def test_each_cause_has_one_finding_that_names_it(explained, kernel, code, names, caret):
    report = explained(FILE)
    assert report.codes(kernel) == [code]
    finding = report.only(kernel, code)
    assert (finding.names, pointed_at(finding)) == (names, caret)


def test_an_index_is_not_taken_for_the_variable_whose_address_leaves(explained):
    finding = explained("virtual.cu").only("nearest", "escaped-address")
    assert sorted(finding.names) == ["best", "trial"]


@pytest.mark.parametrize("kernel", ["histogram", "lookup", "escapes", "copies", "sine", "prints"])
def test_the_size_is_that_of_the_cubins_stack(explained, kernel):
    report = explained(FILE).kernels[kernel]
    assert f"{report.stack_bytes:,} B" in report.findings[0].message


@pytest.mark.parametrize(
    ("kernel", "code", "words"),
    [
        ("lookup", "indexed-array", "`static __constant__`"),
        ("rolled", "indexed-array", "`#pragma unroll`"),
        ("escapes", "escaped-address", "`__forceinline__`"),
        ("copies", "copied-parameter", "`const __grid_constant__`"),
        ("passes_by_value", "copied-parameter", "`const` reference"),
        ("steered", "volatile-local", "remove `volatile`"),
    ],
)
def test_a_compiled_remedy_takes_the_stack_away(explained, kernel, code, words):
    remedy = explained(FILE).only(kernel, code).remedies[0]
    assert words in remedy.text
    assert remedy.compiled.stack_bytes == 0


def test_the_remedy_gives_what_the_edited_source_does(explained):
    report = explained(FILE)
    outcome = report.only("copies", "copied-parameter").remedies[0].compiled
    assert outcome.registers == report.kernels["silent_grid_constant"].registers.allocated


def test_a_remedy_that_the_compile_refutes_is_not_given(explained):
    report = explained(FILE)
    changed = report.only("changes_parameter", "copied-parameter")
    assert "__grid_constant__" not in str(changed.remedies)
    # Inlined, the array is indexed instead, and stays where it was or shrinks to registers.
    for remedy in report.only("calls_member", "escaped-address").remedies:
        assert (
            not remedy.compiled
            or remedy.compiled.stack_bytes < report.kernels["calls_member"].stack_bytes
        )


@pytest.mark.parametrize("kernel", ["steered", "steered_index"])
def test_volatile_is_judged_by_the_cubin(explained, kernel):
    report = explained(FILE).kernels[kernel]
    (finding,) = report.findings
    in_memory = re.search(r"put (\d+) B in local memory", finding.message)
    assert bool(in_memory) == (report.stack_bytes > 0)
    assert finding.severity == ("warning" if in_memory else "note")


def test_recursion_gives_the_cycle_and_the_frames_that_ptxas_reports(explained, nvcc, tmp_path):
    log = nvcc(
        "-arch=sm_90", "-cubin", "-Xptxas=-v", KERNELS / FILE, "-o", tmp_path / "k", arch=False
    )
    frames = dict(re.findall(r"for _Z\d+(fib|visit|descend)\w*\s+(\d+) bytes stack", log.stderr))
    report = explained(FILE)
    assert (
        f"takes {frames['fib']} B of stack a level" in report.only("recurses", "recursion").message
    )
    mutual = report.only("recurses_mutually", "recursion")
    assert set(mutual.names) == {"visit", "descend"}
    assert f"takes {int(frames['visit']) + int(frames['descend'])} B" in mutual.message


@pytest.mark.long
def test_ptx_without_lines_gives_the_same_causes_on_another_architecture(explained, compiled):
    report = explained(compiled(FILE, "ptx", "sm_120"), arch="sm_120")
    from_source = explained(FILE)
    for kernel in ("histogram", "rolled", "escapes", "changes_parameter", "sine", "recurses"):
        assert report.codes(kernel) == from_source.codes(kernel)
    assert report.only("escapes", "escaped-address").help.endswith("(not compiled)")
    # Whatever the PTX declares, there is a finding only if the cubin has a stack.
    for kernel in (report.kernels[name] for name in ("silent_small", "copies", "lookup")):
        assert bool(kernel.findings) == (kernel.stack_bytes > 0)


def test_a_bare_cubin_says_less(explained, compiled):
    report = explained(compiled(FILE, "cubin", "sm_80"), arch="sm_80")
    assert report.only("histogram", "indexed-array").names == ()
    assert report.codes("sine") == ["library-frame"]
    assert report.codes("recurses") == ["recursion"]
    assert report.codes("escapes") == report.codes("silent_unrolled") == []
    findings = [finding for kernel in report.kernels.values() for finding in kernel.findings]
    assert not any(remedy.compiled for finding in findings for remedy in finding.remedies)


def test_a_callee_in_another_file_cannot_be_forced_inline(explained):
    finding = explained("relocatable.cu").only("lends_array", "escaped-address")
    assert finding.names == ("scratch", "physics::fill")
    assert "__forceinline__" not in str(finding.remedies)
