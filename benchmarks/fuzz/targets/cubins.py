"""Cubins: their headers, symbols, attributes, notes, relocations and line tables."""

from pathlib import Path
from random import Random

from benchmarks.fuzz import commands
from benchmarks.fuzz.mutations import mutated_bytes
from benchmarks.fuzz.seeds import HANDWRITTEN, ROWS, TESTS, assembled
from regwise.analysis.subject import prepare_subjects
from regwise.binary.cubin import Cubin
from regwise.binary.elf import Elf
from regwise.binary.encoding import float_operations, jumps, memory_traffic
from regwise.model.kernel import Kernel

_SECTION_HEADER_BYTES = 64
_CROWDED = TESTS / "comparison/kernels/crowded.ptx"


def parts_of_elf(data: bytes, prefixes: tuple[str, ...] = ("",)) -> list[range]:
    """The header and the content of each section that is named so, and the file's header."""
    table = int.from_bytes(data[40:48], "little")
    parts = [range(64)]
    for section in Elf(data).sections:
        if section.name.startswith(prefixes):
            header = table + section.number * _SECTION_HEADER_BYTES
            parts.append(range(header, header + _SECTION_HEADER_BYTES))
            parts += [range(section.offset, min(section.offset + section.size, len(data)))] * 2
    return [part for part in parts if part]


class Cubins:
    share = 17

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._path = folder / "mutant.cubin"
        seeds = [
            assembled(ROWS, "-lineinfo"),
            assembled(ROWS, arch="sm_120"),
            assembled(_CROWDED, "-maxrregcount=24"),
            assembled(HANDWRITTEN),
            assembled(HANDWRITTEN, "-c"),
        ]
        read = ".text", ".nv.", ".note", ".symtab", ".strtab", ".shstrtab", ".rel", ".nv_debug"
        self._seeds = [(seed, parts_of_elf(seed, read)) for seed in seeds]
        self.sequels = [
            (8, _read_code),
            (8, _outline),
            (150, lambda data: commands.scan(commands.written(self._path, data))),
            (1500, lambda data: commands.explain(commands.written(self._path, data))),
        ]

    def mutant(self, chance: Random) -> bytes:
        return mutated_bytes(chance, *chance.choice(self._seeds))

    def read(self, data: bytes) -> object:
        cubin = Cubin(data)
        kernels = [(cubin.resources(name), cubin.routines(name)) for name in cubin.kernels]
        return kernels, cubin.arch, cubin.ptxas_version, cubin.ptxas_options


class LineTables:
    share = 10
    sequels = ()

    def __init__(self, _: Path) -> None:
        seeds = assembled(ROWS, "-lineinfo"), assembled(ROWS, "-lineinfo", "-c", arch="sm_100")
        read = ".nv_debug_line_sass", ".rela.nv_debug_line_sass"
        self._seeds = [(seed, parts_of_elf(seed, read)[1:]) for seed in seeds]

    def mutant(self, chance: Random) -> bytes:
        return mutated_bytes(chance, *chance.choice(self._seeds))

    def read(self, data: bytes) -> object:
        return Cubin(data).ptx_lines("rows")


def _read_code(data: bytes) -> list[object]:
    cubin = Cubin(data)
    found = [cubin.embedded_ptx, cubin.constant_at(0)]
    for name in cubin.kernels:
        code = cubin.routines(name)[0].code
        found += cubin.code_digest(name), cubin.parameter_base(name), cubin.unlinked_callees(name)
        found += *jumps(code, 90), *memory_traffic(code), *float_operations(code)
    return found


def _outline(data: bytes) -> object:
    """What `explain` says of each kernel before nvdisasm runs."""
    cubin = Cubin(data)
    kernels = [Kernel(name=n, demangled=n, arch=cubin.arch, cubin=data) for n in cubin.kernels]
    return prepare_subjects(kernels, None, 0)
