"""One value: the words of machine code that make up one PTX result, and what it is called."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from regwise.analysis.local_memory import Access
from regwise.analysis.values.alignment import Link, Role
from regwise.analysis.values.ptx_graph import Definition, PtxGraph
from regwise.model.names import Name
from regwise.naming.names import Names
from regwise.ptx.syntax import Instruction, Register
from regwise.sass.program import Step
from regwise.sass.registers import members, register_name
from regwise.sass.words import FIRST_SLOT, Source, Word

_UNMADE = Source.ENTRY, Source.JOIN


class Tie(NamedTuple):
    function: str
    """The PTX function's symbol."""
    register: Register | None
    """The instruction's result; for an address, the base that ptxas added an offset to."""
    instruction: Instruction
    role: Role
    """The value is that `result`, the `address` that it accesses, or a `part` of its expansion."""
    certain: bool


class Spill(NamedTuple):
    """A store or a refill. One instruction may move several values."""

    access: Access
    size_bytes: int


class Value:
    """It stays one value through moves, spills and refills. Equal only to itself."""

    __slots__ = ("_naming", "_steps", "function", "link", "spills", "words")

    def __init__(
        self,
        function: str,
        steps: dict[int, Step],
        link: Link | None,
        naming: Callable[[Link], Name | None],
    ) -> None:
        self.function = function
        """The symbol of the machine code."""
        self.link = link
        self.words: list[Word] = []
        self.spills: tuple[Spill, ...] = ()
        self._steps, self._naming = steps, naming

    @property
    def name(self) -> Name | None:
        """Certain only if the tie is too."""
        return self._naming(self.link) if self.link else None

    @property
    def tie(self) -> Tie | None:
        if self.link is None:
            return None
        node, register, role, certain = self.link
        return Tie(node.function.name, register, node.instruction, role, certain)

    @property
    def size_bytes(self) -> int:
        return 4 * len(self.words)

    @property
    def registers(self) -> tuple[str, ...]:
        """Every register that it is ever in."""
        cells = 0
        for word in self.words:
            cells |= word.cells
        return tuple(map(register_name, members(cells % (1 << FIRST_SLOT))))

    @property
    def is_constant(self) -> bool:
        """A literal, or a copy of a kernel parameter or of something else in constant memory."""
        return all(word.source in (Source.LITERAL, Source.BANK) for word in self.words)

    @property
    def is_argument(self) -> bool:
        """Its function was entered with it."""
        return self.words[0].source is Source.ENTRY

    @property
    def is_in_library(self) -> bool:
        return self._steps[self.words[0].index].body.function.is_library_routine

    @property
    def definitions(self) -> tuple[Step, ...]:
        """Several for a pair made in halves, and where paths join. None for an argument."""
        origins = (origin for word in self.words for origin in word.origins())
        return self._at({word.index for word in origins if word.source not in _UNMADE})

    @property
    def uses(self) -> tuple[Step, ...]:
        """Moves, spills and refills are not uses."""
        return self._at({index for word in self.words for index in word.readers})

    def _at(self, indices: set[int]) -> tuple[Step, ...]:
        return tuple(self._steps[index] for index in sorted(indices))


def name_of(link: Link, graph: PtxGraph, names: Names) -> Name | None:
    if link.definition:
        name = _name_of_result(link.definition, graph, names)
        return replace(name, certain=False) if name and name.certain and not link.certain else name
    node = link.node
    if link.role == "address":
        bases = (d for reaching in node.inputs for d in reaching if d.register == link.register)
        if base := _first_name([*bases][::-1], names):
            return _related(base, base.relation if base.relation == "address of" else "part of")
        return None
    whole = _first_name([Definition(node, result) for result in node.results], names)
    return _related(whole, "part of") if whole else None


def _name_of_result(definition: Definition, graph: PtxGraph, names: Names) -> Name | None:
    """A register that is written on several paths may be a different variable on each."""
    own = _first_name([definition], names)
    siblings = graph.all_of(definition)
    if not definition.node.is_copy and own:
        return own
    found = [name for sibling in reversed(siblings) if (name := _first_name([sibling], names))]
    name = own or next(iter(found), None)
    if name is None:
        name = _first_name([*graph.roots([definition])], names)
    elif own and all(own.text in (other.text, *other.candidates) for other in found):
        return own
    return replace(name, certain=False) if name else None


def _first_name(definitions: Sequence[Definition], names: Names) -> Name | None:
    for node, register in definitions:
        if name := names.of(node.function.name, register.name, node.instruction.line):
            return name
    return None


def _related(name: Name, relation: str) -> Name:
    group = name.group or name.phrase
    if relation == name.relation:
        return replace(name, certain=False, kind="expression", candidates=())
    group = f"part of {group.removeprefix(f'{name.relation} ')}"
    return replace(
        name, certain=False, kind="expression", relation="part of", group=group, candidates=()
    )
