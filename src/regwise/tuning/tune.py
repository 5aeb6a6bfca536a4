"""`tune`: every kernel of a program that matters, and what their gains add up to."""

import contextlib
import functools
import os
import signal
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from pathlib import Path

from msgspec.structs import replace

from regwise.build.workers import build_workers, notes_on
from regwise.cluster.executor import ClusterExecutor
from regwise.device.recorder import program_stamp
from regwise.device.recording_folder import reading
from regwise.device.replayer import replayer_for
from regwise.hardware.gpus import Gpu
from regwise.inputs.recorded_code import route_to
from regwise.inputs.recording import open_recording, read_manifest
from regwise.inputs.selection import select
from regwise.model.errors import RegwiseError
from regwise.model.recording import RecordedKernel, Recording
from regwise.model.verdict import Tuning, Verdict
from regwise.storage.plans import read_plans, update_plans
from regwise.toolchain.demangle import short_name
from regwise.toolchain.tools import find_tool
from regwise.tuning.checkpoint import Checkpoint
from regwise.tuning.kernel import KernelTuner, Result
from regwise.tuning.record import record
from regwise.tuning.sampling import kernels_that_matter
from regwise.tuning.terms import Terms


def tune(
    target: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    output: str | os.PathLike[str] = "regwise.toml",
    recording: str | os.PathLike[str] = "regwise-recording",
    kernel: str | None = None,
    budget: float = 20,
    tolerance: float | None = None,
    size_limit: float = 16,
    quiet: bool = False,
    assume: bool = False,
    dask: str | None = None,
    progress: Callable[[str, str], None] = lambda kernel, step: None,
) -> Tuning:
    """Tune a recording's folder, or a command given as a list, and add the winners to `output`.

    A command is first recorded into `recording`, with `kernel`, `size_limit` and `quiet` as for
    `record`. `budget` is the seconds to aim at for each kernel. `tolerance` is the relative error
    allowed to kernels with floating-point atomics. With `assume`, a plan may rest on what is true
    only in the recording. `dask` is the address of a Dask scheduler whose workers are to build and
    time. An interrupted call resumes when made again.
    """
    plan_file = Path(output)
    terms = Terms(budget=budget, tolerance=tolerance, assume=assume)
    _check_plan_file(plan_file)

    def checkpoint_for(folder: Path) -> Checkpoint:
        options = (kernel, budget, tolerance, assume)
        return Checkpoint(read_manifest(folder).id, find_tool("ptxas"), *options)

    def recorded() -> Path:
        if isinstance(target, str | os.PathLike):
            return Path(target)
        folder, command = Path(recording), [os.fspath(word) for word in target]
        if _holds_run_of(folder, command) and checkpoint_for(folder).is_unfinished:
            return folder
        profile = record(
            command, output=folder, kernel=kernel, size_limit=size_limit, plan=output, quiet=quiet
        )
        if profile.exit_status in (-signal.SIGINT, 128 + signal.SIGINT):
            raise KeyboardInterrupt
        return Path(profile.recording)

    # A cluster that will not do is refused before the program is run.
    with build_workers(dask) as executor, reading(folder := recorded()):
        opened = open_recording(folder)
        chosen = _choose(opened, kernel)
        checkpoint = checkpoint_for(folder)
        gpu, remarks = _tune_all(opened, chosen, terms, executor, checkpoint, progress)
    results = [checkpoint.results[number] for number in range(len(chosen))]
    update_plan_file(plan_file, folder, results)
    checkpoint.finish()
    verdicts = tuple(map(functools.partial(_with_route, folder), results, chosen))
    saved = sum(v.share * (1 - 1 / v.speedup.value) for v in verdicts if v.speedup)
    return Tuning(
        recording=str(folder),
        gpu=gpu.name,
        arch=gpu.arch,
        kernels=verdicts,
        gpu_seconds=opened.nanoseconds / 1e9,
        gpu_seconds_after=opened.nanoseconds / 1e9 * (1 - saved),
        plan_file=str(plan_file) if any(result.winner for result in results) else None,
        notes=(*_notes(opened, chosen, gpu, kernel), *remarks),
    )


def _check_plan_file(plan_file: Path) -> None:
    """What would waste the run is refused before it."""
    if plan_file.exists():
        read_plans(plan_file)
    if not os.access(plan_file.resolve().parent, os.W_OK):
        raise RegwiseError(f"{plan_file} cannot be written", help="choose another place with -o")


