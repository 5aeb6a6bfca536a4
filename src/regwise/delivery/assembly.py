"""One ptxas step of the user's build, with plans applied to the kernels that they were made for.

The build's own PTX is left as it is, so what it embeds for other GPUs is the stock code.
"""

import sys
import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from regwise.binary.cubin import Cubin
from regwise.build.variants import Builder, ptxas_options
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Recipe
from regwise.model.plan import Choice, Plan, TunedKernel
from regwise.ptx.fingerprint import stable_name
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.ptx.syntax import Module
from regwise.rewrite.settings import has_settings, with_settings
from regwise.toolchain.demangle import short_name
from regwise.toolchain.ptxas import make_recipe, split_options
from regwise.toolchain.tools import run_tool

Say = Callable[[str], None]


def assemble_with_plans(
    arguments: Sequence[str], plans: Sequence[TunedKernel], targets: Collection[str], say: Say
) -> dict[str, Plan]:
    """Run ptxas with `arguments`, and return the plans applied, by kernel.

    If there are none, ptxas is still to be run. `targets` are all those of this nvcc command.
    """
    command = split_options(arguments)
    if command.input is None or command.output is None or command.arch is None:
        return {}
    try:
        module = parse(Path(command.input).read_text(errors="replace"), command.input)
        recipe = make_recipe(command.arch, command.options)
        # A plan for another of the build's targets has its own ptxas step.
        relevant = [plan for plan in plans if plan.arch == recipe.arch or plan.arch not in targets]
        chosen = _match(module, recipe, relevant, say)
        while chosen:
            log = _assemble(module, chosen, recipe, arguments, command.input)
            if not _drop_surprises(chosen, Cubin(Path(command.output).read_bytes()), say):
                sys.stderr.write(log)
                break
    except RegwiseError as error:
        say(f"warning: building without plans: {error}")
        return {}
    for name, choice in chosen.items():
        say(f"{short_name(name)}: {choice.registers} registers, timed at {choice.speedup:.2f}×")
    return {name: choice.settings for name, choice in chosen.items()}


def _match(
    module: Module, recipe: Recipe, plans: Sequence[TunedKernel], say: Say
) -> dict[str, Choice]:
    chosen = {}
    for kernel in module.kernels:
        named = [tuned for tuned in plans if tuned.name == stable_name(kernel.name)]
        if not named:
            continue
        builder = Builder(module, kernel.name, recipe)
        fitting = [c for t in named if not builder.key.difference(t) for c in t.choices]
        alone = [c for c in fitting if not (ptxas_options(c.settings) and builder.has_neighbours)]
        if alone:
            chosen[kernel.name] = alone[0]
        elif fitting:
            _warn(kernel.name, "its usage level would change the other kernels of this file", say)
        elif not any(has_settings(kernel, c.settings) for t in named for c in t.choices):
            nearest = max(named, key=lambda tuned: tuned.arch == recipe.arch)
            _warn(kernel.name, str(builder.key.difference(nearest)), say)
    return chosen


def _assemble(
    module: Module, chosen: dict[str, Choice], recipe: Recipe, arguments: Sequence[str], source: str
) -> str:
    options = [option for choice in chosen.values() for option in ptxas_options(choice.settings)]
    if options:
        command = split_options([*arguments, *options])
        output = f"--output-file={command.output}"
        arguments = [f"--gpu-name={command.arch}", *command.options, output, source]
    for name, choice in chosen.items():
        module = module.with_function(with_settings(module.function(name), choice.settings))
    with tempfile.TemporaryDirectory(prefix="regwise-") as scratch:
        tuned = Path(scratch) / Path(source).name
        tuned.write_bytes(print_module(module).encode("ascii", errors="replace"))
        result = run_tool(recipe.ptxas, [tuned if word == source else word for word in arguments])
    if result.returncode != 0:
        raise RegwiseError("ptxas refused them", detail=result.stderr.strip())
    return result.stdout + result.stderr


def _drop_surprises(chosen: dict[str, Choice], cubin: Cubin, say: Say) -> bool:
    """Take out the plans that did not give what was timed, and tell whether there were any."""
    count = len(chosen)
    for name, choice in list(chosen.items()):
        built = cubin.resources(name)
        if (built.registers, built.stack_bytes) != (choice.registers, choice.stack_bytes):
            del chosen[name]
            reason = (
                f"its plan gave {built.registers} registers and {built.stack_bytes} B of stack, "
                f"but was timed with {choice.registers} and {choice.stack_bytes}"
            )
            _warn(name, reason, say)
    return len(chosen) < count


def _warn(name: str, reason: str, say: Say) -> None:
    say(
        f"warning: {short_name(name)} is built without its plan: {reason}; run `regwise tune` again"
    )
