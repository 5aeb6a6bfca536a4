"""Which kernels stand for a program, and how many of a kernel's launches each snapshot does."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence

from regwise.model.recording import RecordedKernel, Recording, Sample, Shape

_SHARE_ALWAYS, _SHARE_NEVER, _COVERAGE = 0.02, 0.005, 0.9


def kernels_that_matter(recording: Recording) -> list[RecordedKernel]:
    """Those with 2% of the GPU time; then, down to 0.5%, as many as it takes to cover 90%."""
    chosen, covered = [], 0.0
    for kernel in recording.kernels:
        share = recording.share(kernel)
        # A program that was killed at once may have left snapshots, but no times.
        if recording.nanoseconds and share < (
            _SHARE_NEVER if covered < _COVERAGE else _SHARE_ALWAYS
        ):
            break
        chosen.append(kernel)
        covered += share
    return chosen


def launch_weights(kernel: RecordedKernel, samples: Sequence[Sample]) -> list[float]:
    """Weights that add up to 1, under which the samples' times make the program's mean launch.

    Each shape's time goes to the sampled shape most like it. That shape's samples then divide it
    by the launches that lay nearest to each in the program's run.
    """
    by_shape: dict[Shape, list[int]] = defaultdict(list)
    for index, sample in sorted(enumerate(samples), key=lambda item: item[1].snapshot.ordinal):
        by_shape[sample.shape].append(index)
    nanoseconds = dict.fromkeys(by_shape, 0)
    for use in kernel.uses:
        nanoseconds[min(by_shape, key=lambda shape: _distance(shape, use.shape))] += use.nanoseconds
    means = {use.shape: use.nanoseconds / use.launches for use in kernel.uses if use.nanoseconds}
    weights = [0.0] * len(samples)
    for shape, indices in by_shape.items():
        launches = nanoseconds[shape] / means[shape] if shape in means else 1
        parts = _nearest_parts([samples[i].snapshot.ordinal for i in indices], kernel.launches)
        for index, part in zip(indices, parts, strict=True):
            weights[index] = launches * part
    return [weight / sum(weights) for weight in weights]


def _distance(one: Shape, other: Shape) -> tuple[bool, bool, float]:
    sizes = (max(shape.blocks * shape.threads, 1) for shape in (one, other))
    return one != other, one.block != other.block, abs(math.log(next(sizes) / next(sizes)))


def _nearest_parts(ordinals: list[int], launches: int) -> list[float]:
    """Samples of several processes may share an ordinal, and then share its launches."""
    distinct = sorted(set(ordinals))
    middles = [(one + other) / 2 for one, other in itertools.pairwise(distinct)]
    edges = [0.5, *middles, max(launches, distinct[-1]) + 0.5]
    spans = dict(zip(distinct, (b - a for a, b in itertools.pairwise(edges)), strict=True))
    return [spans[ordinal] / ordinals.count(ordinal) / (edges[-1] - 0.5) for ordinal in ordinals]
