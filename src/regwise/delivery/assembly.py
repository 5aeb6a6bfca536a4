"""One ptxas step of the user's build, with plans applied to the kernels that they were made for.

The build's own PTX is left as it is, so what it embeds for other GPUs is the stock code.
"""

import math
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from regwise.binary.cubin import Cubin
from regwise.build.graft import graft
from regwise.build.variants import Builder, ptxas_options
from regwise.model.errors import PlanError, RegwiseError
from regwise.model.kernel import Recipe
from regwise.model.passes import is_assumption
from regwise.model.plan import Choice, Plan, TunedKernel
from regwise.ptx.fingerprint import stable_name
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.ptx.syntax import Module
from regwise.rewrite.settings import has_settings
from regwise.storage.scratch import scratch_folder
from regwise.storage.text import read_text
from regwise.toolchain.abridging import abridge
from regwise.toolchain.demangle import short_name
from regwise.toolchain.ptxas import assemble, make_recipe, read_cubin, split_options
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import Tool

_NAME_LENGTH = 160

Say = Callable[[str], None]


class _Planned(NamedTuple):
    choice: Choice
    builder: Builder
    rewritten: Module


class TunedModule(NamedTuple):
    ptx: str
    cubin: Cubin
    choices: dict[str, Choice]
    """By kernel."""


def module_with_plans(
    module: Module, recipe: Recipe, plans: Sequence[TunedKernel], say: Say
) -> TunedModule | None:
    """The same step for PTX that no build assembles. None if no plan holds."""
    chosen = _match(module, recipe, plans, say)
    while chosen:
        ptx = print_module(_grafted(module, chosen))
        options = split_options([*recipe.options, *_options_of(chosen)]).options
        cubin = Cubin(assemble(ptx, replace(recipe, options=options)).cubin)
        if not _drop_surprises(chosen, cubin, say):
            return TunedModule(ptx, cubin, {name: each.choice for name, each in chosen.items()})
    return None


def assemble_with_plans(
    arguments: Sequence[str],
    plans: Sequence[TunedKernel],
    targets: Collection[str],
    say: Say,
    ptxas: Tool | None = None,
) -> dict[str, Plan]:
    """Run ptxas with `arguments`, and return the plans applied, by kernel.

    If there are none, ptxas is still to be run. `targets` are all those of this nvcc command.
    """
    command = split_options(arguments)
    if command.input is None or command.output is None or command.arch is None:
        return {}
    try:
        module = parse(read_text(Path(command.input)), command.input)
        recipe = make_recipe(command.arch, command.options, ptxas)
        # A plan for another of the build's targets has its own ptxas step.
        relevant = [plan for plan in plans if plan.arch == recipe.arch or plan.arch not in targets]
        chosen = _match(module, recipe, relevant, say)
        while chosen:
            log = _assemble(module, chosen, recipe, arguments, command.input)
            if not _drop_surprises(chosen, Cubin(read_cubin(Path(command.output))), say):
                sys.stderr.write(log)
                break
    except RegwiseError as error:
        say(f"warning: building without plans: {error}")
        return {}
    for name, planned in chosen.items():
        say(f"{abridge(short_name(name), _NAME_LENGTH)}: {_describe(planned)}")
    return {name: planned.choice.settings for name, planned in chosen.items()}


def _match(
    module: Module, recipe: Recipe, plans: Sequence[TunedKernel], say: Say
) -> dict[str, _Planned]:
    chosen = {}
    for kernel in module.kernels:
        named = [tuned for tuned in plans if tuned.name == stable_name(kernel.name)]
        if not named:
            continue
        builder = Builder(module, kernel.name, recipe)
        fitting = [c for t in named if not builder.key.difference(t) for c in t.choices]
        alone = [c for c in fitting if not (ptxas_options(c.settings) and builder.has_neighbours)]
        if alone:
            try:
                rewritten = builder.rewritten(alone[0].settings).module
                chosen[kernel.name] = _Planned(alone[0], builder, rewritten)
            except PlanError as error:
                _warn(kernel.name, alone[0], f"its rewrite failed: {error.message}", say)
        elif fitting:
            reason = "its usage level would change the other kernels of this file"
            _warn(kernel.name, fitting[0], reason, say)
        elif not any(has_settings(kernel, c.settings) for t in named for c in t.choices):
            nearest = max(named, key=lambda tuned: tuned.arch == recipe.arch)
            _warn(kernel.name, nearest.best, str(builder.key.difference(nearest)), say)
    return chosen


