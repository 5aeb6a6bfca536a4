"""What the source calls a value, and where each of its variables went."""

from typing import Literal

from msgspec import Struct

Relation = Literal["is", "address of", "index of", "part of"]
"""How a value stands to the text that names it. A `part of` is a step in computing it."""

Space = Literal["register", "local", "shared", "constant", "global", "parameter", "none"]
"""Where the PTX keeps a variable. `none` is optimised away; ptxas decides what a register gets."""


class Name(Struct, frozen=True, kw_only=True):
    text: str
    """Code as the user wrote it: `s.vel.x`, `acc[3]`, `a * b`, `rates[INDEX(7)]`."""
    kind: Literal["variable", "expression"]
    certain: bool = False
    """The debug twin shows that only this variable holds it, or it is a constant or a built-in."""
    relation: Relation = "is"
    group: str = ""
    """Equal for like values, and fit to print: "`acc[…]`", "address of `rates[INDEX(…)]`"."""
    candidates: tuple[str, ...] = ()
    """Every variable that holds the value, `text` first, if there are several."""
    function: str | None = None
    """The source function that declares a variable, which may have been inlined."""
    file: str | None = None
    line: int | None = None
    """Where a variable is declared, if that is known, or else where the value is computed."""

    @property
    def phrase(self) -> str:
        """As "`acc[3]`" or "address of `rates[INDEX(7)]`"."""
        return f"`{self.text}`" if self.relation == "is" else f"{self.relation} `{self.text}`"


class Definition(Struct, frozen=True, order=True):
    """One write of a PTX register."""

    function: str
    """The PTX function's symbol."""
    register: str
    ptx_line: int


class SourceVariable(Struct, frozen=True, kw_only=True):
    """A scalar, or one member or element; an aggregate only if all its parts fared alike."""

    name: str
    function: str | None
    """None for a variable outside any function."""
    file: str | None
    line: int | None
    size_bytes: int | None
    space: Space | None
    """None if it is not known."""
    certain: bool
    definitions: tuple[Definition, ...] = ()
    """Those that hold it. Variables that are copies of each other share theirs."""
    depot: tuple[str, int] | None = None
    """For `local`: the PTX function, and the offset in its `__local_depot`."""
