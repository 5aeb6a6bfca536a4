"""`nvdisasm -plr` draws a column for each register beside the code. It is the oracle here."""

import functools
import re
from pathlib import Path

import pytest

from regwise.binary.cubin import Cubin
from regwise.sass.disassembly import disassemble
from regwise.sass.program import Program
from regwise.sass.registers import span
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import assemble, make_recipe
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_tool

KERNELS = Path(__file__).parents[1] / "kernels"
FILES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}


@functools.cache
def build(name, arch, *options):
    # Only one file has code for particular architectures.
    ptx = compile_to_ptx(KERNELS / name, (), arch if name == "instructions.cu" else "sm_75").ptx
    return Cubin(assemble(ptx, make_recipe(arch, options)).cubin)


@pytest.fixture(scope="session")
def programs():
    @functools.cache
    def read(name, arch, *options):
        cubin = build(name, arch, *options)
        routines = {kernel: cubin.routines(kernel) for kernel in cubin.kernels}
        functions = disassemble(cubin.data, [r for rs in routines.values() for r in rs])
        return {
            kernel: Program(kernel, [f for f in functions if f.section in {r.name for r in own}])
            for kernel, own in routines.items()
        }

    return read


@pytest.fixture(scope="session")
def cubins():
    return build


@pytest.fixture(scope="session")
def oracle(tmp_path_factory):
    @functools.cache
    def read(name, arch):
        """A function of a section, an offset and some marks: the registers so marked there."""
        path = tmp_path_factory.mktemp("oracle") / "in.cubin"
        path.write_bytes(build(name, arch).data)
        listing = run_tool(find_tool("nvdisasm").path, ["-c", "-plr", "-lrm", "narrow", path])
        rows = {}
        for part in listing.stdout.split("//--------------------- .text.")[1:]:
            rows[part.split()[0]] = dict(read_section(part))
        return lambda section, offset, marks: sum(
            bit for bit, mark in rows[section][offset].items() if mark in marks
        )

    return read


def read_section(text):
    lines = [line.partition("// |") for line in text.splitlines() if "// |" in line]
    header_rows = next(i for i, (*_, drawing) in enumerate(lines) if "#" in drawing) + 1
    titles, *digits = [drawing for *_, drawing in lines[:header_rows]]
    columns = {}
    for column, last in enumerate(digits[-1]):
        if last.isdecimal():
            title = titles.split("|")[titles[:column].count("|")].strip()
            columns[column] = span(FILES[title], int("".join(row[column] for row in digits)))
    for code, _, drawing in lines[header_rows:]:
        if offset := re.match(r"\s*/\*([0-9a-f]+)\*/", code):
            yield int(offset[1], 16), {bit: drawing[column] for column, bit in columns.items()}
