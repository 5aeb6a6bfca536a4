"""The worker's side of native/probes.cu: digesting, copying and timing on the default stream."""

import ctypes
from collections.abc import Callable, Sequence

import numpy as np

from regwise.device.driver import allocate, check, cu
from regwise.model.recording import CHUNK_BYTES

_ROWS = 4096
_BLOCKS_PER_ROW = 64
_WAIT_CYCLES = 250_000


class Probes:
    def __init__(self, cubin: bytes, device: int) -> None:
        module = check(cu.cuModuleLoadData(cubin))
        self._kernels = {
            name: check(cu.cuModuleGetFunction(module, f"regwise_{name}".encode()))
            for name in ("digest", "copy", "wait")
        }
        self._table = allocate(_ROWS * 24)
        self._digests = allocate(_ROWS * 16)
        self._events = [check(cu.cuEventCreate(0)) for _ in range(2)]
        l2_size = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE
        chunks = 3 * check(cu.cuDeviceGetAttribute(l2_size, device)) // CHUNK_BYTES + 1
        scratch = allocate(chunks * CHUNK_BYTES)
        self._evictors = [(scratch + i * CHUNK_BYTES, CHUNK_BYTES) for i in range(chunks)]

    def digests(self, chunks: Sequence[tuple[int, int]]) -> list[str]:
        """The digest of each (address, size)."""
        names: list[str] = []
        for at in range(0, len(chunks), _ROWS):
            rows = chunks[at : at + _ROWS]
            check(cu.cuMemsetD8(self._digests, 0, 16 * len(rows)))
            self._run_on("digest", rows, self._digests)
            names += download(self._digests, 16 * len(rows)).hex(" ", 16).split()
        return names

    def copy(self, moves: Sequence[tuple[int, int, int]]) -> None:
        """Make each (target, size, source); a source of 0 stands for zeros."""
        for at in range(0, len(moves), _ROWS):
            self._run_on("copy", moves[at : at + _ROWS])

    def evict_cache(self) -> None:
        """By reading: a write would leave dirty lines for the timed kernel to write back."""
        self._run_on("digest", self._evictors, self._digests)

    def time(self, launch: Callable[[], None]) -> float:
        """The microseconds that `launch` keeps the GPU busy."""
        start, end = self._events
        self._launch("wait", (1, 1, 1, 1, 1, 1), _WAIT_CYCLES)
        check(cu.cuEventRecord(start, 0))
        launch()
        check(cu.cuEventRecord(end, 0))
        check(cu.cuEventSynchronize(end))
        return 1000 * float(check(cu.cuEventElapsedTime(start, end)))

    def _run_on(self, kernel: str, rows: Sequence[tuple[int, ...]], *more: int) -> None:
        table = np.array(rows, dtype=np.uint64)
        check(cu.cuMemcpyHtoD(self._table, table.ctypes.data, table.nbytes))
        self._launch(kernel, (len(rows), _BLOCKS_PER_ROW, 1, 256, 1, 1), self._table, *more)

    def _launch(self, kernel: str, shape: tuple[int, ...], *words: int) -> None:
        arguments = (words, (ctypes.c_uint64,) * len(words))
        check(cu.cuLaunchKernel(self._kernels[kernel], *shape, 0, 0, arguments, 0))


def download(address: int, size: int) -> bytes:
    content = np.empty(size, dtype=np.uint8)
    check(cu.cuMemcpyDtoH(content.ctypes.data, address, size))
    return content.tobytes()
