import pytest

from regwise.listing.variables import is_part_of


@pytest.mark.parametrize(
    ("name", "wanted", "expected"),
    [
        ("rho", "rho", True),
        ("rhou", "rho", False),
        ("s.vel.x", "s", True),
        ("s.vel.x", "s.vel", True),
        ("s.velocity", "s.vel", False),
        ("s", "s.vel", False),
        ("p->next", "p", True),
        ("acc[3]", "acc[ 3 ]", True),
        ("acc[31]", "acc[3]", False),
        ("acc[3]", "acc[0..7]", True),
        ("acc[8]", "acc[0..7,9]", False),
        ("acc[9][1]", "acc[0..7,9]", True),
        ("row[2].q[1]", "row[…].q[1]", True),
        ("row[2].q[0]", "row[...].q[1]", False),
        ("rates[order[INDEX(i)]]", "rates", True),
        ("a[i] + b[i]", "a", False),
        ("a[i] + b[i]", "a[i]+b[i]", True),
        ("%f31", "%f3", False),
    ],
)
def test_which_names_a_wanted_one_stands_for(name, wanted, expected):
    assert is_part_of(name, wanted) is expected
