"""One mutant after another, each under a limit on time and memory."""

import contextlib
import io
import resource
import signal
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, Protocol

from regwise.model.errors import RegwiseError

_READING_CPU_SECONDS = 2
_READING_BYTES = 256 << 20
# A command waits for tools, which inherit the cap, and each of its threads reserves 72 MB.
_COMMAND_SECONDS = 300
_COMMAND_BYTES = 2 << 30


class Target(Protocol):
    """It is made from a scratch folder, and makes its seeds then."""

    share: int
    """Of a hundred inputs."""
    sequels: Sequence[tuple[int, Callable[[Any], object]]]
    """What else to do with one accepted mutant in so many: these cost far more than reading."""

    def mutant(self, chance: Random) -> Any: ...

    def read(self, mutant: Any) -> object: ...


class Fault(NamedTuple):
    kind: tuple[object, ...]
    """The same for the faults of one cause."""
    traceback: str
    mutant: object


class Trial(NamedTuple):
    seed: int
    counted_as: list[str]
    fault: Fault | None = None


class _Hang(BaseException):
    """Not an Exception, so that nothing under trial can catch it."""


def run_trials(target: Target, seeds: Iterable[int], thorough: int = 1) -> Iterator[Trial]:
    with _memory_cap(_READING_BYTES) as renew_cap:
        for seed in seeds:
            chance = Random(seed)
            mutant, trial = target.mutant(chance), Trial(seed, [])
            try:
                with _time_limit(signal.ITIMER_PROF, signal.SIGPROF, _READING_CPU_SECONDS):
                    target.read(mutant)
                trial.counted_as.append("accepted")
                for one_in, sequel in target.sequels:
                    if chance.randrange(one_in) < thorough:
                        trial.counted_as.append("followed")
                        _follow(sequel, mutant, renew_cap)
            except RegwiseError:
                trial.counted_as.append("refused")
            except (Exception, _Hang) as error:
                trial = Trial(seed, ["faults"], _fault(error, mutant))
            yield trial


def _follow(sequel: Callable[[Any], object], mutant: Any, renew_cap: Callable[[int], None]) -> None:
    renew_cap(_COMMAND_BYTES)
    try:
        with (
            _time_limit(signal.ITIMER_REAL, signal.SIGALRM, _COMMAND_SECONDS),
            contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", "replace")),
            contextlib.redirect_stderr(io.StringIO()),
            contextlib.suppress(RegwiseError),
        ):
            sequel(mutant)
    finally:
        renew_cap(_READING_BYTES)


def _fault(error: BaseException, mutant: object) -> Fault:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "/regwise/" in f.filename]
    place = (frames[-1].filename, frames[-1].lineno) if frames else str(error)
    kind = type(error), None if isinstance(error, _Hang | RecursionError) else place
    return Fault(kind, "".join(traceback.format_exception(error, limit=-4, chain=False)), mutant)


@contextlib.contextmanager
def _time_limit(timer: int, alarm: signal.Signals, seconds: float) -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise _Hang(f"it took more than {seconds} s")

    previous = signal.signal(alarm, interrupt)
    signal.setitimer(timer, seconds)
    try:
        yield
    finally:
        signal.setitimer(timer, 0)
        signal.signal(alarm, previous)


@contextlib.contextmanager
def _memory_cap(spare_bytes: int) -> Iterator[Callable[[int], None]]:
    """Let the address space grow by so much. Gives the means to set the cap anew."""
    previous, hard = resource.getrlimit(resource.RLIMIT_AS)

    def renew(spare_bytes: int) -> None:
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + spare_bytes, hard))

    renew(spare_bytes)
    try:
        yield renew
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (previous, hard))
