"""The names of one kernel's values."""

from functools import cache

from regwise.model.kernel import Kernel
from regwise.model.names import Name, SourceVariable
from regwise.naming.dataflow import Dataflow, Write
from regwise.naming.guesses import Guesses
from regwise.naming.sources import Sources
from regwise.naming.twin import Twin, start_twin
from regwise.ptx.syntax import Module

__all__ = ["Names", "Twin", "name_values", "start_twin"]


class _Nothing:
    def name(self, write: Write) -> Name | None:
        return None

    def is_temporary(self, write: Write) -> bool:
        return False

    def parameter(self, index: int, offset: int | None) -> Name | None:
        return None

    def depot_variable(self, offset: int) -> str | None:
        return None


class Names:
    def __init__(self, kernel: Kernel, module: Module) -> None:
        self.variables: tuple[SourceVariable, ...] = ()
        self.notes: tuple[str, ...] = ()
        sources = Sources(module, kernel.source.parent if kernel.source else None)
        self._flow = cache(lambda name: Dataflow(module.function(name)))
        self._guesses = cache(lambda name: Guesses(self._flow(name), sources, _Nothing()))

    def of(self, function: str, register: str, ptx_line: int) -> Name | None:
        write = self._flow(function).write_at(register, ptx_line)
        return self._guesses(function).name(write) if write else None

    def in_depot(self, function: str, offset: int) -> Name | None:
        starts = [start for start in self._flow(function).depot_objects if start <= offset]
        return self._guesses(function).depot_object(starts[-1]) if starts else None

    def depot_variables(self, function: str) -> tuple[SourceVariable, ...]:
        return ()

    def parameter(self, function: str, index: int) -> str | None:
        name = self._guesses(function).parameter(index)
        return name.text if name.kind == "variable" else None


def name_values(kernel: Kernel, module: Module, twin: Twin | None = None) -> Names:
    return Names(kernel, module)
