"""A kernel, with as much of its making as is known. Every kind of input ends here."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

# What a file may give for these. Both reach command lines.
Arch = Annotated[str, Meta(pattern=r"\Asm_[0-9]{2,4}[af]?\Z")]
Symbol = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f\ud800-\udfff]+\Z", max_length=100_000)]

Origin = Literal["source", "ptx", "cubin", "container", "framework"]
"""What regwise built a kernel from; `cubin` if it came ready made, `container` if from a program
or a library, which may hold its PTX too, and `framework` if a Python framework compiled it from
source that is still there."""

Language = Literal["cuda", "opencl", "triton", "numba", "warp"]
"""What its author wrote it in, and so the terms in which to advise them."""


class Recipe(Struct, frozen=True, kw_only=True):
    """How PTX becomes machine code."""

    ptxas: Path
    ptxas_version: str
    """As `13.0.88`."""
    arch: str
    """As `sm_90` or `sm_90a`."""
    options: tuple[str, ...] = ()
    """Options for ptxas in their order, without the architecture, input and output."""


class Kernel(Struct, frozen=True, kw_only=True):
    """One entry point. `cubin` and `ptx` are those of its whole module, callees and all."""

    name: str
    demangled: str
    arch: str
    origin: Origin = "cubin"
    language: Language = "cuda"
    cubin: bytes | None = None
    ptx: str | None = None
    recipe: Recipe | None = None
    ptxas_log: str | None = None
    """What `ptxas -v` said of the module, if regwise assembled it."""
    source: Path | None = None
    """The file of CUDA or PTX that it was built from."""
    dependencies: tuple[Path, ...] = ()
    """If regwise compiled it from CUDA: the source, then every header, as absolute paths."""
    is_linked: bool = False
    """regwise linked its relocatable code with other files'. `ptx` is still its own file's."""
    also_read: tuple[Path, ...] = ()
    """The files that decided that link, or its failure."""
    debug_ptx: str | None = None
    """The same source compiled for a debugger by a framework's compiler, to prove names with."""
    dynamic_shared_bytes: int = 0
    """What every launch asks for, where the compiler decides that."""
    parameters: tuple[str, ...] = ()
    """The names of its first `.param`s, if they are not simply the source's. "" is no name."""
    block: int | None = None
    """The threads of the recorded launches that took most time."""
    jit_options: tuple[str, ...] = ()
    """As `CU_JIT_MAX_REGISTERS=40`, if the driver compiled it. `recipe` has them for ptxas."""
    notes: tuple[str, ...] = ()
    """What the input lacks, and which flag would supply it."""

    @property
    def has_source(self) -> bool:
        """Whether the files that its lines name are those that were compiled."""
        return self.origin in ("source", "framework")

    @property
    def is_python(self) -> bool:
        return self.language in ("triton", "numba", "warp")
