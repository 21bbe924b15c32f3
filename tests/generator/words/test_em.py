from itertools import islice

import numpy as np
import pytest

from stapes.generator.words.em import Step, converge, steps
from stapes.generator.words.hmms import WordFamily, split
from stapes.generator.words.training import deal


class TwoMeans:
    """A mixture with weights 1/3 and 2/3 and unit variances. The model is its means."""

    constants = np.log([1 / 3, 2 / 3]) - np.log(2 * np.pi) / 2

    def expect(self, means, points):
        joint = np.exp(self.constants - (points[:, None] - means) ** 2 / 2)
        shares = joint / joint.sum(axis=1, keepdims=True)
        return np.ravel([points**k @ shares for k in range(3)]), np.log(joint.sum(axis=1)).sum()

    def maximise(self, means, statistics):
        return statistics[2:4] / statistics[:2]

    def log_joint(self, means, statistics):
        count, sums, squares = statistics.reshape(3, 2)
        return (count * self.constants - (squares - 2 * means * sums + count * means**2) / 2).sum()

    def log_prior(self, means):
        return 0


def example(method, count):
    rng = np.random.RandomState(43)
    points = np.where(rng.rand(25) < 1 / 3, -2.0, 2.0) + rng.randn(25)
    run = list(
        islice(steps(TwoMeans(), np.array([0.5601, 0.2939]), points[:, None], method, eager=False), count)
    )
    likelihoods = np.array([TwoMeans().expect(step.model, points)[1] for step in run])
    return run[-1].model, likelihoods, np.array([step.free_energy for step in run])


def test_the_likelihood_falls_and_the_free_energy_does_not():
    _, likelihoods, energies = example("incremental", 500)
    changes = np.diff(likelihoods)
    assert (changes < -1e-9).sum() == 9
    assert (changes.argmin() + 1, changes.min()) == (20, pytest.approx(-0.0990, abs=5e-5))
    assert np.diff(energies).min() > -1e-12
    assert (energies <= likelihoods + 1e-12).all()


@pytest.mark.parametrize(("method", "count"), [("batch", 60), ("incremental", 800), ("interpolated", 1500)])
def test_the_methods_share_a_fixed_point_where_the_bound_is_tight(method, count):
    means, likelihoods, energies = example(method, count)
    assert means == pytest.approx([2.4104, -1.8163], abs=5e-5)
    assert [likelihoods[-1], energies[-1]] == pytest.approx([-57.495967] * 2, abs=1e-6)


def test_decay_keeps_cycling():
    last_pass = example("decay", 1000)[1][-25:]
    assert np.ptp(last_pass) > 0.1


@pytest.mark.parametrize("method", ["batch", "incremental", "interpolated"])
@pytest.mark.parametrize("each", [1, 8])
def test_the_free_energy_of_word_hmms_rises_towards_their_likelihood(invent, method, each):
    blocks = deal(invent(each=each))
    family = WordFamily(3, blocks)
    run = list(islice(steps(family, split(family.flat_start(blocks)), blocks, method), 100))
    energies, model = np.array([step.free_energy for step in run]), run[-1].model
    assert np.diff(energies).min() > -1e-5
    assert energies[-1] > energies[0] + 1
    ceiling = sum(family.expect(model, block)[1] for block in blocks) + family.log_prior(model)
    assert ceiling - 0.05 * family.frames < energies[-1] <= ceiling + 1e-5


@pytest.mark.parametrize(
    ("energies", "kept"),
    [([0, 0, 5, 5, 5.5, 9, 9], 3), ([0, 0, 5, 9, 4, 9, 9], 2), (range(20), 4), ([0, 0, np.nan], 1)],
)
def test_stopping_compares_whole_passes_and_keeps_the_best(energies, kept):
    run = (Step(None, energy, 1 + i / 2) for i, energy in enumerate(energies))
    assert converge(run, 1, most_passes=4).passes == kept
