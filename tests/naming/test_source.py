"""What is read from a line of source."""

import pytest

from regwise.naming.source.c import CSource
from regwise.naming.source.terms import MEMORY


@pytest.mark.parametrize(
    ("statement", "references"),
    [
        ("this->template run<Tag>(i);", []),
        ("cell->push(a[i]);", ["a[i]"]),
        ("cells[i]->push(cell->rho);", ["cells[i]", "cell->rho"]),
        ("cell->table[2](x);", ["cell->table[2]", "cell->table"]),
    ],
)
def test_a_method_that_is_called_is_no_reference_to_memory(statement, references):
    line = CSource(f"void f() {{\n{statement}\n}}".encode(), {}).line(2)
    assert [term.text for term in line.terms if term.operator == MEMORY] == references
