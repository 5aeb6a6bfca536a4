import pytest

from regwise.delivery.attributes import edited, edits_for
from regwise.model.plan import Plan

BOUNDS = Plan(max_threads=128, min_blocks=3)


def patched(source, plan=BOUNDS, line=1, own_threads=None):
    edits = edits_for(source.encode(), line, "k", plan, own_threads)
    return edited(source.encode(), edits).decode() if edits else None


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("__global__ void k() {}", "__global__ void __launch_bounds__(128, 3) k() {}"),
        (
            "__global__\nvoid\nk(int a) {}",
            "__global__\nvoid\n__launch_bounds__(128, 3) k(int a) {}",
        ),
        ("__global__ void a::b::k() {}", "__global__ void __launch_bounds__(128, 3) a::b::k() {}"),
        (
            "template <> __global__ void k<int>(S s = {}) {}",
            "template <> __global__ void __launch_bounds__(128, 3) k<int>(S s = {}) {}",
        ),
        (
            "/* k( */ __global__ void __maxnreg__(N + 1) k() {}",
            "/* k( */ __global__ void __launch_bounds__(128, 3) k() {}",
        ),
        (
            "__global__ void __launch_bounds__(1024, f(1, 2), 4) k() {}",
            "__global__ void __launch_bounds__(128, 3, 4) k() {}",
        ),
        (
            "__global__ void __launch_bounds__(64) j() {} __global__ void k() {}",
            "__global__ void __launch_bounds__(64) j() {} __global__ void "
            "__launch_bounds__(128, 3) k() {}",
        ),
    ],
)
def test_the_attribute_lands_in_the_right_place(source, expected):
    assert patched(source) == expected


def test_a_bound_that_stays_keeps_its_spelling():
    source = "__launch_bounds__(2 * WARPS)\n__global__ void k() {}"
    assert patched(source, line=2, own_threads=128).startswith("__launch_bounds__(2 * WARPS, 3)\n")


@pytest.mark.parametrize(
    "source",
    ["KERNEL(k) {\n  k(1);\n}", "__global__ void k();", "DEFINE(k)\nvoid j();\nvoid k() {}"],
)
def test_a_definition_that_is_not_there_is_not_guessed(source):
    assert patched(source) is None


def test_a_directive_after_a_bom_is_no_part_of_the_heading():
    first = "\ufeff#define BOUNDS __launch_bounds__(64)\r"
    expected = "__global__ void __launch_bounds__(128, 3) k() {}"
    assert patched(first + "__global__ void k() {}", line=2) == first + expected


@pytest.mark.parametrize(("elsewhere", "end"), [("\n", "\r\n"), ("\r\n", "\n"), ("\n", "\r")])
def test_the_pragma_takes_the_line_ends_and_indentation_around_it(elsewhere, end):
    plan = Plan(max_threads=128, min_blocks=3, shared_spilling=True)
    source = f"{elsewhere}__global__ void k() {{ // why{end}\tgo();{end}}}{end}"
    lines = patched(source, plan, line=2).removeprefix(elsewhere).split(end)
    assert lines[0].endswith("{ // why")
    assert lines[2] == '\tasm volatile(".pragma \\"enable_smem_spilling\\";");'
    assert lines[3:] == ["#endif", "\tgo();", "}", ""]
