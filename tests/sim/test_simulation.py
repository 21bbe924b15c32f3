import numpy as np
import pytest

import stapes
from stapes.sim.fixed.chain import FixedModel
from stapes.sim.signals import at_level, speech_like, to_samples
from stapes.sim.trials import speech
from support import flat_project, rms_db


def test_the_device_hears_the_sound_plus_the_delayed_path(starter):
    sound, path = speech(starter, 0.5), starter.paths[3].taps
    passage = FixedModel(starter, path).process(sound)
    feedback = np.convolve(passage.out.astype(float), path)[: len(sound)]
    assert np.abs(passage.heard - sound - feedback).max() <= 0.5 + 1e-9
    assert np.abs(feedback).max() > 50


def test_chunks_do_not_change_the_result(starter):
    sound, path = speech(starter, 0.5), starter.paths[0].taps
    model = FixedModel(starter, path)
    pieces = [model.process(piece).out for piece in np.split(sound, [16, 48, 4000])]
    assert np.array_equal(np.concatenate(pieces), FixedModel(starter, path).process(sound).out)


@pytest.mark.parametrize("path", [None, 4])
def test_every_engine_closes_the_same_loop(starter, path):
    sound = speech(starter, 0.5, 75)[:-3]
    fixed = stapes.process(starter, sound, path=path)
    assert len(fixed) == len(sound)
    for engine in ("host", "cortex-m4"):
        assert np.array_equal(stapes.process(starter, sound, engine=engine, path=path), fixed)
    assert rms_db(fixed) - rms_db(stapes.process(starter, sound, engine="reference", path=path) - fixed) > 40


def test_silence_gives_silence(starter):
    assert not stapes.process(starter, np.zeros(4000, np.int16), engine="host", path=1).any()


@pytest.mark.parametrize("level_db_spl", [30, 50])
def test_quiet_sound_keeps_the_snr_that_16_bits_allow(tmp_path, level_db_spl):
    design = stapes.design(flat_project(tmp_path, 36.65))  # a tap of 68, where stability allows
    exact = at_level(speech_like(1, 16000), level_db_spl, 115)
    taps = design.stages.compensation.taps.real
    ideal, best = (np.convolve(signal, taps)[2000:16000] for signal in (exact, to_samples(exact)))
    out = stapes.process(design, to_samples(exact))[2000:]
    assert rms_db(out - ideal) < rms_db(np.round(best) - ideal) + 0.5


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        ([0.5], {}),
        ([40000], {}),
        ([[1]], {}),
        ([1], {"path": 0}),
        ([1], {"path": 5}),
        ([1], {"engine": "z80"}),
    ],
)
def test_bad_arguments_are_refused(starter, samples, options):
    with pytest.raises(stapes.InputError):
        stapes.process(starter, samples, **options)
