"""A recording's chunks of memory, kept on the GPU while there is room, to restore from quickly."""

import ctypes
from collections.abc import Iterable
from pathlib import Path

from regwise.device.driver import DriverError, allocate, check, cu, free_bytes
from regwise.device.probes import Probes
from regwise.model.recording import CHUNK_BYTES, ZEROS

_SLAB_BYTES = 256 << 20
# Left for the variants: their code, their globals and their threads' stacks.
HEADROOM_BYTES = 2 << 30


class ChunkStore:
    def __init__(self, folder: Path, probes: Probes) -> None:
        self._folder = folder / "memory"
        self._probes = probes
        self._pinned = int(check(cu.cuMemAllocHost(CHUNK_BYTES)))
        self._buffer = memoryview((ctypes.c_ubyte * CHUNK_BYTES).from_address(self._pinned))
        self._slabs: list[int] = []
        self._room = 0
        self._kept = {ZEROS: 0}

    def restore(self, chunks: Iterable[tuple[int, int, str]]) -> None:
        """Fill each (address, size) with the chunk of that digest."""
        moves = []
        for address, size, digest in chunks:
            if digest not in self._kept:
                home = self._find_room(size)
                self._upload(digest, home or address, size)
                if not home:
                    continue
                self._kept[digest] = home
            moves.append((address, size, self._kept[digest]))
        self._probes.copy(moves)

    def clear(self) -> None:
        while self._slabs:
            check(cu.cuMemFree(self._slabs.pop()))
        self._room = 0
        self._kept = {ZEROS: 0}

    def _find_room(self, size: int) -> int | None:
        size += -size % 256
        if size > self._room:
            if free_bytes() < HEADROOM_BYTES + _SLAB_BYTES:
                return None
            self._slabs.append(allocate(_SLAB_BYTES))
            self._room = _SLAB_BYTES
        self._room -= size
        return self._slabs[-1] + self._room

    def _upload(self, digest: str, address: int, size: int) -> None:
        with (self._folder / digest).open("rb", buffering=0) as file:
            if file.readinto(self._buffer) != size:
                raise DriverError(f"the recording's memory/{digest} has the wrong size")
        check(cu.cuMemcpyHtoD(address, self._pinned, size))
