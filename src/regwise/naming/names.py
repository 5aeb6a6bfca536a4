"""The names of one kernel's values."""

from regwise.model.kernel import Kernel
from regwise.model.names import Name, SourceVariable
from regwise.naming.twin import Twin, start_twin
from regwise.ptx.syntax import Module

__all__ = ["Names", "Twin", "name_values", "start_twin"]


class Names:
    def __init__(self) -> None:
        self.variables: tuple[SourceVariable, ...] = ()
        self.notes: tuple[str, ...] = ()

    def of(self, function: str, register: str, ptx_line: int) -> Name | None:
        return None

    def in_depot(self, function: str, offset: int) -> Name | None:
        return None


def name_values(kernel: Kernel, module: Module, twin: Twin | None = None) -> Names:
    return Names()
