"""What the rules read: one kernel under study, and what several of them derive from it."""

from collections.abc import Sequence
from functools import cached_property

from regwise.analysis.findings.sites import Site, Sites
from regwise.analysis.findings.stack import StackObject, find_stack_objects
from regwise.analysis.findings.trials import Built, Trials, Workshop
from regwise.analysis.local_memory import Access
from regwise.analysis.study import Study
from regwise.model.names import SourceVariable
from regwise.model.report import TrafficKind
from regwise.ptx.syntax import Function, Instruction
from regwise.sass.program import Body, Step
from regwise.toolchain.ptxas import options_from_binary


class Context:
    """Rules judge machine code, so the study must be of a kernel that has a cubin."""

    def __init__(self, study: Study, trials: Trials) -> None:
        report = study.report
        assert report.launch
        assert report.occupancy
        self.study = study
        self.kernel = study.kernel
        self.report = report
        self.launch = report.launch
        self.occupancy = report.occupancy
        self.resources = study.resources
        self.program = study.program
        self.cubin = study.cubin
        self.functions = study.ptx_functions
        self.steps = list(self.program.steps())
        self.steps_by_line: dict[int, list[Step]] = {}
        """By line of the PTX. Empty without line tables."""
        for step in self.steps:
            if line := step.instruction.ptx_line:
                self.steps_by_line.setdefault(line, []).append(step)
        self.sites = Sites(self.kernel, study.module, study.places, self.steps_by_line)
        self.workshop = Workshop(trials, self.kernel, study.module, self.launch, len(self.steps))

    def function(self, name: str) -> Function | None:
        return next((function for function in self.functions if function.name == name), None)

    @property
    def entry(self) -> Function | None:
        return self.function(self.kernel.name)

    def heading(self, label: str | None, word: str = "") -> Site:
        """The kernel's own, or else its first line of code."""
        site = self.sites.of_function(self.entry, label, word)
        return site if site.file else self.sites.of_step(self.steps[0])

    def steps_of(self, instructions: Sequence[Instruction]) -> list[Step]:
        return [step for each in instructions for step in self.steps_by_line.get(each.line, ())]

    def step_at(self, body: Body, number: int) -> Step:
        return next(step for step in self.steps if step.body is body and step.number == number)

    def instructions(self, opcode: str) -> list[Instruction]:
        """In the PTX of the kernel and its callees."""
        return [i for each in self.functions for i in each.instructions if i.opcode == opcode]

    def accesses(self, *kinds: TrafficKind) -> list[Access]:
        return [access for access in self.study.accesses or () if access.kind in kinds]

    @cached_property
    def stack_objects(self) -> list[StackObject]:
        """What the PTX keeps in local memory, and ptxas has left there."""
        if self.study.accesses is None:
            transfers = [s for s in self.steps if s.instruction.opcode in ("LDL", "STL")]
        else:
            transfers = [access.step for access in self.accesses("other")]
        if not self.resources.stack_bytes and not transfers:
            return []
        return [o for function in self.functions for o in find_stack_objects(function, transfers)]

    @cached_property
    def depot_variables(self) -> list[SourceVariable]:
        names = self.study.names if self.kernel.has_source else None
        owners = dict.fromkeys(held.function.name for held in self.stack_objects)
        return [v for owner in owners for v in names.depot_variables(owner)] if names else []

    @cached_property
    def options(self) -> dict[str, str]:
        """ptxas's, by long name: `--maxrregcount`."""
        recipe = self.kernel.recipe
        words = recipe.options if recipe else options_from_binary(self.cubin.ptxas_options or ())
        return {word.partition("=")[0]: word.partition("=")[2] for word in words}

    @property
    def thread_bound(self) -> int | None:
        """The block size that its launch bounds allow or require."""
        return self.resources.max_threads or self.resources.required_threads

    @property
    def has_own_cap(self) -> bool:
        return bool(self.entry and self.entry.directive("maxnreg"))

    @property
    def unspilled_stack_bytes(self) -> int:
        return self.resources.stack_bytes - (self.report.spills.slot_bytes or 0)

    @property
    def spill_bytes(self) -> int:
        return (self.report.spills.store_bytes or 0) + (self.report.spills.load_bytes or 0)

    @cached_property
    def trades_registers(self) -> bool:
        """With `setmaxnreg`, the count that the kernel starts with is not what its warps have."""
        return any(step.instruction.opcode == "USETMAXREG" for step in self.steps)

    def shrinks_stack(self, built: Built) -> bool:
        before, after = self.resources.stack_bytes, built.cubin.resources(built.name).stack_bytes
        return after < before

    def spills_less(self, built: Built) -> bool:
        return built.outcome.blocks > 0 and built.spill_bytes < self.spill_bytes
