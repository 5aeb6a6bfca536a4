"""`copied-parameter`: a parameter has no address, so one that needs an address is copied."""

import re
from collections.abc import Iterator
from functools import partial

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.source import Declaration, Edit
from regwise.analysis.findings.stack import StackObject, size_of
from regwise.analysis.findings.trials import Trial
from regwise.analysis.findings.wording import quoted, traffic
from regwise.model.finding import Remedy
from regwise.toolchain.demangle import short_name

_ONLY_WHAT_CHANGES = "copy only the members that change into variables, and leave the rest alone"


def find(context: Context) -> Iterator[Pending]:
    for held in context.stack_objects:
        if held.reason == "parameter":
            assert held.parameter is not None
            heading = context.sites.heading(held.function)
            declared = heading.parameters() if heading else []
            # A pack, a `this` or a parameter that was optimised away would shift the count.
            is_alike = len(declared) == len(held.function.params)
            declaration = declared[held.parameter] if is_alike else None
            can_edit = context.kernel.language != "opencl"
            edits = _edits(held, declaration) if declaration and can_edit else []
            trial = context.workshop.with_source(edits)
            yield partial(_conclude, context, held, declaration, trial)


def _edits(held: StackObject, declaration: Declaration) -> list[Edit]:
    const = "" if declaration.head.word("const") else "const "
    if held.function.is_kernel:
        return [Edit.before(declaration.head, f"{const}__grid_constant__ ")]
    return [Edit.before(declaration.head, const), Edit.before(declaration.name, "&")]


def _conclude(
    context: Context, held: StackObject, declaration: Declaration | None, trial: Trial
) -> Draft:
    assert held.parameter is not None
    function = held.function
    name = declaration.name.code if declaration else None
    callees = list(dict.fromkeys(short_name(e.callee) for e in held.escapes if e.callee))
    changes = [use for use in held.uses if use.is_store and use.is_users] if held.is_changed else []
    word = rf"(?<![\w.]){re.escape(name)}\b" if name else ""
    if held.escapes:
        why = (
            f"it is passed by reference to {quoted(callees)}" if callees else "its address is taken"
        )
        site = context.sites.of(held.escapes[0].instruction, "this needs its address", word)
    elif changes:
        why = "it is both changed and indexed"
        site = context.sites.of(changes[-1].instruction, "this changes it", word)
    else:
        why = "it is indexed at run time" if held.indexed else "its address is taken"
        use = (held.indexed or held.uses)[-1]
        site = context.sites.of(use.instruction, "this needs its address", word)
    subject = f"parameter `{name}`" if name else f"parameter {held.parameter + 1}"
    owner = "" if function.is_kernel else f" of `{short_name(function.name)}`"
    size = size_of(function.params[held.parameter])
    return Draft(
        "warning",
        f"{subject}{owner} ({size:,} B) is copied to local memory by every thread: {why}",
        site,
        _remedies(context, held, callees, trial),
        [*filter(None, [name]), *callees],
        traffic(held.steps),
        held.loop_depth,
    )


def _remedies(
    context: Context, held: StackObject, callees: list[str], trial: Trial
) -> list[Remedy]:
    is_kernel = held.function.is_kernel
    if context.kernel.language == "opencl":
        how = "in a buffer, as a `constant` pointer" if is_kernel else "as a `const` pointer"
        return [Remedy(_ONLY_WHAT_CHANGES if held.is_changed else f"pass it {how}")]
    words = "declare it `const __grid_constant__`" if is_kernel else "take it by `const` reference"
    if trial.built and context.shrinks_stack(trial.built):
        return [trial.remedy(words)]
    if held.is_changed or trial.built:
        return [Remedy(_ONLY_WHAT_CHANGES)]
    if not trial.was_tried:
        return [trial.remedy(f"if nothing changes it, {words}")]
    users = quoted(callees) or "whatever uses it"
    first = f"make {users} take it as `const`, then {words}; the second alone does not compile"
    return [Remedy(first), Remedy(_ONLY_WHAT_CHANGES)]
