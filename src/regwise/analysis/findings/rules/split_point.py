"""`split-point`: two kernels would need fewer registers than this one, and little would cross."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.limits import block_in_words
from regwise.analysis.findings.sites import Site
from regwise.analysis.findings.trials import Built, Trial
from regwise.analysis.findings.wording import counted, listed
from regwise.analysis.grouping import in_natural_order, label_names
from regwise.model.errors import PlanError
from regwise.model.finding import Remedy
from regwise.model.names import Name
from regwise.ptx.calls import extract
from regwise.rewrite.hazards import why_left_alone
from regwise.rewrite.split.cuts import Cut, Cuts
from regwise.rewrite.split.halves import Halves, split

_LOW_OCCUPANCY = 0.25
_MOST_INSTRUCTIONS = 20_000
_INSTRUCTIONS_A_BYTE = 2
"""With less work than this for each byte of traffic, a pair waits for memory."""
_ROWS = 4


def find(context: Context) -> Iterator[Pending]:
    fit, module, kernel = context.occupancy, context.study.module, context.entry
    if context.kernel.language == "opencl":
        return  # what launches the two halves is written for CUDA
    is_starved = fit.limit == "registers" and 0 < fit.warps <= _LOW_OCCUPANCY * fit.max_warps
    if not (context.spill_bytes or (is_starved and context.workshop.may_assemble)):
        return
    size = sum(len(function.instructions) for function in context.functions)
    if module is None or kernel is None or size > _MOST_INSTRUCTIONS:
        return
    module = extract(module, kernel.name)
    if why_left_alone(module):
        return
    try:
        cuts = Cuts(module, kernel.name, as_if_fused=True)
        affordable = max(cuts.work // _INSTRUCTIONS_A_BYTE, context.spill_bytes // 2)
        cut = next((c for c in cuts.best() if c.traffic_bytes <= affordable), None)
    except PlanError:
        return
    if cut:
        halves = split(cuts, cut)
        trials = context.workshop.with_halves(halves.module, (halves.first, halves.second))
        yield partial(_conclude, context, cuts, cut, halves, trials)


def _conclude(
    context: Context, cuts: Cuts, cut: Cut, halves: Halves, trials: list[Trial]
) -> Draft | None:
    built = [trial.built for trial in trials if trial.built]
    if len(built) == len(trials):
        gain = _gain(context, built)
    elif context.spill_bytes and not trials[0].was_tried:
        gain = "might spill less (not compiled)"
    else:
        return None
    if gain is None:
        return None
    label = "the second kernel would start here"
    site = context.sites.of(cuts.code.instructions[cut.place], label)
    if cut.source and (path := cuts.module.paths.get(cut.source[0])):
        span = context.sites.statement_in(path, cut.source[1])
        site = Site.of(span, label) if span else Site(path, cut.source[1])
    line = f" {cut.source[1]}" if cut.source else ""
    passed = f"{halves.scratch_bytes} B a thread" if halves.scratch_bytes else "nothing"
    names, rows = _crossing(context, halves)
    return Draft(
        "note",
        f"cut in two here, with {passed} passed on, the kernel {gain}",
        site,
        [
            Remedy(
                f"`regwise fit` with `--block {context.launch.block} --split{line}` writes both "
                "kernels and the host code; `regwise tune` times the pair"
            )
        ],
        names,
        [*map(_describe, ("first", "second"), built), *rows],
    )


def _gain(context: Context, halves: list[Built]) -> str | None:
    blocks, now = [half.outcome.blocks for half in halves], context.occupancy.blocks
    spills = sum(half.spill_bytes for half in halves)
    if min(blocks) < now or spills > context.spill_bytes:
        return None
    if spills < context.spill_bytes / 2:
        return f"would spill {spills:,} B, not {context.spill_bytes:,}"
    if max(blocks) > now:
        which = listed(w for w, n in zip(("first", "second"), blocks, strict=True) if n > now)
        where = "both halves" if min(blocks) > now else f"its {which} half"
        return f"would fit more blocks in {where}, at {block_in_words(context)}"
    return None


def _describe(word: str, half: Built) -> str:
    spills = f"{half.spill_bytes:,} B of spills" if half.spill_bytes else "no spills"
    outcome = half.outcome
    return (
        f"{word} half: {outcome.registers} registers, {counted(outcome.blocks, 'block')}, {spills}"
    )


def _crossing(context: Context, halves: Halves) -> tuple[list[str], list[str]]:
    """The variables that are passed, and rows that account for every value that crosses."""
    known = context.study.names
    groups: dict[str | None, list[tuple[Name | None, int]]] = {}
    for move, line in zip(halves.moves, halves.made_at, strict=True):
        if move.action == "passed":
            name = known.of(move.function, move.register or "", line) if known else None
            groups.setdefault(name.group if name else None, []).append((name, move.size_bytes))
    variables: list[str] = []
    sizes: Counter[str] = Counter()
    for members in groups.values():
        names = [name for name, _ in members if name]
        texts = sorted({name.text for name in names}, key=in_natural_order)
        variables += texts if names and names[0].kind == "variable" else ()
        label = label_names(names[0], texts) if names else counted(len(members), "unnamed value")
        sizes[label + "?" * any(not name.certain for name in names)] += sum(s for _, s in members)
    shown, rest = sizes.most_common()[:_ROWS], sizes.most_common()[_ROWS:]
    shown += [(f"and {len(rest)} more", sum(size for _, size in rest))] if rest else []
    rows = ["passed through a scratch buffer:", *(f"{size:>5} B  {text}" for text, size in shown)]
    again = sum(move.action != "passed" for move in halves.moves)
    made = [f"the second half computes or loads {counted(again, 'other value')} again"]
    return variables, rows * bool(shown) + made * bool(again)
