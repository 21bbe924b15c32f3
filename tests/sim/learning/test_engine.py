import numpy as np
import pytest

from stapes.sim.reference.analysis import ReferenceAnalysis
from stapes.sim.reference.bands import ReferenceBands
from support import denoiser

engine = pytest.importorskip("stapes.sim.learning.engine", exc_type=ModuleNotFoundError)


def test_training_hears_what_the_device_does(tmp_path):
    stages, random = denoiser(tmp_path).stages, np.random.default_rng(0)
    sound = np.cumsum(random.normal(0, 100, 1280))
    levels = ReferenceAnalysis(stages.analysis).process(sound)
    assert np.asarray(engine.levels(stages.analysis, sound[None])[0]) == pytest.approx(levels, abs=0.01)

    gains = random.random(levels.shape)
    expected = ReferenceBands(stages.bands).process(sound, gains)[stages.bands.delay_samples :]
    out = np.asarray(engine.filtered(stages.bands, gains[None], sound[None])[0])
    assert out[: len(expected)] == pytest.approx(expected, abs=0.05)
