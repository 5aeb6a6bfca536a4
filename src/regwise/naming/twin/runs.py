"""Both builds of a kernel, run on the same made-up inputs."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

from regwise.interpreter.inputs import Inputs, Ranges
from regwise.model.errors import RegwiseError
from regwise.model.names import Definition
from regwise.naming.dataflow import Dataflow, Write, inline_chain
from regwise.naming.debug.scopes import DebugFunction, DebugInfo, Site
from regwise.naming.twin.traces import Holding, RealTracer, Sample, TwinTracer
from regwise.ptx.calls import CallGraph
from regwise.ptx.opencl import is_by_opencl_driver
from regwise.ptx.syntax import Instruction, Module

# Counts are large enough to enter a body unrolled four times and leave a remainder, and small
# enough to finish. The later runs tell small integers apart, and keep `exp(-e / t)` above zero.
_RUNS = (
    Ranges(counts=(5, 11), threads=(1, 3), blocks=(0, 0)),
    Ranges(counts=(9, 23), threads=(2, 3), blocks=(1, 1), negative_share=0.4),
    Ranges(counts=(33, 250), threads=(5, 31), blocks=(1, 2), floats=(0.05, 1.0)),
    Ranges(counts=(1, 15), threads=(0, 1), blocks=(0, 1), floats=(300, 3000), negative_share=0.1),
)


class _OpenClInputs(Inputs):
    """NVIDIA's OpenCL adds offsets to group and global ids, and reads the number of groups, from
    registers that clang's twin knows nothing of."""

    def special(self, name: str) -> int:
        number = name.removeprefix("%envreg")
        if not number.isdecimal() or int(number) > 8:
            return super().special(name)
        return 0 if int(number) < 6 else super().special(f"%nctaid.{'xyz'[int(number) - 6]}")


class Runs:
    def __init__(
        self,
        kernel: str,
        real: Module,
        twin: Module,
        info: DebugInfo,
        flow: Callable[[str], Dataflow],
    ) -> None:
        self.flow = flow
        self._paths = real.paths
        self.info = info
        self.symbols = CallGraph(real).needed_by(kernel)
        needed = set(self.symbols)
        self.functions = [function for function in real.functions if function.name in needed]
        twin_kernel = self.info.symbol_for(kernel)
        if twin_kernel is None or self.info.function(twin_kernel) is None:
            raise RegwiseError("it does not describe this kernel")
        self.twin_symbols = CallGraph(twin).needed_by(twin_kernel)
        self.real, self.twin = RealTracer(real), TwinTracer(twin, self.info)
        self.whole: list[bool] = []  # by run: the twin went all the way
        self.agreed: list[bool] = []  # and the real build too, and they stored the same
        size = sum(len(function.instructions) for function in self.functions)
        inputs = _OpenClInputs if is_by_opencl_driver(real) else Inputs
        for seed, ranges in enumerate(_RUNS):
            self._run(kernel, twin_kernel, inputs(seed, ranges), size)
        self.values_of = cache(self._values_of)

    def described(self, function: str) -> DebugFunction | None:
        """The twin's counterpart of a function of the real build."""
        symbol = self.info.symbol_for(function)
        return self.info.function(symbol) if symbol else None

    def write(self, definition: Definition) -> Write:
        write = self.flow(definition.function).write_at(definition.register, definition.ptx_line)
        assert write is not None
        return write

    def sites(self, instruction: Instruction) -> tuple[Site, ...]:
        """The inlined calls that lead to an instruction of the real build, and then its line."""
        chain = inline_chain(instruction.location)
        return tuple((self._paths.get(location.file, ""), location.line) for location in chain)

    def holders(self, sample: Sample) -> dict[int, Holding]:
        """Those that held the sample's value in its run, by number."""
        return self.twin.held[sample.run].get(sample.value, {})

    def binds(self, sample: Sample) -> bool:
        """Whether a variable that this value belongs to must have held it."""
        return sample.faithful and self.whole[sample.run]

    def binding_holders(self, samples: list[Sample]) -> list[dict[int, Holding]]:
        """The holders of each sample that binds."""
        return [self.holders(sample) for sample in samples if self.binds(sample)]

    def _values_of(self, run: int) -> dict[int, list[int]]:
        """The values that each holder took."""
        values = defaultdict(list)
        for value, holders in self.twin.held[run].items():
            for holder in holders:
                values[holder].append(value)
        return dict(values)

    def _run(self, kernel: str, twin_kernel: str, inputs: Inputs, size: int) -> None:
        """The real build goes first: its uses of a value say best what to make up for it."""
        real, twin = self.real, self.twin
        real.trace(kernel, inputs, 2 * size + 8_000, spare=size + 2_000)
        # Unoptimised code takes many times the instructions, and its loops are all rolled.
        to_finish = 0 if real.left_a_loop else min(100 * real.steps_run, 500_000)
        twin.trace(twin_kernel, inputs, 30 * size + 20_000 + to_finish, spare=10 * size + 10_000)
        self.whole.append(not twin.was_cut)
        finished = not (real.was_cut or twin.was_cut)
        stores = real.global_stores()
        self.agreed.append(finished and bool(stores) and stores == twin.global_stores())
