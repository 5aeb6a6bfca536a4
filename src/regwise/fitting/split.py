"""`regwise.split`: from a kernel to two, and the host code that launches them."""

import os
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from msgspec.structs import asdict, replace

from regwise.analysis.study import Study
from regwise.analysis.subject import Readers, Subject
from regwise.build.split import Pair
from regwise.build.variants import Builder, Variant
from regwise.fitting.goal import Goal
from regwise.fitting.kernel import counts_in
from regwise.fitting.request import check_budget, check_outputs, goal_for
from regwise.fitting.rows import Namer
from regwise.fitting.subjects import load
from regwise.interpreter.slots import size_of
from regwise.model.errors import PlanError, RegwiseError
from regwise.model.plan import Plan
from regwise.model.split import Half, Split
from regwise.search.split import Blocks, best_pair, helps
from regwise.storage.atomic import write_together
from regwise.storage.text import printable
from regwise.toolchain.abridging import abridge_each
from regwise.toolchain.ptxas import assemble

_ACTIONS = ("passed", "reloaded", "recomputed")
_COMPILERS_OWN = ("$", "__cudart_", "__const_$", "__unnamed_")


def split(
    path: str | os.PathLike[str],
    *,
    line: int | None = None,
    block: int | None = None,
    blocks: int | None = None,
    registers: int | None = None,
    output: str | os.PathLike[str] | None = None,
    kernel: str | None = None,
    arch: str | None = None,
    dynamic_shared_bytes: int = 0,
    flags: Sequence[str] = (),
    compile_commands: str | os.PathLike[str] | bool = True,
) -> Split:
    """Cut one kernel of a CUDA or PTX file in two, at `line` or else at its cheapest legal cut.

    With `blocks` or `registers` both halves are held to that budget; with neither, each gets the
    lowest cap that costs it next to nothing. Both kernels go to `output`, and the C++ that launches
    them beside it, as `.cuh`. If no cut is legal, `met` is false and `reasons` says why.
    """
    if blocks is not None or registers is not None:
        check_budget(blocks, registers)
    if line is not None and line < 1:
        raise RegwiseError(f"there is no line {line}", help="give a line from 1, or none")
    outputs = [] if output is None else [Path(output), Path(output).with_suffix(".cuh")]
    check_outputs(Path(path), outputs)
    _protect_header(outputs)
    study = _splittable(
        load(path, kernel, arch, flags, block, dynamic_shared_bytes, compile_commands)
    )
    assert study.module
    assert study.kernel.recipe
    builder, before = Builder(study.module, study.kernel.name, study.kernel.recipe), study.outline
    goal = goal_for(study, block, blocks, registers, dynamic_shared_bytes)
    result = Split(
        file=printable(path),
        name=before.name,
        demangled=before.demangled,
        arch=before.arch,
        block=goal.threads,
        met=False,
        before=counts_in(before),
        ptxas=(f"-arch={builder.recipe.arch}", *builder.key.options),
    )
    if obstacle := goal.obstacle(study.resources):
        return replace(result, reasons=(obstacle,))
    cap = goal.step(study.resources)[0] if blocks or registers else None
    launched = Blocks(goal.arch, goal.threads, goal.dynamic_shared_bytes)
    try:
        pair = best_pair(builder, launched, cap, line)
    except PlanError as error:
        return replace(result, reasons=("; ".join(filter(None, (error.message, error.help))),))
    if outputs:
        ptx, host = pair.ptx.encode("ascii", errors="replace"), _host_code(study, builder, pair)
        write_together({outputs[0]: ptx, outputs[1]: host.encode()})
        result = replace(result, output=printable(outputs[0]), host=printable(outputs[1]))
    notes = [*_notes_on_variables(builder)]
    if cap:
        whole = builder.build(Plan(max_registers=cap)).resources.stack_bytes
        notes.append(f"in one piece, at {cap} registers it has {whole:,} B of stack")
    elif not helps(pair, study.resources, launched):
        notes.append("this cut gains no block and removes no spill")
    return _described(replace(result, notes=tuple(notes)), study, goal, pair)


def _described(result: Split, study: Study, goal: Goal, pair: Pair) -> Split:
    assert study.module
    reasons = [
        f"in the {word} half, {reason}"
        for word, half in zip(("first", "second"), pair.halves, strict=True)
        for reason in goal.reasons(half.resources)
    ]
    moves = sorted(pair.moves, key=lambda move: _ACTIONS.index(move.action))
    cut_file = study.module.paths.get(pair.cut.source[0]) if pair.cut.source else None
    return replace(
        result,
        met=not reasons,
        reasons=tuple(reasons),
        halves=tuple(_half(study, goal, pair, half) for half in pair.halves),
        cut_file=cut_file and printable(cut_file),
        cut_line=pair.line,
        scratch_bytes=pair.scratch_bytes,
        crossing=Namer(study).rows(moves),
    )


def _half(study: Study, goal: Goal, pair: Pair, half: Variant) -> Half:
    assert study.kernel.recipe
    log = assemble(pair.ptx, study.kernel.recipe).log
    kernel = replace(study.kernel, name=half.name, cubin=half.cubin, ptx=pair.ptx, ptxas_log=log)
    counts = counts_in(Subject(kernel, Readers(), goal.threads, goal.dynamic_shared_bytes).outline)
    return Half(**asdict(counts), name=half.name, max_registers=half.plan.max_registers)


def _host_code(study: Study, builder: Builder, pair: Pair) -> str:
    template = Template(files(__package__).joinpath("split_host.cuh.in").read_text())
    return template.substitute(
        class_name=re.sub(r"\W+", "_", f"{study.outline.short_name} split", flags=re.ASCII),
        parameter_sizes=", ".join(str(size_of(each)) for each in builder.function.params),
        scratch_bytes=pair.scratch_bytes,
        first=pair.name,
        second=pair.second.name,
    )


def _notes_on_variables(builder: Builder) -> Iterator[str]:
    names = [
        f"`{variable.name}`"
        for variable in builder.module.variables
        if variable.space in ("global", "const") and not variable.name.startswith(_COMPILERS_OWN)
    ]
    if names:
        yield (
            f"the pair has its own copy of {', '.join(names)}; what the program writes there or "
            "reads back must go through the header's variable()"
        )


def _splittable(studies: Sequence[Study]) -> Study:
    if len(studies) > 1:
        names = ", ".join(abridge_each(study.outline.short_name for study in studies[:8]).values())
        raise RegwiseError(
            f"--split cuts one kernel, and there are {len(studies)}",
            help=f"choose with -k: {names}{', ...' * (len(studies) > 8)}",
        )
    if studies[0].kernel.language == "opencl":
        raise RegwiseError(
            "an OpenCL kernel cannot be split: what launches the halves is written for CUDA",
            help="leave out --split, and give --blocks or --registers",
        )
    return studies[0]


def _protect_header(outputs: Sequence[Path]) -> None:
    """The header's name is derived, so the user never agreed to lose a file that has it."""
    for header in outputs[1:]:
        if header.exists() and b"regwise fit --split" not in header.read_bytes()[:200]:
            raise RegwiseError(
                f"the host code would overwrite {header}", help="choose another name with -o"
            )