def _holds_run_of(folder: Path, command: list[str]) -> bool:
    stamp = program_stamp(command)
    with contextlib.suppress(RegwiseError):
        manifest = read_manifest(folder)
        return (manifest.command, manifest.program_stamp) == (tuple(command), stamp)
    return False


def _choose(recording: Recording, pattern: str | None) -> list[RecordedKernel]:
    if not recording.kernels:
        status = recording.manifest.exit_status
        raise RegwiseError(
            "the program launched no kernel"
            + (f", and ended with status {status}" if status else ""),
            detail="\n".join(recording.problems) or None,
            help="check that it runs on the GPU by itself",
        )
    if pattern is None:
        return kernels_that_matter(recording)
    names = select(pattern, [kernel.name for kernel in recording.kernels], "the recording")
    return [kernel for kernel in recording.kernels if kernel.name in names]


def _tune_all(
    recording: Recording,
    chosen: list[RecordedKernel],
    terms: Terms,
    executor: Executor,
    checkpoint: Checkpoint,
    progress: Callable[[str, str], None],
) -> tuple[Gpu, list[str]]:
    """Fills the checkpoint. Gives the kind of GPU that was used, and notes on the cluster."""
    left = {n: kernel for n, kernel in enumerate(chosen) if n not in checkpoint.results}

    def report(number: int, step: str) -> None:
        progress(f"[{number + 1}/{len(chosen)}] {short_name(chosen[number].name)}", step)

    def keep(results: Iterable[tuple[int, Result]]) -> None:
        checkpoint.save()
        for number in sorted(checkpoint.results):
            report(number, "done by the interrupted run")
        for number, result in results:
            checkpoint.results[number] = result
            checkpoint.save()

    notes = []
    if isinstance(executor, ClusterExecutor):
        from regwise.tuning.remote import gpus_for, tune_on_cluster

        pool = gpus_for(executor.cluster, chosen)
        if pool.gpu:
            keep(tune_on_cluster(executor.cluster, pool, recording, left, terms, report))
            return pool.gpu, []
        notes.append("no Dask worker offers such a GPU, so the timing was done on this machine")
    with replayer_for(recording.folder, chosen) as replayer:
        tuner = KernelTuner(recording, replayer, executor, terms)
        keep((n, tuner.tune(kernel, functools.partial(report, n))) for n, kernel in left.items())
    return replayer.gpu, [*notes, *notes_on(executor)]


def _with_route(folder: Path, result: Result, recorded: RecordedKernel) -> Verdict:
    if not (result.winner and recorded.code and recorded.arch):
        return result.verdict
    return replace(result.verdict, route=route_to(folder, recorded.code, recorded.arch))


def update_plan_file(path: Path, folder: Path, results: list[Result]) -> None:
    """The plan of a kernel that has changed and now gains nothing goes, or builds warn for ever.

    One that still fits stays: the program may have been built with it.
    """
    seen_from_plan = os.path.relpath(folder.resolve(), path.resolve().parent)
    winners = [replace(r.winner, recording=seen_from_plan) for r in results if r.winner]
    unbeaten = [result.unbeaten for result in results if result.unbeaten]
    obsolete = []
    for tuned in read_plans(path) if path.exists() else ():
        keys = [key for key in unbeaten if (key.name, key.arch) == (tuned.name, tuned.arch)]
        if keys and all(key.difference(tuned) for key in keys):
            obsolete.append(tuned)
    if winners or obsolete:
        update_plans(path, winners, obsolete)


def _notes(
    recording: Recording, chosen: list[RecordedKernel], gpu: Gpu, pattern: str | None
) -> list[str]:
    notes = list(recording.problems)
    if (status := recording.manifest.exit_status) != 0:
        ending = "did not finish" if status is None else f"ended with status {status}"
        notes.append(f"the program {ending}, so later launches may have had other shapes")
    if others := {kernel.gpu for kernel in chosen} - {gpu.name, None}:
        notes.append(f"shares of time are those of the recording's {others.pop()}")
    if pattern is None and (left := len(recording.kernels) - len(chosen)):
        share = 1 - sum(map(recording.share, chosen))
        notes.append(f"left alone: {left} with {share:.0%} of the GPU time; -k tunes any kernel")
    return notes
