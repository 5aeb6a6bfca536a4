"""Plans, and the verdicts on them, in words."""

from collections.abc import Iterator, Sequence

from regwise.hardware.terms import in_terms
from regwise.model.kernel import Language
from regwise.model.passes import Move, is_assumption, name_of
from regwise.model.plan import Plan
from regwise.model.verdict import Build, Speedup, Verdict
from regwise.render.words.units import counted, duration


def describe_plan(plan: Plan, language: Language = "cuda") -> str:
    bounds = ", ".join(str(number) for number in (plan.max_threads, plan.min_blocks) if number)
    settings = (
        plan.max_registers and f"at most {plan.max_registers} registers",
        bounds and f"{'PTX' if language == 'opencl' else 'launch'} bounds ({bounds})",
        plan.shared_spilling and "spills to shared memory",
        plan.usage_level is not None and f"register usage level {plan.usage_level}",
        plan.carve_out is not None and f"{plan.carve_out}% of L1 as shared memory",
        " + ".join(map(name_of, plan.passes)),
    )
    return in_terms(language, ", ".join(str(setting) for setting in settings if setting))


def describe_verdict(verdict: Verdict) -> list[tuple[str, str]]:
    rows, language = [], verdict.language
    if verdict.before and verdict.after and verdict.plan and verdict.speedup:
        rows += [
            ("before", _build(verdict.before, language)),
            ("after", _build(verdict.after, language)),
            ("speed-up", _speedup(verdict.speedup)),
            (
                "plan",
                f"{describe_plan(verdict.plan, language)}; best of {len(verdict.trials)} variants",
            ),
            *([("rewrites", _moves(verdict.moves))] if verdict.moves else []),
            ("verified", str(verdict.verification)),
        ]
        if verdict.plan.passes and verdict.rivals and verdict.rivals.stock:
            rows.append(("settings", f"alone gave at best {verdict.rivals.stock:.2f}×"))
        if verdict.after.largest_block < verdict.before.largest_block:
            limits = f"{verdict.after.largest_block} threads, not {verdict.before.largest_block}"
            rows.append(("narrows", in_terms(language, f"a block may now have {limits}")))
    elif verdict.before:
        rows += [("stays", _build(verdict.before, language))]
        rows += [("tried", f"{len(verdict.trials)} variants; {verdict.reason}")]
    else:
        rows.append(("reason", str(verdict.reason)))
    return [*rows, *_promises(verdict), *(("note", note) for note in verdict.notes)]


def _moves(moves: Sequence[Move]) -> str:
    parts = []
    for action in dict.fromkeys(move.action for move in moves):
        own = [move for move in moves if move.action == action]
        size = sum(move.size_bytes for move in own)
        if len(own) == 1 and own[0].text:
            parts.append(f"{action} {own[0].text}")
        else:
            parts.append(f"{len(own):,} {action}" + (f" ({size:,} B)" if size else ""))
    return "; ".join(parts)


def _promises(verdict: Verdict) -> Iterator[tuple[str, str]]:
    applied = verdict.plan.passes if verdict.plan else ()
    for promise in verdict.assumptions:
        is_applied = all(p in applied for p in promise.plan.passes if is_assumption(p))
        worth = f"{promise.gain:.2f}×"
        if promise.gain != promise.speedup:
            worth += f" more, {promise.speedup:.2f}× in all"
        yield "assumes" if is_applied else "if", f"{promise.title}: {worth}"
        yield "", f"{promise.fact}; {promise.change}"
        if not is_applied:
            yield "", f"timed with {describe_plan(promise.plan, verdict.language)}"


def _build(build: Build, language: Language) -> str:
    parts = (
        build.microseconds and duration(build.microseconds / 1e6),
        f"{build.registers} registers",
        counted(build.blocks, "resident block"),
        build.stack_bytes and f"{build.stack_bytes:,} B of stack",
        build.shared_bytes and f"{build.shared_bytes:,} B shared",
    )
    return in_terms(language, ", ".join(str(part) for part in parts if part))


def _speedup(speedup: Speedup) -> str:
    return (
        f"{speedup.value:.3f}× (95%: {speedup.low:.3f} to {speedup.high:.3f}); "
        f"cache warm {speedup.warm:.2f}×, cold {speedup.cold:.2f}×; noise {speedup.noise:.1%}"
    )
