"""Disassembling kernels in the background, in as few runs of nvdisasm as keep the cores busy."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from regwise.analysis.subject import Subject
from regwise.sass.disassembly import disassemble

_BATCH_BYTES = 16 * 8000
"""As much machine code as takes nvdisasm about twice as long to list as it takes to start."""


def batches(subjects: Sequence[Subject]) -> Iterator[list[Subject]]:
    """Kernels of one cubin, in groups that are worth a run of nvdisasm."""
    by_cubin: dict[bytes | None, list[Subject]] = {}
    for subject in subjects:
        by_cubin.setdefault(subject.kernel.cubin, []).append(subject)
    for group in by_cubin.values():
        batch: list[Subject] = []
        size = 0
        for subject in group:
            batch.append(subject)
            size += sum(len(routine.code) for routine in subject.routines)
            if size >= _BATCH_BYTES or subject is group[-1]:
                yield batch
                batch, size = [], 0


def start_listings(subjects: Sequence[Subject]) -> None:
    """Give a `listing` to each that has machine code. It returns once the first run is under way.

    Were the caller to go on sooner, its own work would keep that run from starting.
    """
    wanting = [subject for subject in subjects if subject.cubin and subject.listing is None]
    if not wanting:
        return
    under_way = threading.Event()
    pool = ThreadPoolExecutor(max_workers=len(os.sched_getaffinity(0)))
    for batch in batches(wanting):
        assert batch[0].cubin
        routines = [routine for subject in batch for routine in subject.routines]
        listing = pool.submit(disassemble, batch[0].cubin.data, routines, under_way.set)
        listing.add_done_callback(lambda _: under_way.set())
        for subject in batch:
            subject.listing = listing
    pool.shutdown(wait=False)
    under_way.wait()
