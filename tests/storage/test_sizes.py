import os
from pathlib import Path

import pytest

from regwise.model.errors import RegwiseError
from regwise.storage.sizes import read_at_most

LIMIT = 2 << 20


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(bytes(LIMIT))
    with path.open("rb") as file:
        assert read_at_most(file, LIMIT) == bytes(LIMIT)
    os.truncate(path, LIMIT + 1)
    with path.open("rb") as file:
        with pytest.raises(RegwiseError, match="file is larger than the limit of 2 MiB"):
            read_at_most(file, LIMIT)
        assert file.tell() == 0


def test_a_pipe_is_read_to_its_end_and_an_endless_device_to_the_limit():
    reading, writing = os.pipe()
    os.write(writing, b"text")
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        assert read_at_most(pipe, LIMIT) == b"text"
    with Path("/dev/zero").open("rb") as device, pytest.raises(RegwiseError, match="the limit"):
        read_at_most(device, LIMIT)
