import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stapes
from stapes.generator.design.limiter import design_limiter
from stapes.sim.fixed import limiter
from stapes.sim.probes import Probes
from support import NO_FEEDBACK, flat_project, rms_db, tone

WIDEST = 32768 * 65535


def limit(design, wide, block):
    state, out = limiter.create(design, Probes()), np.zeros((len(wide) // block, block), np.int32)
    for source, sink in zip(np.reshape(wide, out.shape).astype(np.int32), out, strict=True):
        limiter.process(state, source, 1 << 30, sink)
    return out.ravel()


@given(st.floats(0, 60), st.sampled_from([1, 7, 16, 256]), st.integers(0, 99))
def test_no_sample_passes_the_limit_and_none_is_amplified(headroom_db, block, seed):
    rng, design = np.random.default_rng(seed), design_limiter(headroom_db, 8000, block)
    swell = np.geomspace(1, WIDEST, 1792)
    wide = (rng.choice([-1, 1], 1792) * np.where(rng.random(1792) < 0.003, WIDEST, swell)).astype(np.int64)
    out = limit(design, wide, block)
    assert np.abs(out).max() <= design.limit
    assert (np.abs(out) <= np.abs(wide) / 8 + 1).all()


@pytest.mark.parametrize(("rate", "block"), [(8000, 256), (8000, 1), (16000, 16), (24000, 7), (48000, 160)])
def test_starts_silent_and_fades_in_within_100_ms(rate, block):
    out = limit(design_limiter(10, rate, block), np.full(rate // block * block, 1000 << 3), block)
    assert out[0] <= 1
    assert (np.diff(out) >= 0).all()
    assert 55 < np.argmax(out == 1000) / rate * 1000 < 100


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
def test_releases_to_exactly_one_in_about_50_ms(rate):
    design = design_limiter(10, rate, 16)
    wide = np.full(rate, 10000 << 3)
    wide[rate // 2] = 10 * 8 * design.limit
    after = limit(design, wide, 16)[rate // 2 + 1 :]
    assert 40 < np.argmax(after == 10000) / rate * 1000 < 65
    assert (after[rate // 10 :] == 10000).all()


def test_looks_ahead_within_the_block():
    design = design_limiter(10, 16000, 16)
    wide = np.full(3200, 8000 << 3)
    wide[-9] = 2 * 8 * design.limit
    assert limit(design, wide, 16)[-16:-9] == pytest.approx(np.arange(7500, 4000, -500), abs=1)


def test_a_limited_tone_stays_a_tone(tmp_path):
    design = stapes.design(flat_project(tmp_path, 30, feedback=NO_FEEDBACK))
    out = stapes.process(design, tone(210, 100, 2))[16000:]
    power = np.abs(np.fft.rfft(out)) ** 2
    assert 10 * np.log10(power[210] / (power.sum() - power[210])) > 50
    assert rms_db(out) == pytest.approx(rms_db(tone(210, 105, 1)), abs=0.05)
