from pathlib import Path

import pytest

SOURCE = Path(__file__).parent / "kernels" / "crowded.cu"


@pytest.fixture(scope="session")
def source():
    return SOURCE


@pytest.fixture(scope="session")
def line_of():
    """The number of the first line that has these words."""

    def find(words, name=SOURCE.name):
        lines = SOURCE.with_name(name).read_text("utf-8").split("\n")
        return next(number for number, line in enumerate(lines, 1) if words in line)

    return find
