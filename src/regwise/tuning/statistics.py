"""From interleaved timings to a speed-up, its interval, and whether to believe it.

Timings come as arrays of [cache, round], cache being warm then cold. One round's times were taken
within milliseconds of each other, so ratios are formed within a round: drift in the clocks cancels.
"""

import numpy as np
from numpy.typing import NDArray

from regwise.model.verdict import Speedup

Timings = NDArray[np.float64]

LEAST_GAIN = 1.02
_RESAMPLES = 2000


def ratio(original: Timings, variant: Timings) -> float:
    """The geometric mean of the median warm ratio and the median cold one."""
    return float(np.exp(np.median(np.log(original / variant), axis=-1).mean()))


def speedup(original: Timings, variant: Timings, control: Timings) -> Speedup:
    """`control` is a second copy of the original, timed like the variant."""
    low, high = _interval(original / variant)
    control_low, control_high = _interval(original / control)
    warm, cold = np.median(original / variant, axis=-1)
    return Speedup(
        value=ratio(original, variant),
        low=low,
        high=high,
        warm=float(warm),
        cold=float(cold),
        noise=max(control_high, 1 / control_low) - 1,
    )


def doubt(found: Speedup) -> str | None:
    """Why this is no gain, or None if it is one."""
    if found.value < LEAST_GAIN:
        return f"at best {found.value:.3f}×, which is under {LEAST_GAIN}×"
    if found.low <= 1 + found.noise:
        return f"at best {found.value:.3f}×, but maybe {found.low:.3f}×, in {found.noise:.1%} noise"
    if min(found.warm, found.cold) < 1:
        cache = "warm" if found.warm < found.cold else "cold"
        return f"at best {found.value:.3f}×, but slower with a {cache} cache"
    return None


def _interval(ratios: Timings) -> tuple[float, float]:
    """95%, by resampling the rounds of each cache state."""
    caches, rounds = ratios.shape
    picks = np.random.default_rng(0).integers(rounds, size=(_RESAMPLES, caches, rounds))
    resampled = np.log(ratios)[np.arange(caches)[:, None], picks]
    low, high = np.exp(np.quantile(np.median(resampled, axis=-1).mean(axis=-1), [0.025, 0.975]))
    return float(low), float(high)
