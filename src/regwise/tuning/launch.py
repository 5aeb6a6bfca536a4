"""Tuning one launch that this process can make, whatever framework makes it."""

import re
import shutil
from collections.abc import Callable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from regwise.build.variants import Builder, Variant, ptxas_options
from regwise.build.workers import build_workers
from regwise.device.capture import Launch, capture
from regwise.hardware.architectures import DEFAULT_BLOCK_SHARED_BYTES
from regwise.inputs.recording import open_recording
from regwise.model.errors import PlanError, RegwiseError
from regwise.model.verdict import Verdict
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.ptx.syntax import Variable
from regwise.storage import cache
from regwise.toolchain.demangle import short_name
from regwise.toolchain.ptxas import AssemblyError
from regwise.tuning.kernel import KernelTuner, Result, not_tuned
from regwise.tuning.terms import Terms

# Tables and strings that a compiler adds, which no host code knows of.
_COMPILERS_OWN = re.compile(r"__cudart_|\$str|__unnamed_|_\$_|__const_\$")


class Options(Struct, frozen=True, kw_only=True):
    """As for `regwise.tune`."""

    budget: float = 20
    tolerance: float | None = None
    size_limit: float = 16
    progress: Callable[[str, str], None] = lambda kernel, step: None

    def __post_init__(self) -> None:
        self.terms()  # refuses what cannot be, before anything is launched

    def terms(self) -> Terms:
        return Terms(budget=self.budget, tolerance=self.tolerance)


class Winner(Struct, frozen=True, kw_only=True):
    """A module that holds the one kernel, under its own name."""

    variant: Variant
    ptx: str
    ptxas_options: tuple[str, ...]
    """What the plan adds to the kernel's own options; PTX cannot carry these."""
    most_threads: int
    most_dynamic_shared_bytes: int | None

    def can_launch(self, threads: int, dynamic_shared_bytes: int) -> bool:
        most = self.most_dynamic_shared_bytes
        return threads <= self.most_threads and (most is None or dynamic_shared_bytes <= most)


class Outcome(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    winner: Winner | None = None
    cached: bool = False


def tune_launch(launch: Launch, options: Options) -> Outcome:
    """The buffers are left as they were. A plan from an earlier call costs no launch at all."""
    kernel = launch.kernel
    if kernel.ptx is None or kernel.recipe is None:
        return passed_over(kernel.name, kernel.notes[0])
    builder = Builder(parse(kernel.ptx), kernel.name, kernel.recipe)
    if variable := _shared_variable(builder, launch.shares_variables):
        return passed_over(
            kernel.name,
            f"it uses the module's variable `{short_name(variable)}`, of which a tuned kernel "
            "would have a separate copy; pass it as an argument",
        )
    asked = builder.key, launch.gpu.name, launch.shape, launch.carve_out
    key = cache.cache_key(repr(asked), repr((float(options.budget), options.tolerance)))
    if recalled := _recall(key, builder):
        return recalled
    result = _search(launch, options)
    if result.verdict.result != "not tuned":
        cache.store("launch", key, msgspec.json.encode(result))
    return Outcome(verdict=result.verdict, winner=_winner(builder, result))


def passed_over(name: str, reason: str) -> Outcome:
    return Outcome(verdict=not_tuned(name, 1.0, reason))


def _shared_variable(builder: Builder, is_reachable: bool) -> str | None:
    """One without an initial value can only get its content from the host, or from a kernel."""
    return next(
        (
            item.name
            for item in builder.module.items
            if isinstance(item, Variable)
            and item.space in ("global", "const")
            and (
                is_reachable
                or item.initializer is None
                or (item.space == "global" and builder.has_neighbours)
            )
            and not _COMPILERS_OWN.match(item.name)
        ),
        None,
    )


def _recall(key: str, builder: Builder) -> Outcome | None:
    """A plan counts only if it still gives the machine code that was verified and timed."""
    try:
        result = msgspec.json.decode(cache.load("launch", key) or b"", type=Result)
        return Outcome(verdict=result.verdict, winner=_winner(builder, result), cached=True)
    except (msgspec.DecodeError, PlanError, AssemblyError):
        return None


def _winner(builder: Builder, result: Result) -> Winner | None:
    before, after = result.verdict.before, result.verdict.after
    if not (result.winner and before and after):
        return None
    plan = result.winner.best.settings
    variant = builder.build(plan)
    if variant.code != result.winner.best.code:
        raise PlanError("the plan no longer gives the machine code that was timed")
    has_grown = after.shared_bytes > before.shared_bytes
    return Winner(
        variant=variant,
        ptx=print_module(builder.rewritten(plan).module),
        ptxas_options=tuple(ptxas_options(plan)),
        most_threads=after.largest_block,
        most_dynamic_shared_bytes=DEFAULT_BLOCK_SHARED_BYTES - after.shared_bytes
        if has_grown
        else None,
    )


def _search(launch: Launch, options: Options) -> Result:
    name, buffers = short_name(launch.kernel.name), launch.buffers()
    size = sum(buffer.size for buffer in buffers)
    with cache.scratch_on_disk() as scratch:
        limit = min(options.size_limit * 2**30, shutil.disk_usage(scratch).free / 3)
        if size > limit:
            raise RegwiseError(
                f"{name} can reach {size / 2**30:.2f} GiB of memory, and {limit / 2**30:.2f} GiB "
                "may be copied",
                help="tune on smaller arguments; or raise size_limit, with room in "
                f"{scratch.parent}",
            )
        options.progress(name, "recording the launch")
        capture(launch, buffers, scratch)
        recording = replace(open_recording(scratch), known=(launch.kernel,))
        (recorded,) = recording.kernels
        with (
            launch.replayer(recording.folder, recorded.samples, launch.gpu) as replayer,
            build_workers() as executor,
        ):
            tuner = KernelTuner(recording, replayer, executor, options.terms())
            return tuner.tune(recorded, lambda step: options.progress(name, step))
