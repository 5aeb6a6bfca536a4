"""A recorded kernel made ready for tuning, or the reason why it cannot be."""

import functools
from dataclasses import dataclass
from pathlib import Path

from regwise.binary.cubin import Cubin
from regwise.build.variants import Builder, Variant
from regwise.hardware.occupancy import largest_block
from regwise.inputs.recorded_code import recorded_kernel
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.model.plan import Plan
from regwise.model.recording import Code, RecordedKernel, Recording
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Function, Module
from regwise.search.space import Space

_TEXTURES = "it uses a texture or surface, which a recording does not hold"
_OPCODES = dict.fromkeys(("tex", "tld4", "txq", "suld", "sust", "sured", "suq"), _TEXTURES) | {
    "setmaxnreg": "it divides its registers among its warps with setmaxnreg",
    "multimem": "it uses multicast memory, which a recording does not hold",
}
_CALLS = dict.fromkeys(
    ("malloc", "free"), "it uses the device heap, which a recording does not hold"
)

_parse = functools.lru_cache(maxsize=4)(parse)


class NotTunableError(Exception):
    pass


@dataclass(frozen=True)
class Candidate:
    folder: Path
    recorded: RecordedKernel
    code: Code
    gpu_arch: str
    kernel: Kernel
    builder: Builder
    namesakes: tuple[RecordedKernel, ...]
    """Copies in other modules, or seen only in graphs, which the same plan may come to build."""

    @functools.cached_property
    def original(self) -> Variant:
        """The program's own cubin; or, if the driver compiled it, what ptxas makes of the PTX."""
        if self.kernel.cubin is None:
            return self.builder.build(Plan())
        return Variant.of(Cubin(self.kernel.cubin), self.kernel.name, Plan())

    def why_unverifiable(self, failure: str) -> str:
        """A kernel that never allocates may still follow pointers to what another one did."""
        if _outside_functions(_parse(self.kernel.ptx or "")).isdisjoint(_CALLS):
            return failure
        return f"{failure}; its file uses the device heap, which a recording does not hold"

    def space(self) -> Space:
        snapshots = [sample.snapshot for sample in self.recorded.samples]
        own = self.original.resources
        largest = (
            own.required_threads or own.max_threads or largest_block(self.gpu_arch, own.registers)
        )
        others = [use.shape for kernel in self.namesakes for use in kernel.uses]
        return Space(
            self.builder,
            self.gpu_arch,
            own,
            [use.shape for use in self.recorded.uses] + [s for s in others if s.threads <= largest],
            sets_carve_out=any(s.carve_out is not None or s.cache_preference for s in snapshots),
        )


def prepare(recording: Recording, recorded: RecordedKernel) -> Candidate:
    """Raises NotTunableError for any obstacle that shows without a replay."""
    if all(use.shape.graph for use in recorded.uses):
        raise NotTunableError("it runs only in CUDA graphs, whose launches cannot be snapshotted")
    if recorded.code is None or recorded.arch is None:
        raise NotTunableError("it was loaded or launched by a call that regwise does not follow")
    try:
        known = next((each for each in recording.known if each.name == recorded.name), None)
        kernel = known or recorded_kernel(
            recording.folder, recorded.name, recorded.code, recorded.arch
        )
        if kernel.ptx is None or kernel.recipe is None:
            raise NotTunableError(kernel.notes[0])
        builder = Builder(_parse(kernel.ptx), kernel.name, kernel.recipe)
        reason = _unsupported_use(builder.module)
    except RegwiseError as error:
        raise NotTunableError(str(error)) from None
    if not reason and not recorded.samples:
        reason = "; ".join(recorded.obstacles) or "it has no snapshot; record again with -k for it"
    if reason:
        raise NotTunableError(reason)
    namesakes = tuple(k for k in recording.kernels if k.name == recorded.name and k is not recorded)
    return Candidate(
        recording.folder, recorded, recorded.code, recorded.arch, kernel, builder, namesakes
    )


def _outside_functions(module: Module) -> set[str]:
    return {item.name for item in module.items if isinstance(item, Function) and not item.body}


def _unsupported_use(module: Module) -> str | None:
    opcodes = (i.opcode for function in module.functions for i in function.instructions)
    reasons = [*map(_CALLS.get, _outside_functions(module)), *map(_OPCODES.get, set(opcodes))]
    return min(filter(None, reasons), default=None)
