"""Replaying recorded launches through a worker process, which is started again when it is lost."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import msgspec

from regwise.device import protocol
from regwise.device.native_code import probes_cubin
from regwise.device.protocol import Program, Reply
from regwise.hardware.gpus import Gpu, local_gpus, require_gpu
from regwise.model.errors import RegwiseError, WorkerLostError
from regwise.model.recording import RecordedKernel, Sample
from regwise.toolchain.worker_process import WorkerProcess

_STARTS = 8
_SECONDS_TO_PREPARE = 600


class ReplayError(Exception):
    """A launch faulted, hung or could not be made. The next one gets a fresh worker."""


class Replayer:
    worker_module = "regwise.device.worker"

    def __init__(self, folder: Path, samples: Iterable[Sample], gpu: Gpu) -> None:
        self.gpu = gpu
        self._opening = self._opening_for(folder, samples)
        self.jit_options: tuple[tuple[int, int], ...] = ()
        """For programs added from now on that have none of their own."""
        self._programs: list[Program] = []
        self._worker: _Worker | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._worker:
            self._worker.stop()

    def add(self, program: Program) -> int:
        """The key by which to run it. It is loaded when it is first needed."""
        options = program.jit_options or self.jit_options
        self._programs.append(msgspec.structs.replace(program, jit_options=options))
        return len(self._programs) - 1

    def forget_programs(self) -> None:
        self._programs.clear()
        if self._worker and self._worker.alive:
            self._worker.loaded.clear()
            self._worker.ask(protocol.UnloadAll(), _SECONDS_TO_PREPARE)

    def run(self, key: int, sample: Sample, seconds: float, *, fetch: bool = False) -> Reply:
        """Launch once, and tell where memory then differs from what the program computed."""
        return self._ready([key], sample).ask(protocol.Run(key=key, fetch=fetch), seconds)

    def time(
        self, keys: Sequence[int], sample: Sample, seconds: float, *, cold: bool
    ) -> tuple[float, ...]:
        """The microseconds of one launch for each key, in order, each from the recorded state."""
        request = protocol.Time(keys=tuple(keys), cold=cold)
        return self._ready(keys, sample).ask(request, seconds).microseconds

    def _opening_for(self, folder: Path, samples: Iterable[Sample]) -> protocol.Request:
        spans = {
            (region.address, region.address + region.size)
            for sample in samples
            for region in sample.snapshot.regions
            if region.kind != "global"
        }
        return protocol.Open(
            folder=str(folder),
            device=self.gpu.ordinal,
            probes=probes_cubin(self.gpu.arch),
            spans=tuple(spans),
        )

    def _ready(self, keys: Iterable[int], sample: Sample) -> "_Worker":
        if not (self._worker and self._worker.alive):
            self._worker = self._start()
        worker = self._worker
        for key in set(keys) - worker.loaded:
            worker.ask(protocol.Load(key=key, program=self._programs[key]), _SECONDS_TO_PREPARE)
            worker.loaded.add(key)
        if worker.staged != sample.file:
            worker.ask(protocol.Stage(sample=sample), _SECONDS_TO_PREPARE)
            worker.staged = sample.file
        return worker

    def _start(self) -> "_Worker":
        """Without a worker no kernel can be tuned, so this failure is not one launch's."""
        try:
            for _ in range(_STARTS):
                self._worker = _Worker(self.worker_module)
                if not self._worker.ask(self._opening, _SECONDS_TO_PREPARE).address_taken:
                    return self._worker
            reason = f"the recorded addresses were in use in {_STARTS} fresh processes"
        except ReplayError as error:
            reason = str(error)
        raise RegwiseError(
            "the replay could not start",
            detail=reason,
            help="check with nvidia-smi that the GPU is free; or record the program again",
        )


def replayer_for(folder: Path, kernels: Sequence[RecordedKernel]) -> Replayer:
    """On a local GPU that runs the same machine code as the recording's."""
    first = require_gpu()
    arch = next((kernel.arch for kernel in kernels if kernel.arch), first.arch)
    gpu = next((gpu for gpu in local_gpus() if gpu.arch == arch), None)
    if gpu is None:
        raise RegwiseError(
            f"the recording is of an {arch} GPU, and this one is {first.arch}",
            help="record the program on this machine",
        )
    return Replayer(folder, [sample for kernel in kernels for sample in kernel.samples], gpu)


class _Worker:
    def __init__(self, module: str) -> None:
        self.alive = True
        self.loaded: set[int] = set()
        self.staged: str | None = None
        self._process = WorkerProcess(module)

    def ask(self, request: protocol.Request, seconds: float) -> Reply:
        try:
            answer = self._process.ask(msgspec.msgpack.encode(request), seconds)
            reply = msgspec.msgpack.decode(answer, type=Reply)
        except WorkerLostError as error:
            reply = Reply(failure=error.message)
        if reply.failure:
            self.stop()
            if not reply.address_taken:
                raise ReplayError(reply.failure)
        return reply

    def stop(self) -> None:
        self.alive = False
        self._process.stop()
