"""`regwise.check`: a build against its budgets and its baseline."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from regwise.analysis.launch import check_block
from regwise.comparison.baseline import pair_with_baseline, updated_baseline
from regwise.comparison.builds import Build, Options, sole_version
from regwise.comparison.coverage import budgets_by_member
from regwise.comparison.failures import Case, explain_failures
from regwise.comparison.limits import LIMITED, judge
from regwise.comparison.member import read_code
from regwise.comparison.wording import notes_on_causes
from regwise.hardware.architectures import architecture
from regwise.inputs.selection import select
from regwise.model.check import (
    Check,
)
from regwise.model.errors import RegwiseError
from regwise.storage.baselines import read_baseline, write_baseline
from regwise.storage.budgets import read_budgets
from regwise.storage.locks import locked
from regwise.storage.text import printable
from regwise.toolchain.compile_commands import DatabaseChoice

BUDGETS = Path("regwise-budgets.toml")
BASELINE = Path("regwise-baseline.json")


def check(
    *paths: str | os.PathLike[str] | object,
    budgets: str | os.PathLike[str] | None = None,
    baseline: str | os.PathLike[str] | None = None,
    update_baseline: bool = False,
    kernel: str | None = None,
    arch: str | None = None,
    block: int | None = None,
    flags: Sequence[str] = (),
    compile_commands: DatabaseChoice = True,
) -> Check:
    """Hold the kernels in `paths`, which are as for `diff`, to budgets and to a baseline.

    Those default to regwise-budgets.toml and regwise-baseline.json in the working folder, and at
    least one must be there. `update_baseline` first writes the baseline anew from this build. A
    kernel that fails is in the result; bad input raises `RegwiseError`, and so does a budget that
    matches no kernel.
    """
    check_block(block)
    if arch is not None:
        architecture(arch)
    budgets_file = _named_or_usual(budgets, BUDGETS)
    baseline_file = _named_or_usual(baseline, BASELINE) or (BASELINE if update_baseline else None)
    _check_request(paths, budgets_file or baseline_file, update_baseline and kernel is not None)
    rules = read_budgets(budgets_file) if budgets_file else []
    if not baseline_file and all(getattr(r, key) is None for r in rules for key in LIMITED):
        raise RegwiseError(f"no budget sets a limit in {budgets_file}", "add one, as `spills = 0`")
    recorded = None
    # It is read even to be replaced, so that no other kind of file is.
    if baseline_file and (baseline_file.exists() or not update_baseline):
        recorded = read_baseline(baseline_file)

    builds = _read(paths, Options(arch, block, flags, compile_commands))
    where = ", ".join(build.name for build in builds)
    members = [member for build in builds for member in build.members]
    covering = budgets_by_member(rules, members, arch, where, str(budgets_file))
    chosen = set(select(kernel, list(dict.fromkeys(m.report.name for m in members)), where))
    members = [m for m in members if m.report.name in chosen and (baseline_file or covering[m])]
    read_code([member for member in members if member.is_in_doubt])
    version = sole_version({build.ptxas_version for build in builds if build.members})
    if update_baseline and baseline_file:
        # Meanwhile another run may have updated it, for another architecture.
        with locked(baseline_file.resolve().parent):
            latest = read_baseline(baseline_file) if baseline_file.exists() else None
            recorded = updated_baseline(latest, members, arch, version)
            write_baseline(baseline_file, recorded)

    pairs = pair_with_baseline(members, recorded)
    if recorded and kernel is None and not any(before for before, _ in pairs):
        raise RegwiseError(
            f"{baseline_file} has none of the kernels of {where}, for the same architecture",
            help="give what it was made from, or write it anew with --update-baseline",
        )
    cases = [
        Case(member, before, judge(member.figures, before, covering[member]))
        for before, member in pairs
        if before or covering[member]
    ]
    failures = explain_failures(cases)
    notes = [note for build in builds for note in build.notes]
    if update_baseline and baseline_file:
        notes.append(
            f"wrote {printable(baseline_file)}; commit it, and later builds are held to it"
        )
    if recorded:
        added = sum(not before for before, _ in pairs)
        notes += _notes_on_baseline(recorded.ptxas_version, version, cases, added)
    return Check(
        passed=not failures,
        budgets=printable(budgets_file) if budgets_file else None,
        baseline=printable(baseline_file) if baseline_file else None,
        checked=len(cases),
        excused=sum(c.judgement.is_excused and not c.judgement.violations for c in cases),
        failures=failures,
        notes=(*notes, *notes_on_causes(len(failures))),
    )


def _named_or_usual(named: str | os.PathLike[str] | None, usual: Path) -> Path | None:
    return Path(named) if named is not None else usual if usual.exists() else None


def _check_request(paths: Sequence[object], any_file: Path | None, is_partial_update: bool) -> None:
    if not paths:
        raise RegwiseError("there is nothing to check", help="give a build folder, or any input")
    if any_file is None:
        raise RegwiseError(
            f"there is neither a {BUDGETS} nor a {BASELINE} here to check against",
            help="add --update-baseline to start from this build, or name one with --budgets or "
            "--baseline",
        )
    if is_partial_update:
        raise RegwiseError("a baseline is written whole, so -k cannot go with it", "leave out -k")


def _read(paths: Sequence[object], options: Options) -> list[Build]:
    builds = [Build(path) for path in paths]
    if options.flags and not any(build.is_compiled_here for build in builds):
        raise RegwiseError(
            f"{builds[0].name} is compiled already, so flags can change nothing",
            help="leave them out, or give the source",
        )
    for build in builds:
        build.read(options)
        if build.problems:
            raise RegwiseError(
                f"part of {build.name} cannot be read, and would go unchecked",
                detail="\n".join(map(str, build.problems)),
                help="build it again, or name the files to check",
            )
        for member in build.members if len(builds) > 1 else ():
            member.unit = "/".join(filter(None, (Path(build.name).name, member.unit)))
    if not any(build.members for build in builds):
        raise RegwiseError(
            f"there is no kernel to check in {', '.join(build.name for build in builds)}",
            help="give what defines a __global__ function, or was built from one",
            detail="\n".join(note for build in builds for note in build.notes) or None,
        )
    return builds


def _notes_on_baseline(
    then: str | None, now: str | None, cases: Sequence[Case], added: int
) -> Iterator[str]:
    """`then` and `now` are versions of ptxas."""
    if then and now and then != now:
        yield f"the baseline is from ptxas {then}, and this build from {now}"
    if added:
        yield f"the baseline lacks {added:,} of the kernels, so only budgets can hold those"
    if improved := sum(c.judgement.has_improved and not c.judgement.violations for c in cases):
        yield f"{improved:,} did better than in the baseline; --update-baseline keeps that gain"