def _assemble(
    module: Module,
    chosen: dict[str, _Planned],
    recipe: Recipe,
    arguments: Sequence[str],
    source: str,
) -> str:
    if options := _options_of(chosen):
        command = split_options([*arguments, *options])
        output = f"--output-file={command.output}"
        arguments = [f"--gpu-name={command.arch}", *command.options, output, source]
    with scratch_folder() as scratch:
        tuned = scratch / Path(source).name
        tuned.write_bytes(print_module(_grafted(module, chosen)).encode("ascii", errors="replace"))
        result = run_tool(recipe.ptxas, [tuned if word == source else word for word in arguments])
    if result.returncode != 0:
        raise RegwiseError("ptxas refused them", detail=result.stderr.strip())
    return result.stdout + result.stderr


def _grafted(module: Module, chosen: dict[str, _Planned]) -> Module:
    for name, planned in chosen.items():
        module = graft(module, planned.rewritten, name)
    return module


def _options_of(chosen: dict[str, _Planned]) -> list[str]:
    return [word for each in chosen.values() for word in ptxas_options(each.choice.settings)]


def _drop_surprises(chosen: dict[str, _Planned], cubin: Cubin, say: Say) -> bool:
    """Take out the plans that did not give what was chosen, and tell whether there were any."""
    count = len(chosen)
    for name, planned in list(chosen.items()):
        if reason := _surprise(planned, cubin):
            del chosen[name]
            _warn(name, planned.choice, reason, say)
    return len(chosen) < count


def _surprise(planned: _Planned, cubin: Cubin) -> str | None:
    choice, builder, _ = planned
    built = cubin.resources(builder.name)
    chosen = "timed" if choice.speedup else "chosen"
    if (built.registers, built.stack_bytes) != (choice.registers, choice.stack_bytes):
        return (
            f"its plan gave {built.registers} registers and {built.stack_bytes} B of stack, "
            f"but was {chosen} with {choice.registers} and {choice.stack_bytes}"
        )
    if not choice.settings.passes or cubin.code_digest(builder.name) == choice.code:
        return None
    # Other kernels move the offsets of constants, and with them the digest.
    alone = builder.build(choice.settings)
    sizes = {_code_bytes(each, builder.name) for each in (cubin, Cubin(alone.cubin))}
    if alone.code == choice.code and alone.resources == built and len(sizes) == 1:
        return None
    return f"its rewrite gave other machine code than was {chosen}"


def _code_bytes(cubin: Cubin, name: str) -> int:
    return sum(len(routine.code) for routine in cubin.routines(name))


def _describe(planned: _Planned) -> str:
    choice, builder, rewritten = planned
    parts = [f"{choice.registers} registers"]
    parts += ["rewritten"] if choice.settings.passes else []
    parts.append(f"timed at {choice.speedup:.2f}×" if choice.speedup else "not timed")
    before, after = (
        math.prod(kernel.directive("maxntid") or (math.inf,))
        for kernel in (builder.function, rewritten.function(builder.name))
    )
    limits = [f"a block may now have at most {after} threads"] if after < before else []
    if any(map(is_assumption, choice.settings.passes)):
        limits.append("it rests on assumptions that held in the recording, and are not proved")
    return "; ".join([", ".join(parts), *limits])


def _warn(name: str, choice: Choice, reason: str, say: Say) -> None:
    again = f"run `regwise {'tune' if choice.speedup else 'fit'}` again"
    say(f"warning: {short_name(name)} is built without its plan: {reason}; {again}")
