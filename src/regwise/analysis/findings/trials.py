"""Remedies, compiled before they are given.

Trials run side by side, and are counted rather than timed, so that a report does not depend on how
busy the machine was. A remedy that gets no trial is marked as not compiled.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from regwise.analysis.findings.source import Edit, apply_edits
from regwise.analysis.marked_spills import may_hide_recursion, spills_without_listing
from regwise.binary.cubin import Cubin
from regwise.build.variants import Builder
from regwise.hardware.occupancy import occupancy
from regwise.inputs.opencl import compile_patched_opencl
from regwise.model.errors import RegwiseError
from regwise.model.finding import Outcome, Remedy
from regwise.model.kernel import Kernel, Recipe
from regwise.model.plan import Plan
from regwise.model.report import Launch
from regwise.ptx.fingerprint import stable_name
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Function, Module
from regwise.sass.disassembly import disassemble
from regwise.sass.program import Program
from regwise.toolchain.patching import compile_patched

_SOURCE_COMPILES = 2
"""For a file. Each costs as much as the user's own compile."""
_ASSEMBLIES = 2
"""For each kernel, whatever its size."""
_SPARE_INSTRUCTIONS = 12_000
"""For a file: further assemblies, of as much machine code as ptxas makes in a second or two."""
_INSTRUCTIONS_TO_START = 400


class Trials:
    """One for each file that is explained. `flags` are those that the user gave with it."""

    def __init__(self, flags: Sequence[str]) -> None:
        self._flags = flags
        self._pool = ThreadPoolExecutor(max_workers=len(os.sched_getaffinity(0)))
        self._lock = threading.Lock()
        self._spare = _SPARE_INSTRUCTIONS
        self._patched: dict[object, Future[tuple[Module, Recipe]]] = {}

    def start(self, build: "Callable[[], Built]") -> "Future[Built]":
        return self._pool.submit(build)

    def has_spare(self, instructions: int) -> bool:
        return instructions + _INSTRUCTIONS_TO_START <= self._spare

    def take_spare(self, instructions: int) -> bool:
        with self._lock:
            granted = self.has_spare(instructions)
            self._spare -= instructions + _INSTRUCTIONS_TO_START if granted else 0
            return granted

    def patched(
        self, kernel: Kernel, files: dict[Path, bytes]
    ) -> Future[tuple[Module, Recipe]] | None:
        """Kernels that ask for the same edit, as a template's do, share one compile."""

        def compile_copy() -> tuple[Module, Recipe]:
            if kernel.language == "opencl":
                compilation = compile_patched_opencl(kernel, self._flags, files)
            else:
                compilation = compile_patched(kernel.dependencies, self._flags, kernel.arch, files)
            return parse(compilation.ptx), compilation.recipe

        if kernel.origin == "framework":
            return None  # nvcc is not its compiler
        if kernel.is_linked:
            return None  # the copy would not be, and its counts would not compare
        key = tuple(sorted(files.items()))
        with self._lock:
            if key not in self._patched and len(self._patched) < _SOURCE_COMPILES:
                self._patched[key] = self._pool.submit(compile_copy)
            return self._patched.get(key)


class Built(NamedTuple):
    outcome: Outcome
    cubin: Cubin
    name: str

    def program(self) -> Program:
        """Costs a run of nvdisasm."""
        return Program(self.name, disassemble(self.cubin.data, self.cubin.routines(self.name)))

    @property
    def spill_bytes(self) -> int:
        return (self.outcome.spill_store_bytes or 0) + (self.outcome.spill_load_bytes or 0)


class Trial:
    def __init__(self, future: Future[Built] | None = None) -> None:
        self._future = future

    @cached_property
    def built(self) -> Built | None:
        """Waits for it. None if it was not tried, or if the compiler refused it."""
        try:
            return self._future.result() if self._future else None
        except RegwiseError:
            return None

    @property
    def was_tried(self) -> bool:
        return self._future is not None

    def refutes(self, holds: Callable[[Built], bool]) -> bool:
        return self.was_tried and not (self.built and holds(self.built))

    def remedy(self, text: str) -> Remedy:
        return Remedy(text, self.built.outcome) if self.built else Remedy(f"{text} (not compiled)")

    def remedies(self, text: str, holds: Callable[[Built], bool]) -> list[Remedy]:
        """The remedy, unless the compile refutes it."""
        return [] if self.refutes(holds) else [self.remedy(text)]


