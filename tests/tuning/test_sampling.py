from types import SimpleNamespace

import pytest

from regwise.model.recording import RecordedKernel, Recording, Sample, Shape, ShapeUse, Snapshot
from regwise.tuning.sampling import kernels_that_matter, launch_weights


def weights(uses, samples):
    """`uses` are (blocks, launches, nanoseconds), and `samples` are (blocks, ordinal)."""

    def shape(blocks):
        return Shape(grid=(blocks, 1, 1), block=(256, 1, 1), shared_bytes=0)

    def snapshot(ordinal):
        facts = {"arguments": (), "regions": (), "whole": True, "stack_limit_bytes": 0}
        return Snapshot(shape=0, ordinal=ordinal, **facts)

    kernel = RecordedKernel(
        **dict.fromkeys(("gpu", "arch", "registers", "code")),
        name="k",
        uses=tuple(ShapeUse(shape=shape(b), launches=n, nanoseconds=t) for b, n, t in uses),
        samples=tuple(Sample(file="", shape=shape(b), snapshot=snapshot(n)) for b, n in samples),
        obstacles=(),
    )
    return launch_weights(kernel, kernel.samples)


def test_each_sample_stands_for_the_launches_nearest_to_it():
    assert weights([(8, 100, 500)], [(8, 1), (8, 2), (8, 21)]) == pytest.approx([0.01, 0.10, 0.89])


def test_shapes_count_by_their_launches():
    assert weights([(8, 90, 90), (800, 10, 1000)], [(8, 1), (800, 91)]) == pytest.approx([0.9, 0.1])


def test_a_shape_with_no_sample_adds_its_time_to_the_most_like():
    uses = [(8, 10, 10), (800, 1, 100), (700, 10, 900)]
    assert weights(uses, [(8, 1), (800, 11)]) == pytest.approx([0.5, 0.5])


def test_samples_of_two_processes_share_an_ordinal():
    assert weights([(8, 2, 20)], [(8, 1), (8, 1)]) == pytest.approx([0.5, 0.5])


def test_a_program_killed_before_any_time_was_logged():
    assert weights([(8, 0, 0)], [(8, 1)]) == [1]


@pytest.mark.parametrize(
    ("times", "count"),
    [([950, 25, 15, 10], 2), ([800] + [15] * 13 + [5], 8), ([800] + [4] * 50, 1), ([0, 0], 2)],
)
def test_the_kernels_that_matter(times, count):
    kernels = [SimpleNamespace(nanoseconds=time) for time in times]
    recording = Recording(
        folder=None, manifest=None, kernels=kernels, problems=(), nanoseconds=sum(times)
    )
    assert kernels_that_matter(recording) == kernels[:count]
