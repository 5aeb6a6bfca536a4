"""The verdicts of `tune`, for the terminal."""

import shlex
from collections.abc import Iterator, Sequence

from rich.text import Text

from regwise.model.passes import is_assumption
from regwise.model.plan import Plan
from regwise.model.verdict import Route, Tuning, Verdict
from regwise.render.console import stdout
from regwise.render.words.launcher import plan_variable, rebuild_with
from regwise.render.words.tuning import describe_verdict
from regwise.render.words.units import duration
from regwise.toolchain.abridging import abridge, abridge_each


def print_tuning(tuning: Tuning) -> None:
    stdout.print(f"\n{tuning.gpu} ({tuning.arch})")
    names = abridge_each(verdict.demangled for verdict in tuning.kernels)
    for verdict in tuning.kernels:
        print_verdict(verdict, names[verdict.demangled])
    stdout.print()
    if tuning.plan_file:
        times = f"{duration(tuning.gpu_seconds)} → {duration(tuning.gpu_seconds_after)}"
        gain = tuning.gpu_seconds / tuning.gpu_seconds_after if tuning.gpu_seconds else 1
        stdout.print(Text(f"program's GPU time  {times} predicted, {gain:.2f}×", "bold"))
    else:
        stdout.print("no kernel gained, so no plan was written")
    for note in tuning.notes:
        stdout.print(f"note: {note}")
    plans = [verdict.plan or Plan() for verdict in tuning.kernels]
    is_assuming = any(is_assumption(each) for plan in plans for each in plan.passes)
    if any(verdict.assumptions for verdict in tuning.kernels) and not is_assuming:
        stdout.print("note: each `if` held in this run only; change the source, or use --assume")
    if tuning.plan_file:
        stdout.print(f"wrote {tuning.plan_file}")
        for step in _next_steps(tuning.plan_file, tuning.kernels):
            stdout.print(f"next: {step}")


def _next_steps(plan_file: str, verdicts: Sequence[Verdict]) -> Iterator[str]:
    is_default = plan_file == "regwise.toml"
    by_route: dict[Route, list[Verdict]] = {}
    for verdict in verdicts:
        if verdict.plan:
            by_route.setdefault(verdict.route or "nvcc", []).append(verdict)
    for route, own in by_route.items():
        names = ", ".join(abridge_each(verdict.demangled for verdict in own).values())
        which = f"for {names}, " if len(by_route) > 1 else ""
        option = "" if is_default else f" --plan {shlex.quote(plan_file)}"
        if route == "triton":
            yield f"{which}{plan_variable(plan_file)}regwise-launch python YOUR_SCRIPT"
        elif route == "ptx":
            yield f"{which}regwise apply{option} --write, for the tuned PTX that the program loads"
        elif route == "cubin":
            yield (
                f"{which}call regwise.tune(kernel, ...) in the program, if CuPy, Numba or "
                "cuda.core compiles it; the plan file reaches only what regwise-launch builds"
            )
        elif any(verdict.plan and verdict.plan.passes for verdict in own):
            yield f"{which}{rebuild_with(plan_file)}"
        else:
            yield f"{which}regwise apply{option} -- YOUR_NVCC_FLAGS, or build with regwise-launch"


def print_verdict(verdict: Verdict, name: str | None = None) -> None:
    headline = Text(verdict.result, "dim")
    if verdict.speedup:
        headline = Text(f"{verdict.speedup.value:.2f}× faster", "bold green")
    share = f"   {verdict.share:.0%} of the GPU time   "
    stdout.print(Text.assemble("\n", (name or abridge(verdict.demangled), "bold"), share, headline))
    for label, words in describe_verdict(verdict):
        stdout.print(f"  {label:<10}{words}")
