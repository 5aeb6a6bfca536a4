"""Every variable of a kernel, and where it is kept."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from rich.text import Text

from regwise.hardware.terms import in_terms
from regwise.model.kernel import Language
from regwise.model.report import KernelReport, Variable
from regwise.render.console import stdout
from regwise.render.terminal.page import print_indented
from regwise.render.terminal.tables import columns
from regwise.render.words.units import span

_REGISTERS_LISTED = 4
_HOMES = {
    "uniform": "uniform register",
    "local": "local memory",
    "shared": "shared memory",
    "constant": "constant memory",
}


def print_variables(kernel: KernelReport) -> None:
    if not kernel.variables:
        stdout.print(in_terms(kernel.language, "\nvariables: unknown; give the CUDA source"))
        return
    for (function, file), variables in groupby(kernel.variables, lambda v: (v.function, v.file)):
        where = f", {Path(file).name}" if file else ""
        title = f"variables of {function}" if function else "variables outside functions"
        stdout.print(Text(f"\n{title}{where}", "cyan"))
        headings = ["line", "bytes", "name", "where", "lines", "PTX", "machine"]
        rows = (_variable_row(variable, kernel.language) for variable in variables)
        print_indented(columns(headings, rows, right_aligned=2), 2)


def _variable_row(variable: Variable, language: Language) -> list[str]:
    homes = [in_terms(language, _HOMES.get(home, home)) for home in variable.places or ()]
    where = "unknown" if variable.places is None else ", ".join(homes) or "optimised away"
    lines = span(variable.lines)
    if variable.spilled_lines:
        lines += f", spilled {span(variable.spilled_lines)}"
    return [
        str(variable.line or ""),
        str(variable.size_bytes or ""),
        variable.name,
        where if variable.certain or variable.places is None else f"{where} ?",
        lines.removeprefix(", "),
        _some(variable.ptx),
        _some(variable.machine),
    ]


def _some(registers: Sequence[str]) -> str:
    more = len(registers) - _REGISTERS_LISTED
    return " ".join([*registers[:_REGISTERS_LISTED], *([f"+{more}"] if more > 0 else [])])
