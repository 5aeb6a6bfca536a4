"""What holds cubins: fatbins in each compression, objects, libraries, archives and wheels."""

import io
import re
import zipfile
from pathlib import Path
from random import Random

from benchmarks.fuzz import commands
from benchmarks.fuzz.mutations import mutated_bytes
from benchmarks.fuzz.seeds import ROWS, fatbin_of
from benchmarks.fuzz.targets.cubins import parts_of_elf
from regwise.binary import fatbin
from regwise.binary.cubin import Cubin
from regwise.binary.files import Mapping, find_binaries
from regwise.binary.images import Damage, find_images, ptx_kernels, read_image
from regwise.model.errors import RegwiseError
from regwise.model.scan import Problem
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool

_FATBIN_HEADER_BYTES, _MEMBER_HEADER_BYTES, _ARCHIVE_HEADER_BYTES = 16, 112, 60
_EMBEDDING = 'asm(".section {},\\"a\\"\\n.incbin \\"seed.fatbin\\"\\n.incbin \\"seed.fatbin\\"");\n'


def parts_of_fatbin(data: bytes) -> list[range]:
    parts = [range(_FATBIN_HEADER_BYTES)]
    for member in fatbin.read_fatbin(data):
        body = member.offset + _MEMBER_HEADER_BYTES
        parts += range(member.offset, body), range(body, member.offset + len(member.stored))
    return parts


class _Containers:
    """A mutant counts as accepted if it is read with no word of damage."""

    def __init__(self, folder: Path, seeds: list[tuple[bytes, list[range]]]) -> None:
        self._seeds, self._path = seeds, folder / "mutant"
        self.sequels = [
            (100, lambda data: commands.scan(commands.written(self._path, data))),
            (2000, lambda data: commands.explain(commands.written(self._path, data))),
        ]

    def mutant(self, chance: Random) -> bytes:
        return mutated_bytes(chance, *chance.choice(self._seeds))

    def read(self, data: bytes) -> None:
        _read_images(memoryview(data))


class Fatbins(_Containers):
    share = 20

    def __init__(self, folder: Path) -> None:
        seeds = [fatbin_of(ROWS, folder, mode) for mode in ("none", "speed", "size")]
        super().__init__(folder, [(seed, parts_of_fatbin(seed)) for seed in seeds])


class HostFiles(_Containers):
    share = 14

    def __init__(self, folder: Path) -> None:
        fatbin_of(ROWS, folder)
        (folder / "linked.cpp").write_text(_EMBEDDING.format(".nv_fatbin"))
        (folder / "relocatable_with_a_long_name.cpp").write_text(
            _EMBEDDING.format("__nv_relfatbin")
        )
        objects = ["linked.o", "relocatable_with_a_long_name.o"]
        for program, *arguments in [
            (find_tool("c++").path, "-c", *sorted(folder.glob("*.cpp"))),
            (find_tool("c++").path, "-shared", "-nostdlib", *objects, "-o", "shared.so"),
            (Path("ar"), "rcD", "inner.a", *objects),
            (Path("ar"), "rcD", "outer.a", "inner.a", "seed.fatbin"),
        ]:
            run_tool(program, arguments, cwd=folder).check_returncode()
        seeds = []
        for name in *objects, "shared.so":
            data = (folder / name).read_bytes()
            seeds.append((data, parts_of_elf(data, (".nv_fatbin", "__nv_rel", ".shstrtab"))))
        for name in "inner.a", "outer.a":
            data = (folder / name).read_bytes()
            ends = [found.end() for found in re.finditer(b"[0-9 ]`\n", data)]
            seeds.append((data, [range(end - _ARCHIVE_HEADER_BYTES, end + 8) for end in ends]))
        super().__init__(folder, seeds)


class Wheels(_Containers):
    """And thin archives: both are read from a path."""

    share = 3

    def __init__(self, folder: Path) -> None:
        content, seeds = fatbin_of(ROWS, folder), []
        for method, is_wide in (zipfile.ZIP_STORED, False), (zipfile.ZIP_DEFLATED, True):
            with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as wheel:
                wheel.writestr(zipfile.ZipInfo("größe/notes.txt"), "text")
                with wheel.open("größe/kernels.fatbin", "w", force_zip64=is_wide) as entry:
                    entry.write(content)
            data = packed.getvalue()
            starts = [found.start() for found in re.finditer(b"PK[\1\3\5]", data)]
            seeds.append((data, [range(at, min(at + 80, len(data))) for at in starts]))
        run_tool(Path("ar"), ["rcDT", "thin.a", "seed.fatbin"], cwd=folder).check_returncode()
        thin = (folder / "thin.a").read_bytes()
        super().__init__(folder, [*seeds, (thin, [range(len(thin))])])

    def read(self, data: bytes) -> None:
        for found in list(find_binaries([commands.written(self._path, data)])):
            if isinstance(found, Problem):
                raise RegwiseError(found.message)
            _read_images(Mapping(found).data)


def _read_images(data: memoryview) -> None:
    for image in sorted(find_images(data), key=lambda image: isinstance(image, Damage)):
        if isinstance(image, Damage):
            raise RegwiseError(image.message)
        if image.kind == "ptx":
            ptx_kernels(read_image(data, image))
        elif image.kind == "cubin":
            Cubin(read_image(data, image))
