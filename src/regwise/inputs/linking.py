"""Kernels of relocatable code as the device link leaves them.

A database does not say what is linked with what, and a build may have thousands of files. So
beside the files that the user names, only those are compiled that define what the link lacks. A
call through a pointer may reach any file of the link, and takes all those of the same target.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from regwise.binary.cubin import Cubin
from regwise.inputs.assembly import Build, build
from regwise.inputs.request import Request
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Function, Variable
from regwise.storage.text import printable
from regwise.toolchain.compile_commands import Command
from regwise.toolchain.demangle import bare_name, short_name
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.nvcc_flags import input_files, read_flags, read_options
from regwise.toolchain.nvlink import link

_COMPILED = frozenset({".o", ".a", ".cubin", ".fatbin"})
_LIBRARY = re.compile(r"-L|--library|-l(?!ineinfo$|ib$|ink$|to|dir$)")
_CALLS_BY_POINTER = re.compile(r"\.callprototype|\.calltargets")
_TARGET_FOLDER = re.compile(r".*?\.(?:dir|p)/")
_OF_PTXAS = "__cuda_"
_NAMED = 3


def as_linked(request: Request, kernels: list[Kernel]) -> list[Kernel]:
    """The kernels are of one architecture. If they cannot be linked, a note says why."""
    linker = _Linker(request, kernels[0])
    try:
        cubins = {own: Cubin(linker.link(own)) for own in dict.fromkeys(k.cubin for k in kernels)}
    except RegwiseError as error:
        note = f"it could not be linked: {error.message}"
        return [replace(k, notes=(*k.notes, note), also_read=tuple(linker.read)) for k in kernels]
    return [
        replace(
            kernel,
            cubin=cubins[kernel.cubin].data,
            # What is assembled alone would not compare with it.
            recipe=None,
            is_linked=True,
            ptxas_log=linker.log_for(kernel, cubins[kernel.cubin]),
            also_read=tuple(linker.read),
            notes=(linker.summary(), *kernel.notes),
        )
        for kernel in kernels
    ]


class _Linker:
    def __init__(self, request: Request, kernel: Kernel) -> None:
        assert kernel.recipe is not None
        self._request, self._kernel, self._recipe = request, kernel, kernel.recipe
        own = request.unit.resolve()
        self._given = [f for f in input_files(request.flags) if not _is_same(f, own)]
        self._untried = sorted(
            (c for c in request.other_commands if read_flags(c.flags, Path()).is_relocatable),
            key=lambda command: not self._is_of_same_target(command),
        )
        options = read_options(request.flags, Path())
        self._libraries = [option for option in options if _LIBRARY.match(option.name)]
        self.units: list[Build] = []
        self.read = [*self._given, *(command.source for command in self._untried)]

    def link(self, own: bytes | None) -> bytes:
        assert own is not None
        if read_flags(self._request.flags, Path()).is_optimised_at_link:
            raise RegwiseError(
                "with -dlto its code is made by the link; explain the linked program"
            )
        if not self.units:
            self._add_given()
        others = [word for option in self._libraries for word in option.words]
        others += [str(file.absolute()) for file in self._given if file.suffix in _COMPILED]
        while True:
            self._allow_for_pointers()
            result = link([own, *(unit.cubin.data for unit in self.units)], others, self._recipe)
            if result.cubin is not None:
                return result.cubin
            self._supply(result.undefined)

    def log_for(self, kernel: Kernel, linked: Cubin) -> str | None:
        """None if a callee came ready made: the log would say that it spills nothing."""
        log = "\n".join([*(unit.log for unit in self.units), kernel.ptxas_log or ""])
        names = (routine.name for routine in linked.routines(kernel.name))
        return log if all(name in log or name.startswith(_OF_PTXAS) for name in names) else None

    def summary(self) -> str:
        files = [unit.dependencies[0] for unit in self.units]
        names = [printable(f.name) for f in (*files, *self._given)]
        libraries = (o for o in self._libraries if not o.name.startswith(("-L", "--library-path")))
        names = list(dict.fromkeys([*names, *(" ".join(option.words) for option in libraries)]))
        more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
        partners = f"with {', '.join(names[:_NAMED])}{more}" if names else "alone"
        return f"this is relocatable code, linked {partners}; the counts are those after the link"

    def _add_given(self) -> None:
        for file in self._given:
            if not file.is_file():
                raise RegwiseError(f"{file} does not exist")
            if file.suffix not in _COMPILED:
                known = [c for c in self._untried if c.source.resolve() == file.resolve()]
                self._untried = [command for command in self._untried if command not in known]
                self.units.append(
                    self._build(file, known[0].flags if known else self._request.flags)
                )

    def _allow_for_pointers(self) -> None:
        texts = [self._kernel.ptx or "", *(unit.ptx for unit in self.units)]
        if not any(map(_CALLS_BY_POINTER.search, texts)):
            return
        if not (self._request.command or self._given):
            raise RegwiseError(
                "a call through a pointer may reach other files; name them after the flags"
            )
        for command in list(filter(self._is_of_same_target, self._untried)):
            self._untried.remove(command)
            self.units.append(self._build(command.source, command.flags))

    def _supply(self, undefined: frozenset[str]) -> None:
        for command in self._likely_to_define(undefined):
            try:
                unit = self._build(command.source, command.flags)
            except RegwiseError:
                continue  # a file that is yet to be generated, or is for another GPU
            if undefined & _defined(unit.ptx):
                self._untried = [c for c in self._untried if c.source != command.source]
                self.units.append(unit)
                return
        names = ", ".join(f"`{short_name(name)}`" for name in sorted(undefined)[:_NAMED])
        raise RegwiseError(
            f"nothing known defines {names}; name its source, object or archive after the flags"
        )

    def _likely_to_define(self, names: frozenset[str]) -> Iterator[Command]:
        """Those that mention one; then the rest of the target, for a header may define it."""
        mention = re.compile(
            b"|".join(rb"\b%s\b" % re.escape(bare_name(n).encode()) for n in names)
        )
        present = [command for command in self._untried if command.source.is_file()]
        mentioning = [c for c in present if mention.search(c.source.read_bytes())]
        yield from mentioning
        yield from (c for c in present if c not in mentioning and self._is_of_same_target(c))

    def _is_of_same_target(self, command: Command) -> bool:
        """CMake and Meson give each target a folder of objects. Other builds count as one."""
        own = self._request.command.output if self._request.command else ""
        folder = _TARGET_FOLDER.match(own)
        return command.output.startswith(folder[0] if folder else "")

    def _build(self, source: Path, flags: Sequence[str]) -> Build:
        compilation = compile_to_ptx(source, [*flags, "-lineinfo"], self._recipe.arch)
        self.read += compilation.dependencies
        unit = build(compilation.ptx, compilation.recipe)
        return unit._replace(dependencies=compilation.dependencies)


def _is_same(given: Path, own: Path) -> bool:
    """A pasted command names the source too, as seen from the build's folder."""
    return given.resolve() == own or (given.name == own.name and not given.exists())


def _defined(ptx: str) -> set[str]:
    items = parse(ptx).items
    functions = {item.name for item in items if isinstance(item, Function) and item.body}
    return functions | {i.name for i in items if isinstance(i, Variable) and i.linkage != "extern"}
