"""What `fit` and `split` are asked for, checked before anything is built."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from regwise.analysis.study import Study
from regwise.fitting.goal import Goal
from regwise.hardware.architectures import MAX_THREAD_REGISTERS
from regwise.hardware.terms import in_terms
from regwise.model.errors import RegwiseError
from regwise.toolchain.abridging import abridge


def check_budget(blocks: int | None, registers: int | None) -> None:
    if (blocks is None) == (registers is None):
        raise RegwiseError(
            "fit needs one budget: resident blocks, or registers",
            help="give --blocks N or --registers R; `regwise explain` shows the next step up",
        )
    if blocks is not None and blocks < 1:
        raise RegwiseError(f"{blocks} blocks is no budget", help="give 1 or more")
    if registers is not None and not 1 <= registers <= MAX_THREAD_REGISTERS:
        raise RegwiseError(
            f"a thread cannot have {registers} registers", help=f"give 1 to {MAX_THREAD_REGISTERS}"
        )


def check_outputs(source: Path, outputs: Sequence[Path]) -> None:
    """All that could waste the search, or lose a file, is refused before it."""
    taken = {source.resolve(): "the input"}
    for path in outputs:
        target = path.resolve()
        if target in taken:
            raise RegwiseError(
                f"{path} would overwrite {taken[target]}", help="choose another name"
            )
        taken[target] = "another output"
        is_special = target.exists() and not target.is_file()
        if is_special or not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
            raise RegwiseError(
                f"{path} cannot be written", help="name a file in a folder that you may write to"
            )


def goal_for(
    study: Study,
    block: int | None,
    blocks: int | None,
    registers: int | None,
    dynamic_shared_bytes: int,
) -> Goal:
    return Goal(
        arch=study.outline.arch,
        threads=block or _threads_by_bounds(study),
        blocks=blocks,
        registers=registers,
        dynamic_shared_bytes=dynamic_shared_bytes or study.kernel.dynamic_shared_bytes,
    )


def _threads_by_bounds(study: Study) -> int:
    if bound := study.resources.required_threads or study.resources.max_threads:
        return bound
    say = functools.partial(in_terms, study.kernel.language)
    raise RegwiseError(
        abridge(study.outline.short_name)
        + say(" has no launch bounds, so the size of its blocks is not known"),
        help=say("give the most threads that you launch it with, as --block 256"),
    )
