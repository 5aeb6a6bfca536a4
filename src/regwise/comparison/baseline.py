"""A build's kernels as the entries of a baseline, and matched with those of an earlier one."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import asdict

from regwise.comparison.member import Member
from regwise.comparison.pairing import pair_kernels
from regwise.hardware.architectures import is_chosen
from regwise.model.check import (
    BASELINE_FORMAT,
    Baseline,
    Figures,
    Recorded,
)


class _Earlier(NamedTuple):
    figures: Figures
    unit: str


def updated_baseline(
    recorded: Baseline | None, members: Sequence[Member], arch: str | None, version: str | None
) -> Baseline:
    """With `--arch`, what it has for other architectures stays."""
    units: dict[Figures, list[str]] = {}
    kept = [each for each in _earlier(recorded) if not is_chosen(each.figures.arch, arch)]
    for each in (*kept, *(_Earlier(member.figures, member.unit) for member in members)):
        units.setdefault(each.figures, []).append(each.unit)
    kernels = [
        Recorded(**asdict(figures), files=() if own == [""] else tuple(sorted(own)))
        for figures, own in units.items()
    ]
    kernels.sort(key=lambda each: (each.name, each.arch, each.files, each.registers))
    return Baseline(format=BASELINE_FORMAT, ptxas_version=version, kernels=tuple(kernels))


def _earlier(recorded: Baseline | None) -> list[_Earlier]:
    return [
        _Earlier(Figures(**{key: getattr(kernel, key) for key in Figures.__struct_fields__}), unit)
        for kernel in (recorded.kernels if recorded else ())
        for unit in kernel.files or ("",)
    ]


def pair_with_baseline(
    members: Sequence[Member], recorded: Baseline | None
) -> list[tuple[Figures | None, Member]]:
    pairs = pair_kernels(_earlier(recorded), members)
    return [(old.figures if old else None, new) for old, new in pairs if new]
