"""Tuning on a Dask cluster's GPUs. A kernel is one task, so all its times come from one GPU."""

import contextlib
import functools
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from distributed import get_client
from msgspec.structs import replace

from regwise.cluster.connection import Cluster
from regwise.cluster.executor import ClusterExecutor
from regwise.cluster.gpus import ATTEMPTS, GpuPool, Seat
from regwise.device.replayer import Replayer
from regwise.fitting.marks import priorities_in_source
from regwise.fitting.priorities import Priorities
from regwise.hardware.gpus import Gpu, local_gpus
from regwise.inputs.recording import read_manifest
from regwise.model.errors import ClusterError, RegwiseError, WorkerLostError
from regwise.model.recording import ZEROS, RecordedKernel, Recording
from regwise.tuning.candidate import NotTunableError, prepare
from regwise.tuning.kernel import KernelTuner, Result, not_tuned
from regwise.tuning.terms import Terms

_FILES_A_MESSAGE = 8


def gpus_for(cluster: Cluster, kernels: Sequence[RecordedKernel]) -> GpuPool:
    """It is empty only if this machine has a GPU that can do the timing instead."""
    like = next((kernel for kernel in kernels if kernel.arch), kernels[0])
    pool = GpuPool(cluster, like.arch, like.gpu)
    if not (pool.gpu or any(like.arch in (gpu.arch, None) for gpu in local_gpus())):
        raise ClusterError(
            f"neither a Dask worker nor this machine has a GPU for the recording's {like.arch}",
            help="on a machine with one, run `dask worker ADDRESS --resources GPU=1`",
        )
    return pool


def tune_on_cluster(
    cluster: Cluster,
    pool: GpuPool,
    recording: Recording,
    kernels: Mapping[int, RecordedKernel],
    terms: Terms,
    progress: Callable[[int, str], None],
) -> Iterator[tuple[int, Result]]:
    """Each kernel's number with its result, as they end."""
    sharers = max(min(len(pool.seats()), len(kernels)), 1)

    def work(number: int, seat: Seat) -> Result:
        recorded = kernels[number]
        try:
            candidate = prepare(recording, recorded)
        except NotTunableError as error:
            return _passed_over(recording, recorded, str(error))
        priorities = priorities_in_source(candidate.kernel, candidate.builder)
        with _within_reach(cluster, seat, recording, recorded) as folder:
            # The recipe of a known kernel holds the worker to this machine's version of ptxas.
            there = replace(
                recording,
                folder=folder,
                kernels=(recorded, *candidate.namesakes),
                known=(candidate.kernel,),
            )
            job = functools.partial(_tune_first, there, priorities, seat.gpu, terms, sharers)
            is_copy = folder != recording.folder.resolve()
            return pool.run(seat, functools.partial(_then_remove, job, folder) if is_copy else job)

    def started(number: int, seat: Seat) -> None:
        progress(number, f"tuning on GPU {seat.gpu.ordinal} of {seat.worker}")

    for number, result in pool.spread(list(kernels), work, started):
        lost = f"its Dask worker was lost {ATTEMPTS} times; see the workers' logs"
        yield number, result or _passed_over(recording, kernels[number], lost)


def _passed_over(recording: Recording, recorded: RecordedKernel, reason: str) -> Result:
    return Result(not_tuned(recorded.name, recording.share(recorded), reason))


def _tune_first(
    recording: Recording, priorities: Priorities, gpu: Gpu, terms: Terms, sharers: int
) -> Result:
    """Runs on a GPU worker, which hands its builds to the whole cluster."""
    recorded = recording.kernels[0]
    if priorities.ranked:
        candidate = prepare(recording, recorded)
        if priorities_in_source(candidate.kernel, candidate.builder).ranked != priorities.ranked:
            reason = (
                "its source has `regwise:` comments that the Dask worker cannot read; build with "
                "-lineinfo in a folder that the workers share, or tune it without --dask"
            )
            return _passed_over(recording, recorded, reason)
    executor = ClusterExecutor(Cluster(get_client()), sharers)
    try:
        with Replayer(recording.folder, recorded.samples, gpu) as replayer:
            tuner = KernelTuner(recording, replayer, executor, terms)
            result = tuner.tune(recorded, lambda step: None)
    finally:
        executor.abandon()
    notes = dict.fromkeys((*result.verdict.notes, *priorities.notes, *executor.notes))
    return replace(result, verdict=replace(result.verdict, notes=tuple(notes)))


def _then_remove(job: Callable[[], Result], copy: Path) -> Result:
    """On the worker, since regwise may have been interrupted by then."""
    try:
        return job()
    finally:
        shutil.rmtree(copy, ignore_errors=True)


@contextlib.contextmanager
def _within_reach(
    cluster: Cluster, seat: Seat, recording: Recording, recorded: RecordedKernel
) -> Iterator[Path]:
    """A folder on the worker with the kernel's code and memory: the recording's own, or a copy."""

    def ask(action: Callable[..., object], *arguments: object) -> object:
        answers = cluster.ask(functools.partial(action, *arguments), [seat.worker])
        if seat.worker not in answers:
            raise WorkerLostError(f"the Dask worker {seat.worker} was lost")
        return answers[seat.worker]

    folder = recording.folder.resolve()
    if ask(_id_of, folder) == recording.manifest.id:
        yield folder
        return
    copy, files = seat.scratch / f"regwise-{secrets.token_hex(8)}", _files_of(recorded)
    try:
        for first in range(0, len(files), _FILES_A_MESSAGE):
            cluster.require_open()
            batch = files[first : first + _FILES_A_MESSAGE]
            ask(_write, copy, {file: (folder / file).read_bytes() for file in batch})
        yield copy
    finally:
        with contextlib.suppress(ClusterError, WorkerLostError):
            ask(functools.partial(shutil.rmtree, copy, ignore_errors=True))


def _files_of(recorded: RecordedKernel) -> list[str]:
    assert recorded.code
    regions = [region for sample in recorded.samples for region in sample.snapshot.regions]
    chunks = {digest for region in regions for digest in (*region.before, *region.after)}
    return [f"code/{recorded.code.image}", *(f"memory/{each}" for each in sorted(chunks - {ZEROS}))]


def _id_of(folder: Path) -> str | None:
    try:
        return read_manifest(folder).id
    except (RegwiseError, OSError):
        return None


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        raise ClusterError(
            f"a Dask worker cannot store the recording in {folder.parent}: {error.strerror}",
            help="give it a larger --local-directory, or record into a folder that it shares",
        ) from None
