"""The table of rules, and the order in which their findings are given."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, get_args

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.rules import (
    cannot_launch,
    copied_parameter,
    costly_branch,
    escaped_address,
    ignored_setting,
    indexed_array,
    library_frame,
    occupancy_step,
    recursion,
    repeated_constant,
    spill,
    split_point,
    too_few_registers,
    unlinked,
    volatile_local,
    wide_index,
)
from regwise.hardware.terms import in_terms
from regwise.model.finding import Finding, Remedy, Severity
from regwise.model.kernel import Language
from regwise.storage.text import printable


class Rule(NamedTuple):
    find: Callable[[Context], Iterable[Draft | Pending]]
    in_debug_builds: bool = False
    """`-G` keeps everything in memory, which leaves most rules nothing to say."""
    before_traffic: bool = False
    """It bears on the whole kernel, and comes before findings that are ranked by loop depth."""
    repeats: tuple[str, ...] = ()
    """It is dropped if a finding of one of these codes has the same names, and so the cause."""


# A rule is also first in line for a trial by its place here.
RULES = {
    "cannot-launch": Rule(cannot_launch.find, in_debug_builds=True),
    "ignored-setting": Rule(ignored_setting.find, in_debug_builds=True, before_traffic=True),
    "unlinked": Rule(unlinked.find, in_debug_builds=True, before_traffic=True),
    "too-few-registers": Rule(too_few_registers.find, before_traffic=True),
    "spill": Rule(spill.find),
    "copied-parameter": Rule(copied_parameter.find),
    "indexed-array": Rule(indexed_array.find),
    "escaped-address": Rule(escaped_address.find),
    "volatile-local": Rule(volatile_local.find),
    "recursion": Rule(recursion.find, in_debug_builds=True),
    "costly-branch": Rule(costly_branch.find),
    "occupancy-step": Rule(occupancy_step.find),
    "wide-index": Rule(wide_index.find),
    "repeated-constant": Rule(repeated_constant.find),
    "split-point": Rule(split_point.find),
    "library-frame": Rule(library_frame.find, repeats=("costly-branch",)),
}


def find_all(context: Context) -> tuple[Finding, ...]:
    """The most costly first. Safe to call for several kernels at once."""
    is_debug = "--device-debug" in context.options
    started = [
        (code, each)
        for code, rule in RULES.items()
        if rule.in_debug_builds or not is_debug
        for each in rule.find(context)
    ]
    drafts = ((code, each() if callable(each) else each) for code, each in started)
    findings = [_finding(code, draft, context.kernel.language) for code, draft in drafts if draft]
    return tuple(sorted((f for f in findings if not _is_repeat(f, findings)), key=_rank))


def _finding(code: str, draft: Draft, language: Language) -> Finding:
    remedies = tuple(Remedy(in_terms(language, r.text), r.compiled) for r in draft.remedies)
    return Finding(
        code=code,
        severity=draft.severity,
        file=draft.site.file and printable(draft.site.file),
        line=draft.site.line,
        loop_depth=draft.loop_depth,
        names=tuple(draft.names),
        message=in_terms(language, draft.message),
        excerpt=draft.site.excerpt,
        context=tuple(in_terms(language, sentence) for sentence in draft.context),
        help=remedies[0].text,
        remedies=remedies,
    )


def _is_repeat(finding: Finding, others: list[Finding]) -> bool:
    codes, names = RULES[finding.code].repeats, set(finding.names)
    return bool(names) and any(o.code in codes and names <= set(o.names) for o in others)


def _rank(finding: Finding) -> tuple[int, bool, int]:
    severity = get_args(Severity).index(finding.severity)
    return severity, not RULES[finding.code].before_traffic, -finding.loop_depth
