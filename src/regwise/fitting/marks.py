"""Priorities that stand in the source, as `// regwise: keep` or `// regwise: park`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from regwise.analysis.registers import with_callees
from regwise.analysis.values.ptx_graph import PtxGraph
from regwise.build.variants import Builder
from regwise.fitting.priorities import Priorities, Wanted, resolve
from regwise.inputs.build_flags import ways_to_compile
from regwise.inputs.source_tree import UNIT_SUFFIXES, find_sources, source_files
from regwise.model.errors import RegwiseError
from regwise.model.fit import Wish
from regwise.model.kernel import Kernel
from regwise.model.names import SourceVariable
from regwise.naming.names import Names
from regwise.naming.source.files import SIZE_LIMIT_BYTES, is_toolkit_header
from regwise.naming.twin.compiling import start_twin
from regwise.ptx.fingerprint import fingerprint, stable_name
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.ptx.syntax import Module
from regwise.storage.recordings import is_in_recording
from regwise.storage.text import decode
from regwise.toolchain.demangle import bare_name
from regwise.toolchain.nvcc import compile_to_ptx

_MARK = re.compile(r"(?://|/\*)[ \t]*regwise:[ \t]*(keep|park)\b")
_COMMENT = re.compile(r"//.*|/\*.*?(?:\*/|$)")
_STRING = re.compile(r'"(?:\\.|[^"\\])*"')
_BRACKETED = re.compile(r"\([^()]*\)|\[[^][]*\]|\{[^{}]*\}")
_ROOT = re.compile(r"\w+")
_LONGEST_DECLARATION = 32
# A program that names no source is looked for in the working folder, which may be anything.
_FOLDERS_SEARCHED = 300
_UNITS_TRIED = 3


class Mark(NamedTuple):
    file: Path
    wish: Wish
    lines: dict[int, str]
    """The code that it may be about, by number: its own line, then the statement's earlier ones."""

    @property
    def place(self) -> str:
        return f"{self.file.name}:{next(iter(self.lines))}"


def read_marks(files: Iterable[str | Path]) -> list[Mark]:
    paths = dict.fromkeys(
        Path(file).resolve() for file in files if not is_toolkit_header(str(file))
    )
    return [mark for path in paths for mark in _marks_in(path)]


def wanted_by(marks: Iterable[Mark], variables: Sequence[SourceVariable]) -> list[Wanted]:
    """In the order of the source. A mark in another kernel finds nothing here."""
    resolved = cache(lambda file: Path(file).resolve())
    wanted = []
    for mark in marks:
        in_file = [v for v in variables if v.file and resolved(v.file) == mark.file]
        found = (_declared(in_file, number, code) for number, code in mark.lines.items())
        by_name: dict[str, list[SourceVariable]] = {}
        for variable in next(filter(None, found), ()):
            by_name.setdefault(_root(variable), []).append(variable)
        wanted += [Wanted(name, mark.wish, parts) for name, parts in by_name.items()]
    return wanted


def unheeded(
    marks: Iterable[Mark], variables: Sequence[SourceVariable], module: Module
) -> list[str]:
    """A note for each mark that lies amid this module's code and is on no variable."""
    paths = {number: Path(path).resolve() for number, path in module.paths.items()}
    spans = []
    for function in module.functions:
        places = [i.location for i in function.instructions if i.location]
        if heading := function.location:
            own = [p.line for p in places if p.file == heading.file and not p.inlined_at]
            spans.append((paths.get(heading.file), range(heading.line, max(own, default=0) + 1)))
    return [
        f"the comment at {mark.place} is on no variable that regwise could find"
        for mark in marks
        if any(file == mark.file and min(mark.lines) in lines for file, lines in spans)
        if not wanted_by([mark], variables)
    ]


def priorities_in_source(kernel: Kernel, builder: Builder) -> Priorities:
    """For a kernel that was recorded, whose source is not known, nor its flags but by a database.

    Its source is compiled again, since names need a debug twin. That build speaks for the recorded
    one only if its PTX is the same. Otherwise names are guessed from the recorded lines.
    """
    named = list(builder.module.paths.values())
    marks = read_marks(named) if named else _marks_under(Path.cwd())
    if not marks:
        return Priorities()
    units = [Path(path) for path in named if path.endswith(UNIT_SUFFIXES)]
    ways = _ways([unit for unit in units if not is_in_recording(unit)])
    ways = ways or _ways(find_sources(Path.cwd(), [bare_name(kernel.name)], _FOLDERS_SEARCHED))
    doubts = []
    for unit, flags in islice(ways, _UNITS_TRIED):
        try:
            compiled = compile_to_ptx(unit, [*flags, "-lineinfo"], builder.recipe.arch)
        except RegwiseError:
            compiled = None
        own = read_marks(compiled.dependencies if compiled else [unit])
        if compiled and (name := _same_kernel(module := parse(compiled.ptx), builder)):
            rebuilt = replace(kernel, name=name, ptx=compiled.ptx, source=unit)
            return _resolved(
                own, rebuilt, Builder(module, name, builder.recipe).module, unit, flags
            )
        doubts += own
    if named:
        return _resolved(marks, replace(kernel, ptx=print_module(builder.module)), builder.module)
    return Priorities(
        notes=tuple(
            f"the comment at {mark.place} is not heeded: the program does not say which lines "
            "its code comes from; build it with -lineinfo"
            for mark in doubts[:1]
        )
    )


