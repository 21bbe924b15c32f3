from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import stapes
from stapes.generator.design.ecss import ORDER, design_ecss
from stapes.sim.fixed import ecss, ecss_noise
from stapes.sim.probes import Probes
from stapes.sim.reference.ecss import TOLERANCE_DB, ReferenceEcss
from stapes.sim.signals import speech_like, to_samples
from support import rms_db

RATE = 8000
DESIGN = design_ecss(20, RATE, 16)


def model(design, sound, block=None):
    state, out = ecss.create(design, block or 1, Probes()), []
    if not block:
        state = state._replace(out=np.zeros(len(sound), np.int32))
    for samples in to_samples(sound).astype(np.int32).reshape(-1, len(state.out)):
        ecss.process(state, samples)
        out.append(state.out.astype(float))
    return np.concatenate(out)


def reference(design, sound, klt=False):
    return ReferenceEcss(design, klt).process(to_samples(sound).astype(float))


def rumble(seconds, rms, rate=RATE, pole=0.9):
    noise = lfilter([1], [1, -pole], np.random.default_rng(0).standard_normal(int(seconds * rate)))
    return noise * rms / noise.std()


def speech_after(lead_s, rms, rate=RATE):
    return np.pad(speech_like(1, rate) * rms, (int(lead_s * rate), 0))


def extreme(kind, level, count, rng):
    n = np.arange(count)
    shapes = {
        "silence": 0 * n,
        "constant": 0 * n - 1,
        "click": n == 0,
        "highest": (-1) ** n,
        "square": np.sign(np.sin(n * rng.uniform(0.01, 1))),
        "tone": np.sin(n * rng.uniform(0, np.pi)),
        "chirp": np.sin(np.pi * n**2 / (2 * count)),
        "noise": rng.standard_normal(count),
    }
    return shapes[kind] * float(level)


