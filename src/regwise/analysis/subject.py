"""What a cubin states of a kernel, which is enough to rank it without reading its code."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from regwise.analysis.launch import choose_launch
from regwise.analysis.marked_spills import may_hide_recursion, spills_without_listing
from regwise.analysis.ptxas_log import PtxasLog
from regwise.binary.cubin import Cubin, Routine
from regwise.hardware.occupancy import occupancy
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.model.report import KernelReport, Registers, Spills
from regwise.sass.syntax import Function
from regwise.toolchain.demangle import short_name

if TYPE_CHECKING:
    from regwise.ptx.syntax import Module


class Readers:
    """The kernels of a file share a cubin, a module and a log; each is read once, when needed."""

    def __init__(self) -> None:
        self.cubin = cache(Cubin)
        self.module = cache(_parse)
        self.log = cache(PtxasLog)


class Subject:
    def __init__(
        self, kernel: Kernel, readers: Readers, block: int | None, dynamic_shared_bytes: int
    ) -> None:
        self.kernel = kernel
        self._readers = readers
        self.cubin = readers.cubin(kernel.cubin) if kernel.cubin else None
        self.routines: list[Routine] = self.cubin.routines(kernel.name) if self.cubin else []
        self.listing: Future[list[Function]] | None = None
        """Of at least its routines, from when nvdisasm is started until a study takes it."""
        self.ptxas_version = self.cubin.ptxas_version if self.cubin else None
        self.outline = KernelReport(
            name=kernel.name,
            demangled=kernel.demangled,
            short_name=short_name(kernel.name),
            arch=kernel.arch,
            language=kernel.language,
            detailed=False,
            registers=Registers(),
            notes=kernel.notes,
        )
        self.notes_on_linking = tuple(self._notes_on_linking(self.cubin)) if self.cubin else ()
        if self.cubin:
            self.outline = self._with_resources(self.cubin, block, dynamic_shared_bytes)

    def read_ptx(self) -> tuple["Module | None", list[str]]:
        """With machine code in hand, PTX that does not parse costs only the virtual count."""
        from regwise.ptx.calls import CallGraph

        if self.kernel.ptx is None:
            return None, []
        try:
            module = self._readers.module(self.kernel.ptx)
            module.function(self.kernel.name)
            CallGraph(module).needed_by(self.kernel.name)  # bodies are parsed on first use
        except RegwiseError as error:
            if self.cubin is None:
                raise
            return None, [f"its virtual registers are not counted: {error.message}"]
        return module, []

    def _with_resources(
        self, cubin: Cubin, block: int | None, dynamic_shared_bytes: int
    ) -> KernelReport:
        resources = cubin.resources(self.kernel.name)
        dynamic_shared_bytes = dynamic_shared_bytes or self.kernel.dynamic_shared_bytes
        launch, objection = choose_launch(cubin.arch, resources, block, dynamic_shared_bytes)
        if self.kernel.block and not block:
            launch = replace(launch, block=self.kernel.block, block_from="recording")
        unsure = resources.stack_is_unbounded or may_hide_recursion(self.routines[0])
        return replace(
            self.outline,
            final=not cubin.relocatable,
            registers=Registers(allocated=resources.registers, cap=resources.register_cap),
            spills=self.as_logged(spills_without_listing(self.routines)),
            stack_bytes=None if unsure else resources.stack_bytes,
            shared_bytes=resources.shared_bytes,
            launch=launch,
            occupancy=occupancy(
                cubin.arch,
                resources.registers,
                launch.block,
                resources.shared_bytes + dynamic_shared_bytes,
                barriers=resources.barriers,
            ),
            notes=(*self.kernel.notes, *filter(None, [objection]), *self._notes_on_build(cubin)),
        )

    def as_logged(self, spills: Spills) -> Spills:
        """ptxas's own words, where there are any, come before what is read from the code."""
        logged = self._readers.log(self.kernel.ptxas_log or "").spill_bytes(self.routines)
        return replace(spills, store_bytes=logged[0], load_bytes=logged[1]) if logged else spills

    def _notes_on_linking(self, cubin: Cubin) -> Iterator[str]:
        if cubin.relocatable:
            yield (
                "the counts are not final: this is relocatable code, and the linker raises them "
                "to what the callees need; explain the cubin that `nvcc -dlink -cubin` makes"
            )
            if outside := cubin.unlinked_callees(self.kernel.name):
                names = ", ".join(sorted(map(short_name, outside)))
                yield f"callees in other files are not counted: {names}"

    def _notes_on_build(self, cubin: Cubin) -> Iterator[str]:
        yield from self.notes_on_linking
        options = self.kernel.recipe.options if self.kernel.recipe else cubin.ptxas_options or ()
        if {"-g", "--device-debug"}.intersection(options):
            yield "this is a debug build (-G), whose counts say little about an optimised one"


def _parse(ptx: str) -> "Module":
    # Only now, as nvdisasm should be running by then.
    from regwise.ptx.parser import parse

    return parse(ptx)


def prepare_subjects(
    kernels: Sequence[Kernel], block: int | None, dynamic_shared_bytes: int
) -> list[Subject]:
    readers = Readers()
    return [Subject(kernel, readers, block, dynamic_shared_bytes) for kernel in kernels]
