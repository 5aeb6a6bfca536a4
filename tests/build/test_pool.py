import os

import pytest

from regwise.build.pool import ProcessPool
from regwise.model.errors import WorkerLostError


def test_a_task_that_fails_or_kills_its_worker_costs_only_itself():
    with ProcessPool(1) as pool:
        first = pool.submit(os.getpid).result()
        with pytest.raises(ValueError, match="invalid literal"):
            pool.submit(int, "x", base=10).result()
        assert pool.submit(os.getpid).result() == first != os.getpid()
        with pytest.raises(WorkerLostError, match="status -9"):
            pool.submit(os.kill, first, 9).result()
        second = pool.submit(os.getpid).result()
    with pytest.raises(ProcessLookupError):
        os.kill(second, 0)
