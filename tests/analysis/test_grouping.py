import pytest

from regwise.analysis.grouping import summarise_names


@pytest.mark.parametrize(
    ("names", "summary"),
    [
        (["rho"], "rho"),
        ([f"acc[{i}]" for i in range(24)], "acc[0..23]"),
        (["acc[1]", "acc[2]", "acc[9]", "acc[10]", "acc[12]"], "acc[1..2,9..10,12]"),
        ([f"m[{i}].q[{j}]" for i in (0, 1) for j in (2, 3, 4)], "m[0..1].q[2..4]"),
        (["m[0][0]", "m[1][1]"], None),
        ([f"acc[{i}]" for i in range(0, 20, 2)], None),
        (["a[0]", "b[1]"], None),
        (["x1", "x2"], None),
    ],
)
def test_a_summary_names_exactly_these_elements_or_is_not_given(names, summary):
    assert summarise_names(names) == summary
