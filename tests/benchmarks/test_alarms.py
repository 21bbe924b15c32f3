import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

from support import denoiser, through

MATERIAL = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/alarms_material.py"))
SOUNDS, gains_db = MATERIAL["SOUNDS"], MATERIAL["gains_db"]
HISS = np.random.default_rng(0).standard_normal(18 * 16000)
RUMBLE = signal.lfilter([1], [1, -0.95], HISS)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    return partial(through, denoiser(tmp_path_factory.mktemp("deep"), {"max_attenuation_db": 30}))


def test_the_measure_finds_a_dropout_and_ignores_noise():
    def dropout(heard):
        return heard * np.where(np.arange(len(heard)) < 16 * 16000, 1, 0.1)

    whole_db, worst_db = gains_db(dropout, SOUNDS["held tone"], HISS, 0, 65)
    assert whole_db == pytest.approx(20 * np.log10(7.1 / 8), abs=0.1)
    assert worst_db == pytest.approx(-20, abs=0.2)


@pytest.mark.parametrize("name", SOUNDS)
@pytest.mark.parametrize(
    ("noise", "snr_db", "level_db_spl"), [(HISS, 0, 90), (RUMBLE, 0, 45), (HISS, 10, 45), (RUMBLE, 40, 90)]
)
def test_music_and_alarms_are_not_silenced(learned, name, noise, snr_db, level_db_spl):
    whole_db, worst_db = gains_db(learned, SOUNDS[name], noise, snr_db, level_db_spl)
    assert whole_db > (-3 if snr_db else -6) and worst_db > -8
