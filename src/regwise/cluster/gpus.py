"""A cluster's GPUs, each given one job at a time."""

import math
import os
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

from distributed import get_worker, secede
from msgspec import Struct

from regwise.cluster import connection
from regwise.cluster.connection import Cluster
from regwise.hardware.gpus import Gpu, gpu_uuid, local_gpus
from regwise.model.errors import ClusterError, RegwiseError, WorkerLostError
from regwise.storage.locks import locked

Value = TypeVar("Value")

ATTEMPTS = 3
_RESOURCE = "GPU"
_MOST_AT_ONCE = 1024


class Seat(Struct, frozen=True, kw_only=True):
    """A GPU, and the worker through which it is reached."""

    gpu: Gpu
    uuid: str
    worker: str
    scratch: Path
    """The worker's own folder, which tells it from a later worker at its address."""
    share: float
    """What a job takes of the worker's resource `GPU`; 0 if it advertises none."""


class GpuPool:
    """The GPUs of one architecture and, so that times compare, of one model: `model` if present.

    If any worker advertises the resource `GPU`, the others are left alone.
    """

    def __init__(self, cluster: Cluster, arch: str | None, model: str | None) -> None:
        self._cluster = cluster
        self._offers: dict[str, list[Seat]] = {}
        offered = self._offered()
        self._must_advertise = any(seat.share for seat in offered)
        gpus = [s.gpu for s in offered if self._is_lent(s) and arch in (s.gpu.arch, None)]
        self.gpu = next((gpu for gpu in gpus if gpu.name == model), gpus[0] if gpus else None)

    def seats(self) -> list[Seat]:
        """One for each GPU, however many workers see it."""
        seats: dict[str, Seat] = {}
        for seat in self._offered():
            if self.gpu and seat.gpu.name == self.gpu.name and self._is_lent(seat):
                seats.setdefault(seat.uuid, seat)
        return list(seats.values())

    def run(self, seat: Seat, call: Callable[[], Value]) -> Value:
        """On the seat's worker, once nothing else of regwise's is timing on its GPU."""
        resources = {_RESOURCE: seat.share} if seat.share else None
        try:
            return self._cluster.run(lambda: _alone_on(seat, call), seat.worker, resources)
        except (ClusterError, WorkerLostError):
            raise
        except RegwiseError as error:
            message = f"on the Dask worker {seat.worker}, {error.message}"
            raise ClusterError(message, error.help, error.detail) from None

    def spread(
        self,
        jobs: Sequence[int],
        work: Callable[[int, Seat], Value],
        started: Callable[[int, Seat], None],
    ) -> Iterator[tuple[int, Value | None]]:
        """As they end; with None for a job that lost its worker `ATTEMPTS` times.

        `work` is called in a thread of this process, and `started` in the caller's.
        """
        waiting, losses = deque(jobs), Counter[int]()
        running: dict[Future[Value], tuple[int, Seat]] = {}
        threads, last_busy = ThreadPoolExecutor(_MOST_AT_ONCE), time.monotonic()
        try:
            while waiting or running:
                busy = {seat.uuid for _, seat in running.values()}
                for seat in [seat for seat in self.seats() if seat.uuid not in busy][
                    : len(waiting)
                ]:
                    job = waiting.popleft()
                    started(job, seat)
                    running[threads.submit(work, job, seat)] = job, seat
                if not running:
                    _wait_for_a_gpu(last_busy)
                    continue
                for ended in wait(running, connection.SECONDS_A_LOOK, FIRST_COMPLETED).done:
                    job, seat = running.pop(ended)
                    if not isinstance(ended.exception(), WorkerLostError):
                        yield job, ended.result()
                        continue
                    self._offers.pop(seat.worker, None)
                    losses[job] += 1
                    if losses[job] < ATTEMPTS:
                        waiting.append(job)
                    else:
                        yield job, None
                last_busy = time.monotonic()
        finally:
            if running:
                self._cluster.close()
            threads.shutdown()

    def _is_lent(self, seat: Seat) -> bool:
        return bool(seat.share) or not self._must_advertise

    def _offered(self) -> list[Seat]:
        """First GPUs first: dask-cuda shows each worker all of them, starting with its own."""
        present = self._cluster.threads()
        if new := [worker for worker in present if worker not in self._offers]:
            self._survey(new)
        seats = (seat for worker in present for seat in self._offers.get(worker, ()))
        return sorted(seats, key=lambda seat: (seat.gpu.ordinal, seat.worker))

    def _survey(self, workers: list[str]) -> None:
        answers, known = self._cluster.ask(_gpus_here, workers), self._cluster.describe()
        for worker in answers.keys() & known.keys():
            advertised = math.ceil(known[worker]["resources"].get(_RESOURCE, 0))
            self._offers[worker] = [
                Seat(
                    gpu=gpu,
                    uuid=uuid,
                    worker=worker,
                    scratch=Path(known[worker]["local_directory"]),
                    share=min(known[worker]["resources"].get(_RESOURCE, 0), 1),
                )
                for gpu, uuid in answers[worker][: advertised or None]
            ]


def _wait_for_a_gpu(since: float) -> None:
    if time.monotonic() - since > connection.SECONDS_WITHOUT_WORKERS:
        raise ClusterError(
            f"the Dask cluster has had no GPU worker for {connection.SECONDS_WITHOUT_WORKERS} s",
            help="start one again, and repeat the command to resume",
        )
    time.sleep(connection.SECONDS_A_LOOK)


def _gpus_here() -> list[tuple[Gpu, str]]:
    return [(gpu, gpu_uuid(gpu)) for gpu in local_gpus()]


def _alone_on(seat: Seat, call: Callable[[], Value]) -> Value:
    if Path(get_worker().local_directory) != seat.scratch:
        raise WorkerLostError(f"the Dask worker {seat.worker} was lost")
    # The job waits for builds, which may need the very thread that it occupies.
    secede()
    # Against other runs, and the job of an interrupted one. The lock is freed when a worker dies.
    lock = Path(tempfile.gettempdir(), f"regwise-{os.getuid()}-{seat.uuid}")
    lock.mkdir(mode=0o700, exist_ok=True)
    with locked(lock):
        return call()
