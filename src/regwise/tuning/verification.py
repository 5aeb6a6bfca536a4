"""What a correct replay of one launch looks like: learnt from the original, asked of a variant."""

from collections.abc import Sequence
from pathlib import Path

from regwise.device.protocol import Difference
from regwise.device.replayer import Replayer, ReplayError
from regwise.model.recording import Sample
from regwise.tuning.outputs import read_chunk, relative_error, why_uninformative

_LARGEST_SPREAD = 1e-3
_RUNS_FOR_SPREAD = 3


class UnverifiableError(Exception):
    """Replaying the original does not give what the program computed."""


class Reference:
    """Every byte must match, but for allocations in which the original differs from itself."""

    def __init__(self, folder: Path, replayer: Replayer, sample: Sample, patience: float) -> None:
        self.sample = sample
        self.patience = patience
        self.uninformative = why_uninformative(folder, sample.snapshot)
        self.spread = 0.0
        self.microseconds = 0.0
        self._folder = folder
        self._replayer = replayer
        self._loose_regions: set[int] = set()
        self._float_type = ""

    def learn(self, original: int, float_types: Sequence[str], stated: float | None) -> None:
        try:
            runs = [
                self._replayer.run(original, self.sample, self.patience, fetch=bool(float_types))
                for _ in range(_RUNS_FOR_SPREAD if float_types else 2)
            ]
        except ReplayError as error:
            cut = "" if self.sample.snapshot.whole else "; the size limit cut its snapshot short"
            raise UnverifiableError(f"replaying the original failed: {error}{cut}") from None
        self.microseconds = min(run.microseconds[0] for run in runs)
        differences = [difference for run in runs for difference in run.differences]
        if differences and not float_types:
            raise UnverifiableError(
                "replaying the original does not give what the program computed"
                if runs[0].differences == runs[1].differences
                else "it differs from run to run, and not through floating-point atomics"
            )
        if float_types and (differences or stated):
            self._allow_spread(differences, float_types, stated)

    def check(self, key: int, tolerance: float) -> tuple[str | None, float]:
        """What is wrong with this variant's result, if anything, and the launch's microseconds."""
        try:
            fetch = bool(self._loose_regions)
            run = self._replayer.run(key, self.sample, self.patience, fetch=fetch)
        except ReplayError as error:
            return f"it failed: {error}", 0.0
        exact = [d for d in run.differences if d.region not in self._loose_regions]
        if exact:
            region = self.sample.snapshot.regions[exact[0].region]
            return f"its results differ, in {region.name or hex(region.address)}", 0.0
        if (worst := self._error(run.differences, self._float_type)) > tolerance:
            return f"its results differ by {worst:.1e}, over {tolerance:.1e}", 0.0
        return None, run.microseconds[0]

    def _allow_spread(
        self, differences: list[Difference], float_types: Sequence[str], stated: float | None
    ) -> None:
        spreads = {kind: self._error(differences, kind) for kind in float_types}
        # The narrowest type that fits is the strictest: doubles would hide every other float.
        fitting = [kind for kind in float_types if spreads[kind] <= (stated or _LARGEST_SPREAD)]
        if not fitting:
            raise UnverifiableError(
                f"it differs from run to run by {min(spreads.values()):.1e}; "
                "state what is acceptable with --tolerance"
            )
        self._float_type = fitting[0]
        self.spread = spreads[fitting[0]]
        self._loose_regions = {difference.region for difference in differences}
        if stated:
            regions = enumerate(self.sample.snapshot.regions)
            self._loose_regions.update(i for i, region in regions if region.before != region.after)

    def _error(self, differences: Sequence[Difference], float_type: str) -> float:
        worst = 0.0
        for difference in differences:
            region = self.sample.snapshot.regions[difference.region]
            digest = region.after[difference.chunk]
            expected = read_chunk(self._folder, region, difference.chunk, digest)
            worst = max(worst, relative_error(expected, difference.content or b"", float_type))
        return worst
