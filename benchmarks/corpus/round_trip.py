"""Check that printed PTX assembles to the machine code of the PTX it was read from.

For each module this compares the cubins' code, constants, data and line table byte for byte. It
then assembles each kernel extracted alone, and compares its code and resources with those it has in
the whole module: `offsets` means that they differ only where constant-bank offsets stand.
`estimate` is the median ratio of peak PTX pressure, callees included, to allocated registers.
"""

import argparse
import statistics
import struct
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.corpus.sources import GENERATORS, load
from regwise.binary.cubin import Cubin
from regwise.binary.elf import Elf
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Recipe
from regwise.ptx.calls import CallGraph, extract
from regwise.ptx.parser import parse
from regwise.ptx.pressure import peak_pressure
from regwise.ptx.printer import print_module
from regwise.ptx.syntax import Module
from regwise.toolchain.ptxas import assemble, make_recipe

COMPARED_SECTIONS = (".text.", ".nv.constant", ".nv.global.init", ".debug_line", ".debug_info")
ROW = "{:<24} {:>6} {:>12} {:>10} {:>8} {:>8} {:>10} {:>9}  {}"
HEADINGS = "module,MB,instructions,outline s,parse s,print s,printed,estimate,extracted"


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.corpus.round_trip", description=__doc__
    )
    parser.add_argument("inputs", nargs="*", metavar="NAME | FILE.ptx", help="default: the corpus")
    print(ROW.format(*HEADINGS.split(",")))
    try:
        passed = [check(name) for name in parser.parse_args().inputs or GENERATORS]
    except (RegwiseError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0 if all(passed) else 1


def check(name: str) -> bool:
    entry = load(name) if name in GENERATORS else None
    text = (entry.ptx if entry else Path(name)).read_text(errors="replace")
    started = time.process_time()
    module = parse(text, name)
    outlined = time.process_time()
    instructions = sum(len(function.instructions) for function in module.functions)
    parsed = time.process_time()
    printed = print_module(module)
    finished = time.process_time()

    recipe = entry.recipe if entry else make_recipe(module.arch or "sm_90")
    original = assemble(text, recipe).cubin
    is_identical = contents(assemble(printed, recipe).cubin) == contents(original)
    whole = Cubin(original)
    extracted = Counter(compare_extracted(module, k.name, original, recipe) for k in module.kernels)
    ratios = [estimate(module, k.name) / whole.resources(k.name).registers for k in module.kernels]
    row = ROW.format(
        Path(name).stem,
        f"{len(text) / 1e6:.2f}",
        f"{instructions:,}",
        *(f"{s:.2f}" for s in (outlined - started, parsed - outlined, finished - parsed)),
        "identical" if is_identical else "DIFFERS",
        f"{statistics.median(ratios):.2f}" if ratios else "",
        ", ".join(f"{count} {verdict}" for verdict, count in extracted.most_common()),
    )
    print(row, flush=True)
    return is_identical and "DIFFER" not in extracted


def estimate(module: Module, name: str) -> int:
    reached = set(CallGraph(module).needed_by(name))
    return max(peak_pressure(f).registers for f in module.functions if f.name in reached)


def contents(cubin: bytes) -> dict[str, bytes]:
    elf = Elf(cubin)
    return {s.name: elf.content(s) for s in elf.sections if s.name.startswith(COMPARED_SECTIONS)}


def compare_extracted(module: Module, name: str, whole: bytes, recipe: Recipe) -> str:
    alone = assemble(print_module(extract(module, name)), recipe).cubin
    if Cubin(alone).code_digest(name) == Cubin(whole).code_digest(name):
        return "same"
    return "offsets" if without_offsets(alone, name) == without_offsets(whole, name) else "DIFFER"


def without_offsets(cubin: bytes, name: str) -> tuple[object, ...]:
    """A kernel's resources and code, less the word of each instruction that holds an offset.

    That word is also where an immediate stands: the offset of `vprintf`'s address is one.
    """
    code = contents(cubin)[f".text.{name}"]
    return Cubin(cubin).resources(name), list(struct.iter_unpack("<I4xQ", code))


if __name__ == "__main__":
    sys.exit(main())
