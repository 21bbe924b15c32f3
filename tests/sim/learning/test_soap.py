import numpy as np

from stapes.sim.learning.soap import Soap


def test_it_solves_a_badly_conditioned_problem():
    random = np.random.default_rng(0)
    mixing = np.linalg.qr(random.normal(size=(8, 8)))[0]
    curvature = mixing * np.geomspace(1, 1e-4, 8) @ mixing.T
    best, found, soap = random.normal(size=(5, 8)), np.zeros((5, 8)), Soap((5, 8))
    for rate in np.linspace(0.1, 0, 600):
        found -= rate * soap.direction((found - best) @ curvature)
    assert np.abs(found - best).max() < 0.05