@st.composite
def extremes(draw):
    """One extreme sound after another: each is in turn the noise model, and what that model meets."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    kinds = st.sampled_from(["silence", "constant", "click", "highest", "square", "tone", "chirp", "noise"])
    part = st.tuples(kinds, st.sampled_from([1, 30, 3000, 32768]), st.sampled_from([100, 700, 1500]))
    return to_samples(
        np.concatenate([extreme(*p, rng) for p in draw(st.lists(part, min_size=2, max_size=4))])
    )


def assert_close(design, sound):
    error = np.sqrt(np.mean((model(design, sound) - reference(design, sound)) ** 2))
    assert error <= 10 ** ((rms_db(sound) + TOLERANCE_DB) / 20) + 0.5


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 44100, 48000])
def test_removes_noise_down_to_the_floor_and_keeps_speech_at_the_stated_delay(rate):
    design, speech = design_ecss(12, rate, 16), speech_after(0.5, 1000, rate)
    sound = speech + rumble(1.5, 700, rate)
    out, delay = model(design, sound), design.delay_samples
    assert delay / rate == pytest.approx(0.018, rel=0.1)
    pause = slice(rate // 4, rate // 2 - delay)
    assert -12.1 < rms_db(out[delay:][pause]) - rms_db(sound[pause]) < -10
    assert rms_db(out[delay:] - speech[:-delay]) < rms_db(sound - speech) - 3


def test_gains_of_one_change_no_bit_while_the_model_changes():
    """Fading noise never passes the model's power, so every gain is the floor."""
    sound, delay = to_samples(rumble(0.5, 5000) * np.geomspace(1, 0.01, RATE // 2)), DESIGN.delay_samples
    assert (model(design_ecss(0, RATE, 16), sound)[delay:] == sound[:-delay]).all()


@pytest.mark.parametrize("block", [1, 7, 16, 256])
def test_the_block_changes_nothing(block):
    sound = to_samples(rumble(1, 3000)[:1792])
    assert (model(DESIGN, sound, block) == model(DESIGN, sound)).all()
    stage = ReferenceEcss(DESIGN)
    blocks = [stage.process(samples) for samples in sound.astype(float).reshape(-1, block)]
    assert (np.concatenate(blocks) == reference(DESIGN, sound)).all()


@pytest.mark.parametrize("rms", [5, 50, 500, 5000])
def test_the_model_follows_the_reference_at_every_level(rms):
    steep = lfilter([0.15], [1, -0.85], rumble(1.5, 3 * rms))
    assert_close(DESIGN, speech_after(0.5, rms) + rumble(1.5, rms / 3))
    assert_close(DESIGN, speech_after(0.5, rms) + steep)


@given(extremes(), st.sampled_from([6, 60]))
def test_the_model_follows_the_reference_on_extremes(sound, max_attenuation_db):
    assert_close(design_ecss(max_attenuation_db, RATE, 16), sound)


@given(extremes())
def test_no_output_passes_the_input_about_it(sound):
    span = 2 * DESIGN.delay_samples
    sound = np.pad(sound.astype(float), span + 1)
    loudest = np.lib.stride_tricks.sliding_window_view(np.abs(sound), span + 1).max(axis=1)
    assert (np.abs(model(DESIGN, sound))[span:] <= loudest).all()


@given(
    st.integers(2**27, 2**28 - 1),
    st.lists(st.floats(-1, 1), min_size=ORDER, max_size=ORDER),
    st.sampled_from([0, 1e-4, 1e-3, 1]),
    st.floats(0, np.pi),
)
def test_the_integer_filter_is_stable_for_any_lags(power, errors, share, radians):
    shape = (1 - share) * np.cos(radians * np.arange(1, ORDER + 1)) + share * np.array(errors)
    a_q28 = np.zeros(ORDER, np.int32)
    ecss_noise.fit((power * np.append(1, shape)).astype(np.int32), a_q28)
    assert np.abs(np.roots([2**28, *a_q28])).max(initial=0) < 1


def attenuation_db(design, sound):
    return rms_db(sound[-RATE:]) - rms_db(model(design, sound)[-RATE:])


def test_follows_the_noise_in_pauses():
    sound = rumble(6, 300) * np.geomspace(1, 1.5, 6 * RATE)
    assert attenuation_db(DESIGN, sound) > 10
    assert attenuation_db(replace(DESIGN, follow_q30=0), sound) < 4


def test_digital_silence_is_not_taken_for_the_noise():
    sound = np.tile(np.pad(rumble(2, 300), (2 * RATE, 0)), 2)
    assert attenuation_db(DESIGN, sound) > 10


def test_recovers_in_a_pause_from_speech_at_sample_zero():
    speech = np.concatenate([speech_after(0, 1000), speech_after(3, 1000)])
    out, delay = model(DESIGN, speech + rumble(5, 100)), DESIGN.delay_samples
    assert rms_db((out[delay:] - speech[:-delay])[-RATE:]) < rms_db(speech[-RATE:]) - 15


def test_the_dct_stands_in_for_the_klt():
    speech = speech_after(0.5, 1000)
    sound, delay = speech + rumble(1.5, 700), DESIGN.delay_samples
    dct, klt = (reference(DESIGN, sound, klt)[delay:] - speech[:-delay] for klt in (False, True))
    assert 0 < abs(rms_db(dct) - rms_db(klt)) < 1


@pytest.mark.parametrize(("rate", "block"), [(8000, 1), (22050, 255)])
def test_the_c_equals_the_model(tmp_path, rate, block):
    device = f'[device]\ntarget = "portable"\nsample_rate_hz = {rate}\nblock_samples = {block}\n'
    (tmp_path / "stapes.toml").write_text(device + '[enhancement]\nmethod = "ecss"\n')
    design = stapes.design(tmp_path)
    rng = np.random.default_rng(0)
    parts = [extreme(kind, 32768, rate // 4, rng) for kind in ("highest", "noise", "chirp", "silence")]
    for sound in (np.concatenate(parts), speech_after(0.5, 1000, rate) + rumble(1.5, 300, rate)):
        samples = to_samples(sound)
        assert (stapes.process(design, samples, engine="host") == stapes.process(design, samples)).all()