def _ways(files: list[Path]) -> list[tuple[Path, tuple[str, ...]]]:
    """A database that cannot be read must not cost the tuning."""
    try:
        return ways_to_compile(files)
    except RegwiseError:
        return ways_to_compile(files, choice=False)


def _same_kernel(module: Module, builder: Builder) -> str | None:
    namesakes = (k.name for k in module.kernels if stable_name(k.name) == builder.key.name)
    return next((name for name in namesakes if fingerprint(module, name) == builder.key.ptx), None)


def _resolved(
    marks: Sequence[Mark],
    kernel: Kernel,
    module: Module,
    unit: Path | None = None,
    flags: Sequence[str] = (),
) -> Priorities:
    if not marks:
        return Priorities()
    twin = start_twin(unit, flags, kernel.arch) if unit else None
    variables = Names(kernel, module, twin).variables
    graph = PtxGraph(with_callees(module, kernel.name))
    try:
        ranked = resolve(wanted_by(marks, variables), graph).ranked
    except RegwiseError as error:
        return Priorities(notes=(f"its comments are not heeded: {error.message}",))
    notes = [
        f"`regwise: {priority.wish}` on `{priority.name}` has no effect: {priority.fixed_place}"
        for priority in ranked
        if priority.fixed_place
    ]
    movable = tuple(priority for priority in ranked if not priority.fixed_place)
    return Priorities(movable, (*notes, *unheeded(marks, variables, module)))


@cache
def _marks_under(folder: Path) -> list[Mark]:
    return read_marks(source_files(folder, _FOLDERS_SEARCHED))


def _marks_in(path: Path) -> Iterator[Mark]:
    try:
        is_source = path.is_file() and path.stat().st_size <= SIZE_LIMIT_BYTES
        content = path.read_bytes() if is_source else b""
    except OSError:
        return
    if b"regwise:" not in content:
        return
    lines = [_STRING.sub('""', line) for line in decode(content).split("\n")]
    code = [_COMMENT.sub("", line).strip() for line in lines]
    for index, line in enumerate(lines):
        if match := _MARK.search(line):
            # A comment on a line of its own is about the next line of code.
            last = next((row for row in range(index, len(code)) if code[row]), index)
            own = {last + 1: code[last]}
            for row in range(last - 1, max(last - _LONGEST_DECLARATION, -1), -1):
                if last != index or code[row].endswith((";", "}")) or not code[row]:
                    break
                if code[row].endswith("{") and "=" not in code[row].rpartition(")")[2]:
                    break
                own[row + 1] = code[row]
            yield Mark(path, "keep" if match[1] == "keep" else "park", own)


def _declared(variables: Sequence[SourceVariable], number: int, code: str) -> list[SourceVariable]:
    """A guess knows where a value is computed, and not where its variable is declared."""
    words = set(_ROOT.findall(code))
    if found := [v for v in variables if v.certain and v.line == number and _root(v) in words]:
        roots = {(_root(variable), variable.function) for variable in found}
        return [v for v in variables if v.line == number and (_root(v), v.function) in roots]
    names = _declarators(code)
    return [
        v
        for v in variables
        if (v.line == number and _root(v) in words and _root(v) in (names or words))
        or (not v.certain and (v.line or 0) > number and _root(v) in names)
    ]


def _declarators(code: str) -> set[str]:
    """`a` and `b`, of `const float a = f(x, y), *b[2];`."""
    count = 1
    while count:
        code, count = _BRACKETED.subn("", code)
    heads = [_ROOT.findall(item.partition("=")[0]) for item in code.split(",")]
    return {words[-1] for words in heads if words} if len(heads[0]) > 1 else set()


def _root(variable: SourceVariable) -> str:
    match = _ROOT.search(variable.name)
    return match[0] if match else variable.name
