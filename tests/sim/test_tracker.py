import numba
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from stapes.generator.design.analysis import LEAST_LEVEL, design_analysis
from stapes.generator.design.framing import design_framing
from stapes.generator.design.tracker import design_tracker
from stapes.sim.fixed import tracker
from stapes.sim.probes import Probes
from stapes.sim.reference.tracker import ReferenceTracker
from support import denoiser, rms_db, through

TOP_LEVEL = 59  # the most that the C is written for; a full-scale tone reads about 40


def designed(rate=16000, block=16, depth_db=26):
    return design_tracker(depth_db, design_analysis(design_framing(rate, block), narrow=True, wide=False))


def modelled(design, levels, state=None):
    state, gains = state or tracker.create(design, Probes()), np.empty(levels.shape)
    for hop, row in enumerate(np.round(levels * 512).astype(np.int32)):
        tracker.process(state, row)
        gains[hop] = state.gains_q14 / 2**14
    return gains


def steady(design, *stretches):
    """Every band at each level for its number of seconds."""
    levels = [
        np.full((round(1000 * s / design.hop_ms), design.count), level, float) for level, s in stretches
    ]
    return np.concatenate(levels)


def noise(rms, seconds, rate=16000):
    return np.random.default_rng(0).standard_normal(int(seconds * rate)) * rms


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
@pytest.mark.parametrize("background", [0, 14, 30])
def test_the_model_follows_the_reference(rate, background):
    design, random = designed(rate), np.random.default_rng(1)
    bursts = np.repeat(random.exponential(3, (50, design.count)) * random.integers(2, size=(50, 1)), 40, 0)
    levels = np.round(512 * (background + bursts + random.uniform(-2, 2, bursts.shape))) / 512
    reference = ReferenceTracker(design)
    expected = np.concatenate([reference.process(part) for part in np.split(levels, [1, 1, 333])])
    assert np.ptp(expected[500:]) > 0.9
    errors = np.abs(modelled(design, levels) - expected)
    assert errors.max() < 0.02 and errors.mean() < 0.001


@pytest.mark.parametrize(("rate", "block"), [(8000, 7), (24000, 16), (32000, 1), (44100, 160), (48000, 16)])
def test_every_rate_has_the_same_gains_and_time_constants(rate, block):
    def course(design):
        gains = modelled(design, steady(design, (10, 4), (14, 0.4), (10, 0.6)))
        gains = gains[:, np.searchsorted(design.centres_hz, 1000)]

        after = gains[-round(1000 / design.hop_ms) - 1 :]
        return gains[-1], after.max(), *design.hop_ms * np.flatnonzero(after > 0.5)[[0, -1]]

    here, at_16k = course(designed(rate, block)), course(designed())
    assert here[:2] == pytest.approx(at_16k[:2], abs=0.01)
    assert here[2:] == pytest.approx(at_16k[2:], abs=10)


@given(
    st.lists(
        st.tuples(st.sampled_from([LEAST_LEVEL, -3.99, 10, TOP_LEVEL]), st.floats(0, 2)),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from([0, 15, 60]),
)
def test_extreme_levels_overflow_nothing_and_keep_the_gains_in_range(stretches, depth_db):
    design = designed(depth_db=depth_db)
    gains = modelled(design, steady(design, *stretches))
    assert ((design.floor - 2**-14 <= gains) & (gains <= 1)).all()


def test_it_behaves_after_two_hours_as_at_first():
    design = designed()
    state, minute = tracker.create(design, Probes()), steady(design, *[(20, 2.4), (38, 0.6)] * 20)
    minute += np.random.default_rng(0).uniform(-2, 2, minute.shape)
    rows = np.round(minute * 512).astype(np.int32)
    modelled(design, minute, state)
    early = modelled(design, minute, state)
    play(state, rows, 120)
    assert modelled(design, minute, state) == pytest.approx(early, abs=0.005)


@numba.njit
def play(state, rows, times):
    for _ in range(times):
        for row in rows:
            tracker.process(state, row)


def test_silence_then_one_step_then_full_scale(tmp_path):
    signs = np.sign(noise(1, 1))
    out = through(
        denoiser(tmp_path, {"method": "tracker"}), np.concatenate([np.zeros(32000), signs, 32767 * signs])
    )
    assert not out[:31900].any()
    assert np.abs(out[31900:47900]).max() <= 2
    assert np.array_equal(np.sign(out[48200:]), signs[200:])


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
@pytest.mark.parametrize("before", [0, 100])
def test_a_rise_in_the_noise_is_followed_within_two_seconds(tmp_path, rate, before):
    design = denoiser(tmp_path, {"method": "tracker", "max_attenuation_db": 15}, sample_rate_hz=rate)
    sound = np.concatenate([noise(before, 3.05, rate), noise(1000, 2.5, rate)])
    assert rms_db(through(design, sound)[-rate // 2 :]) - 60 == pytest.approx(-15, abs=2)


def test_real_speech_in_noise_is_cleaner_and_clean_speech_is_kept_from_sample_0(tmp_path, data):
    design, rises_db, clean_db = denoiser(tmp_path, {"method": "tracker", "max_attenuation_db": 26}), [], []
    rain = soundfile.read(data / "training/noise/rain.flac")[0][:128000]
    for file in sorted((data / "training/speech").glob("*.flac"))[:6]:
        speech = soundfile.read(file)[0]
        speech = speech[np.argmax(np.abs(speech) > np.abs(speech).max() / 4) :][:96000]
        speech *= 1000 / speech.std()
        noisy = rain[: 32000 + len(speech)] * 1000 / rain.std() + np.pad(speech, (32000, 0))
        rises_db.append(rms_db(noisy[32000:] - speech) - rms_db(through(design, noisy)[32000:] - speech))
        clean_db.append(60 - rms_db(through(design, speech) - speech))
        assert rms_db(through(design, speech[:16000]) - speech[:16000]) < 60 - 30
    assert np.mean(rises_db) > 4
    assert np.mean(clean_db) > 20