class Workshop:
    """One kernel's trials. A cubin has no recipe, and gets none."""

    def __init__(
        self, trials: Trials, kernel: Kernel, module: Module | None, launch: Launch, size: int
    ) -> None:
        self._trials = trials
        self._kernel = kernel
        self._module = module
        self._launch = launch
        self._size = size
        self._started = 0
        self._by_plan: dict[Plan, Trial] = {}

    def under(self, plan: Plan) -> Trial:
        if plan not in self._by_plan:
            self._by_plan[plan] = self._assemble(self._module, plan)
        return self._by_plan[plan]

    def without_option(self, name: str) -> Trial:
        recipe, module = self._kernel.recipe, self._module
        if module is None or recipe is None or not self._is_granted():
            return Trial()
        options = tuple(word for word in recipe.options if word.partition("=")[0] != name)
        builder = Builder(module, self._kernel.name, replace(recipe, options=options))
        return Trial(self._trials.start(partial(self._build, builder, Plan())))

    def with_ptx(self, function: Function) -> Trial:
        return self._assemble(self._module and self._module.with_function(function), Plan())

    @property
    def may_assemble(self) -> bool:
        if self._kernel.recipe is None:
            return False
        return self._started < _ASSEMBLIES or self._trials.has_spare(self._size)

    def with_halves(self, module: Module, names: Sequence[str]) -> list[Trial]:
        """Together they are as much code as the kernel, so they count as one trial."""
        recipe = self._kernel.recipe
        if recipe is None or not self._is_granted():
            return [Trial() for _ in names]
        builds = (partial(self._build, Builder(module, name, recipe), Plan()) for name in names)
        return [Trial(self._trials.start(build)) for build in builds]

    def with_source(self, edits: list[Edit]) -> Trial:
        patched = self._trials.patched(self._kernel, apply_edits(edits)) if edits else None
        if patched is None:
            return Trial()

        def build() -> Built:
            # The pool takes jobs in order, so this waits only for one that is already running.
            module, recipe = patched.result()
            renamed = {stable_name(kernel.name): kernel.name for kernel in module.kernels}
            name = renamed.get(stable_name(self._kernel.name), self._kernel.name)
            return self._build(Builder(module, name, recipe), Plan())

        return Trial(self._trials.start(build))

    def _assemble(self, module: Module | None, plan: Plan) -> Trial:
        name, recipe = self._kernel.name, self._kernel.recipe
        if module is None or recipe is None or not self._is_granted():
            return Trial()
        return Trial(self._trials.start(lambda: self._build(Builder(module, name, recipe), plan)))

    def _is_granted(self) -> bool:
        granted = self._started < _ASSEMBLIES or self._trials.take_spare(self._size)
        self._started += granted
        return granted

    def _build(self, builder: Builder, plan: Plan) -> Built:
        variant = builder.build(plan)
        cubin, needs = Cubin(variant.cubin), variant.resources
        routines = cubin.routines(builder.name)
        spills = spills_without_listing(routines)
        shared = needs.shared_bytes + (self._launch.dynamic_shared_bytes or 0)
        fit = occupancy(
            cubin.arch, needs.registers, self._launch.block, shared, barriers=needs.barriers
        )
        has_no_size = needs.stack_is_unbounded or may_hide_recursion(routines[0])
        outcome = Outcome(
            registers=needs.registers,
            spill_store_bytes=spills.store_bytes,
            spill_load_bytes=spills.load_bytes,
            stack_bytes=None if has_no_size else needs.stack_bytes,
            shared_bytes=needs.shared_bytes,
            blocks=fit.blocks,
            warps=fit.warps,
            max_warps=fit.max_warps,
        )
        return Built(outcome, cubin, builder.name)
