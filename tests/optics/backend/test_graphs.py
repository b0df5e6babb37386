"""CUDA graphs, and the algebra that can be recorded in them."""

import numpy as np
import pytest

from holoflow.optics import applied, cuda_graph, inverse


class Worker:
    def __init__(self, backend):
        self.backend, self.calls = backend, 0

    @cuda_graph
    def solve(self, matrices, vectors, power):
        self.calls += 1
        return applied(inverse(matrices), vectors**power)

    @cuda_graph
    def peek(self, array):
        return array / float(array.max())

    @cuda_graph
    def drift(self, array):
        self.calls += 1
        return array * self.calls


def test_a_graph_is_recorded_once_for_each_shape_and_answers_for_new_values(gpu):
    worker, rng, results = Worker(gpu), np.random.default_rng(0), []
    for count, power in [(5, 1), (5, 1), (5, 2), (9, 2), (5, 1)]:
        roots, vectors = rng.normal(size=(count, 6, 12)), rng.normal(size=(count, 6, 1))
        matrices = roots @ roots.swapaxes(1, 2)
        answers = worker.solve(matrices.transpose(1, 2, 0), gpu.upload(vectors[..., 0].T), power)
        results.append((answers, np.linalg.solve(matrices, vectors**power)[..., 0].T))
    assert worker.calls == 2 * 3  # once to warm up, and once to record
    for answers, expected in results:  # afterwards, since no launch may overwrite an earlier one's answers
        np.testing.assert_allclose(gpu.download(answers), expected, atol=1e-4)


@pytest.mark.parametrize("method", ["peek", "drift"])
def test_what_cannot_be_recorded_still_runs(gpu, method):
    worker = Worker(gpu)
    with pytest.warns(UserWarning, match="CUDA graph cannot be used"):
        getattr(worker, method)(np.ones(3))
    answers = gpu.download(getattr(worker, method)(np.array([1.0, 2, 4])))
    assert answers.tolist() == ([0.25, 0.5, 1] if method == "peek" else [4, 8, 16])
