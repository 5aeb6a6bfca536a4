"""`library-frame`: stack that CUDA's own routines ask for, which is often taken for a spill."""

from collections.abc import Iterator

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft
from regwise.analysis.findings.sites import Site
from regwise.analysis.findings.stack import LIBRARY_PREFIXES, StackObject
from regwise.analysis.findings.wording import quoted
from regwise.model.finding import Remedy
from regwise.ptx.calls import call_target
from regwise.ptx.syntax import Instruction, Symbol

_REDUCING_AN_ANGLE = r"\b(?:sincos|sin|cos|tan|[jy][01n])f?(?=\s*\()"
_NOTHING = Remedy("nothing needs doing")
_WITHOUT_A_SLOW_PATH = Remedy(
    "if the angle is computed as a multiple of π, `sinpi`, `cospi` and `sincospi` take the "
    "multiple, and have no slow path"
)


def find(context: Context) -> Iterator[Draft]:
    if routines := [held for held in context.stack_objects if held.reason == "library"]:
        yield _of_routines(context, routines)
    elif not context.functions:
        yield from _from_machine_code(context)
    if buffers := [held for held in context.stack_objects if held.reason == "printf"]:
        yield Draft(
            "note",
            f"{sum(held.size_bytes for held in buffers):,} B of stack carry the arguments of "
            "`printf`, and are no spill",
            context.sites.of(buffers[0].escapes[0].instruction, None, r"\bprintf\b"),
            [Remedy("nothing needs doing: they are written only when it prints")],
            ["printf"],
        )


def _of_routines(context: Context, objects: list[StackObject]) -> Draft:
    """Routines that are called one after another share their space."""
    total = sum(held.size_bytes for held in objects)
    size = min(total, context.resources.stack_bytes or total)
    uses = [use for held in objects for use in _uses(context, held)]
    statements = (s for use in uses for s in context.sites.statements(use))
    calls = [call for statement in statements for call in statement.find_all(_REDUCING_AN_ANGLE)]
    names = list(dict.fromkeys(call.code for call in calls))
    site = Site.of(calls[0]) if calls else context.sites.of(uses[0]) if uses else Site()
    # The only routines that are inlined with an array of their own are these.
    owners = (held.function.name for held in objects)
    reduces = any("trig" in name or not name.startswith(LIBRARY_PREFIXES) for name in owners)
    return _draft(size, names, site, reduces_angles=reduces or bool(names))


def _uses(context: Context, held: StackObject) -> list[Instruction]:
    """Instructions that carry the user's line: its own if it was inlined, or else the calls."""
    if not held.function.name.startswith(LIBRARY_PREFIXES):
        return [use.instruction for use in held.indexed or held.uses]
    routine = Symbol(held.function.name)
    return [call for call in context.instructions("call") if call_target(call) == routine]


def _from_machine_code(context: Context) -> Iterator[Draft]:
    steps = [access.step for access in context.accesses("other")]
    names = {step.body.function.name for step in steps}
    size = context.unspilled_stack_bytes
    if steps and size > 0 and all(name.startswith(LIBRARY_PREFIXES) for name in names):
        reduces = any("trig" in name for name in names)
        yield _draft(size, [], context.sites.of_step(steps[0]), reduces_angles=reduces)


def _draft(size: int, names: list[str], site: Site, *, reduces_angles: bool) -> Draft:
    if not reduces_angles:
        message = f"{size:,} B of stack belong to a CUDA library routine, and are no spill"
        return Draft("note", message, site, [_NOTHING])
    return Draft(
        "note",
        f"{size:,} B of stack are for the slow path of {quoted(names) or '`sin`, `cos` or `tan`'}: "
        "harmless, and no spill",
        site,
        [_NOTHING, _WITHOUT_A_SLOW_PATH],
        names,
        ["it runs only for angles beyond about 2e9 in double precision, or 1e5 in single"],
    )
