import numpy as np
import pytest

from regwise.tuning.statistics import doubt, speedup


def timings(random, gain, noise, rounds=20):
    """The original, a variant and a control, under a clock that drifts by a fifth."""
    drift = np.linspace(100, 120, rounds) * np.ones((2, 1))
    original, variant, control = (drift * random.lognormal(0, noise, drift.shape) for _ in range(3))
    return original, variant / gain, control


def test_the_interval_covers_the_truth_about_19_times_in_20():
    random = np.random.default_rng(1)
    found = [speedup(*timings(random, 1.1, 0.02)) for _ in range(100)]
    assert sum(each.low <= 1.1 <= each.high for each in found) >= 90
    assert max(each.high - each.low for each in found) < 0.04
    assert all(doubt(each) is None for each in found)


def test_noise_alone_is_no_gain():
    random = np.random.default_rng(2)
    assert all(doubt(speedup(*timings(random, 1, 0.15, rounds=6))) for _ in range(100))


def test_under_two_per_cent_is_no_gain_however_sure():
    assert "under 1.02" in doubt(speedup(*timings(np.random.default_rng(3), 1.015, 1e-4)))


def test_a_gain_that_is_a_loss_with_a_cold_cache_is_none():
    found = speedup(*timings(np.random.default_rng(4), np.array([[1.5], [0.9]]), 1e-3))
    assert (found.warm, found.cold) == pytest.approx((1.5, 0.9), rel=0.01)
    assert "cold cache" in doubt(found)


def test_a_biased_control_voids_a_gain_of_its_size():
    original, variant, control = timings(np.random.default_rng(5), 1.04, 1e-3)
    assert "noise" in doubt(speedup(original, variant, control * 1.05))
