"""A diagnosis for the terminal: what was found, then each problem with its remedy."""

from rich.text import Text

from regwise.model.diagnosis import Diagnosis, Problem
from regwise.render.console import stdout

_FOR_OPENCL = ("OpenCL", "clang")
_STYLES = {"ok": "green", "problem": "yellow", "missing": "red"}


def print_diagnosis(diagnosis: Diagnosis) -> None:
    for check in diagnosis.checks:
        status = (f"{check.status:<9}", _STYLES[check.status])
        facts = f"{check.version or '':<9} {check.found or ''}"
        line = Text.assemble(f"{check.name:<10}", status, facts)
        line.rstrip()
        stdout.print(line)
    problems = [problem for check in diagnosis.checks for problem in check.problems]
    for problem in problems:
        _print_problem(problem)
    if not problems:
        stdout.print("\nregwise has all it needs")
    elif all(check.name in _FOR_OPENCL for check in diagnosis.checks if check.problems):
        stdout.print("\nfor CUDA, regwise has all it needs")


def _print_problem(problem: Problem) -> None:
    stdout.print(Text(f"\n{problem.message}", "bold"))
    for line in (problem.detail or "").splitlines():
        stdout.print(f"  | {line}")
    stdout.print(f"  prevents: {problem.prevents}")
    stdout.print(Text.assemble(("  help: ", "bold cyan"), problem.help))
