"""The names of one kernel's values: proven by the debug twin where it can, and else guessed."""

from collections.abc import Iterator
from functools import cache, cached_property

from msgspec.structs import replace

from regwise.hardware.terms import as_opencl_expression
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.model.names import Definition, Name, SourceVariable
from regwise.naming.dataflow import Dataflow
from regwise.naming.evidence import Evidence, FunctionEvidence, gather_evidence
from regwise.naming.guessing.guesses import Guesses
from regwise.naming.source.files import Sources
from regwise.naming.twin.compiling import Twin
from regwise.ptx.calls import CallGraph
from regwise.ptx.syntax import Module
from regwise.ptx.types import type_bits


class Names:
    """`function` is always the symbol of a PTX function: the kernel, or one that it calls."""

    def __init__(self, kernel: Kernel, module: Module, twin: Twin | None = None) -> None:
        """`module` is `kernel.ptx`, parsed. This waits for `twin`, within its time limit."""
        self.notes: tuple[str, ...] = ()
        self._kernel = kernel.name
        self._is_opencl = kernel.language == "opencl"
        self._functions = module.definitions
        self._module = module
        self._sources = Sources(module, kernel.source, {kernel.name: kernel.parameters})
        self._flow = cache(lambda function: Dataflow(self._functions[function]))
        self._guesses = cache(self._make_guesses)
        self._evidence: Evidence | None = None
        try:
            debug_ptx = twin.ptx() if twin and kernel.ptx else kernel.debug_ptx
            if debug_ptx and kernel.ptx:
                self._evidence = gather_evidence(
                    kernel.name, kernel.ptx, module, debug_ptx, self._flow
                )
        except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
            # Another release of nvcc may write what the interpreter misreads. Guesses still serve.
            self.notes = (f"names are guesses: the debug (-G) twin could not be run ({error!r})",)
        except RegwiseError as error:
            self.notes = (f"names are guesses, for want of a debug (-G) twin: {_reason(error)}",)

    def of(self, function: str, register: str, ptx_line: int) -> Name | None:
        """The value that the instruction at `ptx_line` writes to `register`."""
        if function not in self._functions:
            return None
        write = self._flow(function).write_at(register, ptx_line)
        name = self._guesses(function).name(write) if write else None
        if name and self._is_opencl:
            text, group = map(as_opencl_expression, (name.text, name.group))
            return replace(name, text=text, group=group)
        return name

    def depot_variables(self, function: str) -> tuple[SourceVariable, ...]:
        """The objects in a function's `__local_depot` that have a name, by offset."""
        return tuple(self._depot_variables(function)) if function in self._functions else ()

    @cached_property
    def variables(self) -> tuple[SourceVariable, ...]:
        """Every variable if there is a twin; without one, those that values are guessed to be."""
        needed = CallGraph(self._module).needed_by(self._kernel)
        functions = [name for name in needed if name in self._functions]
        local = [variable for name in functions for variable in self._depot_variables(name)]
        if self._evidence is None:
            return (*self._guessed_variables(functions), *local)
        # An object that the twin could not place takes its guessed name, in place of "unknown".
        guessed = {(v.name, v.file): v for v in local if not v.certain}
        placed = {variable.depot for variable in self._evidence.variables}
        return (
            *(v for v in self._evidence.variables if v.space or (v.name, v.file) not in guessed),
            *(variable for variable in guessed.values() if variable.depot not in placed),
        )

    def _known(self, function: str) -> FunctionEvidence:
        known = self._evidence.functions if self._evidence else {}
        return known.get(function) or FunctionEvidence()

    def _make_guesses(self, function: str) -> Guesses:
        return Guesses(self._flow(function), self._sources, self._known(function))

    def _depot_variables(self, function: str) -> Iterator[SourceVariable]:
        for start, room in self._flow(function).depot_objects.items():
            known = self._known(function).depot.get(start)
            name = known.name if known else self._guesses(function).references.depot_object(start)
            if name:
                yield SourceVariable(
                    name=name.text,
                    function=name.function,
                    file=name.file,
                    line=name.line,
                    size_bytes=known.size if known else room,
                    space="local",
                    certain=name.certain,
                    depot=(function, start),
                )

    def _guessed_variables(self, functions: list[str]) -> Iterator[SourceVariable]:
        found: dict[tuple[str, str | None], tuple[Name, int, list[Definition]]] = {}
        for function in functions:
            for register, writes in self._flow(function).writes.items():
                for write in writes if register.type != "pred" else ():
                    name = self._guesses(function).variable(write)
                    if name:
                        size = (type_bits(register.type) or 0) // 8
                        entry = found.setdefault((name.text, name.function), (name, size, []))
                        entry[2].append(Definition(function, register.name, write.instruction.line))
        for name, size, definitions in found.values():
            yield SourceVariable(
                name=name.text,
                function=name.function,
                file=name.file,
                line=name.line,
                size_bytes=size or None,
                space="register",
                certain=False,
                definitions=tuple(definitions),
            )


def _reason(error: RegwiseError) -> str:
    complaints = [line for line in (error.detail or "").splitlines() if "error" in line]
    return f"{error.message} ({complaints[0].strip()})" if complaints else error.message
