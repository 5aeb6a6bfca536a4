"""All that the debug twin shows of one kernel, as plain data that is kept on disk."""

import threading
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from regwise.model.names import Name, SourceVariable
from regwise.naming.dataflow import Dataflow, WriteKey
from regwise.naming.wording import make_name
from regwise.ptx.syntax import Module
from regwise.storage.cache import cache_key, cached, file_stamp

# Kernels of one file share the reader of its DWARF, which keeps a position.
_comparing = threading.Lock()


class Aggregate(Struct, frozen=True):
    """A variable in memory, or a parameter."""

    name: Name
    size: int
    leaves: list[tuple[str, int, int]]  # path, offset and size; only the first of a large array

    def at(self, offset: int) -> Name:
        """The member or element there, or else the whole."""
        path = next((path for path, start, size in self.leaves if 0 <= offset - start < size), "")
        name = self.name
        return make_name(
            name.text + path,
            "variable",
            certain=name.certain,
            function=name.function,
            file=name.file,
            line=name.line,
        )


class Series(Struct, frozen=True, eq=False):
    """All the operations of one kind in a function of the source, in the twin's order."""

    file: str
    operator: str  # or the name of a function that is called
    lines: list[int]


class FunctionEvidence(Struct):
    names: dict[WriteKey, Name] = {}
    aliases: dict[WriteKey, list[str]] = {}  # what other scopes call the value
    series: list[Series] = []
    steps: dict[WriteKey, list[tuple[int, int]]] = {}  # which of `series`, and where in it
    temporaries: set[WriteKey] = set()  # the values that no variable holds
    parameters: list[Aggregate] = []
    has_other_parameters: bool = False  # than the source's, as the optimiser has changed them
    depot: dict[int, Aggregate] = {}  # by offset


class Evidence(Struct):
    functions: dict[str, FunctionEvidence] = {}
    variables: list[SourceVariable] = []


def gather_evidence(
    kernel: str, ptx: str, module: Module, twin_ptx: str, flow: Callable[[str], Dataflow]
) -> Evidence:
    def make() -> bytes:
        from regwise.naming.twin.comparison import compare

        with _comparing:
            return msgspec.msgpack.encode(compare(kernel, module, twin_ptx, flow))

    key = cache_key(kernel, _digest(ptx, twin_ptx), _method_stamp())
    return msgspec.msgpack.decode(cached("names", key, make), type=Evidence)


@lru_cache(maxsize=1)
def _digest(ptx: str, twin_ptx: str) -> str:
    """Once for all the kernels of a file."""
    return cache_key(ptx, twin_ptx)


@cache
def _method_stamp() -> str:
    """Changes with the code that gathers evidence."""
    package = Path(__file__).parents[1]
    files = [*package.glob("naming/**/*.py"), *package.glob("interpreter/*.py")]
    return " ".join(map(file_stamp, sorted(files)))
