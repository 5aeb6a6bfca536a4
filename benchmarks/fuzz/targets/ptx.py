"""PTX text: modules, excerpts, and the copy in a cubin, which no ptxas vouches for."""

import re
from collections.abc import Iterator
from pathlib import Path
from random import Random

from benchmarks.fuzz import commands
from benchmarks.fuzz.mutations import TextMutator
from benchmarks.fuzz.seeds import ROWS, TESTS, assembled
from regwise.analysis.explain import report_for
from regwise.binary.cubin import Cubin
from regwise.inputs.request import Request
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.ptx.calls import CallGraph, extract
from regwise.ptx.fingerprint import fingerprint
from regwise.ptx.parser import parse
from regwise.ptx.pressure import peak_pressure
from regwise.ptx.printer import print_module
from regwise.ptx.registers import virtual_registers
from regwise.render.terminal.explain.report import print_report
from regwise.toolchain.nvcc import compile_to_ptx

_HEADER = ".version 8.4\n.target sm_90a\n.address_size 64\n"
_DEFINITION = re.compile(r"^([^\n{]*\.(?:entry|func)\b[^{;]*(?:;\n)?\{\n)(.*?)^\}", re.M | re.S)
_STATEMENTS = 6


class Ptx:
    share = 18

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._path = folder / "mutant.ptx"
        texts = [path.read_text() for path in sorted(TESTS.rglob("*.ptx"))]
        texts.append(
            compile_to_ptx(TESTS / "ptx/kernels/constructs.cu", ["-lineinfo"], "sm_90").ptx
        )
        # Equally often from each file, or the longest would be nearly all.
        self._mutators = [TextMutator(pieces) for t in texts if (pieces := list(_pieces(t)))]
        self.sequels = [(2, _survives_printing), (60, self._explain_text), (3000, self._explain)]

    def mutant(self, chance: Random) -> str:
        return chance.choice(self._mutators).mutant(chance)

    def read(self, text: str) -> None:
        module = parse(text)
        CallGraph(module).needed_by(*(function.name for function in module.functions))
        for function in module.functions:
            virtual_registers(function)
            peak_pressure(function)

    def _explain(self, text: str) -> None:
        commands.explain(commands.written(self._path, text.encode()))

    def _explain_text(self, text: str) -> None:
        """Without its header it is an excerpt, for which no tool is run."""
        self._explain(text.removeprefix(_HEADER))


class EmbeddedPtx:
    """Sound machine code beside nonsense that parses: all of `explain` meets it."""

    share = 1

    def __init__(self, _: Path) -> None:
        sources = ROWS, TESTS / "analysis/values/traps.ptx", TESTS / "checker/promoted.ptx"
        cubins = [Cubin(assembled(source, "-lineinfo")) for source in sources]
        self._seeds = [(cubin, TextMutator(cubin.embedded_ptx)) for cubin in cubins]
        self.sequels = [(3, self._explain)]

    def mutant(self, chance: Random) -> Kernel:
        cubin, mutator = chance.choice(self._seeds)
        name, ptx = chance.choice(cubin.kernels), mutator.mutant(chance)
        return Kernel(name=name, demangled=name, arch=cubin.arch, cubin=cubin.data, ptx=ptx)

    def read(self, kernel: Kernel) -> None:
        parse(kernel.ptx).function(kernel.name).statements  # noqa: B018 (parsed on first use)

    def _explain(self, kernel: Kernel) -> None:
        request = Request(
            path=Path("mutant"), content=b"", pattern=None, arch=None, flags=(), kernels=(kernel,)
        )
        print_report(report_for(request, None, 0, overview=False), in_full=True)


def _survives_printing(text: str) -> None:
    module = parse(text)
    printed = print_module(module)
    for kernel in module.kernels:
        fingerprint(extract(module, kernel.name), kernel.name)
    if module.version:
        try:
            again = print_module(parse(printed))
        except RegwiseError as error:
            raise AssertionError(f"what was printed is refused: {error}") from None
        assert again == printed, "what was printed is read as something else"


def _pieces(text: str) -> Iterator[str]:
    """Each function with a few statements at a time, and the lines that stand between functions."""
    text = re.sub(r"//.*", "", text)
    for heading, body in _DEFINITION.findall(text):
        statements = re.findall(r"[^;]*;\n?", body)
        declared = "".join(each for each in statements if ".reg" in each and "{" not in each)
        others = [each for each in statements if each not in declared]
        for start in range(0, len(others), _STATEMENTS):
            some = "".join(others[start : start + _STATEMENTS])
            unclosed = some.count("{") - some.count("}")
            some = "{" * -unclosed + some + "}" * unclosed
            yield f"{_HEADER}{heading}{declared}{some}}}\n"
            if start % (4 * _STATEMENTS) == 0:
                yield some
    outside = re.findall(r"^\.(?!ver|tar|add).*[;}\"]$", text, re.M)
    for start in range(0, len(outside), 3):
        yield _HEADER + "\n".join([*outside[start : start + 3], ".entry k() { ret; }\n"])
