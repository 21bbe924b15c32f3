"""The shadow's arithmetic and schedule. test_tracking.py has it in the loop."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stapes.generator.design.canceller import Canceller
from stapes.generator.design.guard import design_guard
from stapes.generator.design.paths import FeedbackPath
from stapes.generator.design.shadow import ROOM, design_shadow
from stapes.generator.design.taps import quantise_taps
from stapes.generator.spec import Device
from stapes.sim.fixed import shadow
from stapes.sim.fixed.shadow_spectrum import analyse
from stapes.sim.probes import Probes

SEEDS = st.integers(0, 2**32 - 1)


def design(taps=48, gain=0.05, rate=16000, block=16, seed=0):
    path = gain * np.random.default_rng(seed).standard_normal(taps) * np.exp(-np.arange(taps) / 8)
    device = Device(sample_rate_hz=rate, block_samples=block)
    paths = (FeedbackPath("path", np.pad(path + 1e-9, (2 * block, 0)), rate / 2, block),)
    canceller = Canceller(quantise_taps(path, ROOM), 2 * block)
    return design_shadow(canceller, paths, device, design_guard(device, paths, 0, True), 0, False)


def analysed(state, left, played):
    """The corrections and the correlations, lag by lag."""
    analyse(state.spectrum, state.design[0], state.now[0], left, played)
    return state.spectrum.z[-np.arange(len(left))].T / 2 ** state.spectrum.found[0]["spare"]


@given(st.integers(1, 256), st.sampled_from([8000, 16000, 22050, 44100, 48000]), st.integers(1, 256))
def test_a_frame_is_loaded_before_the_next_one_starts(taps, rate, block):
    made = design(taps, rate=rate, block=block)
    loads = [step for step, slices in made.schedule.items() if any(s.task.name == "load" for s in slices)]
    assert 0 <= max(loads) * block <= made.hop_blocks * block - made.frame
    assert made.schedule[made.hop_blocks - 1][-1].task.name == "decide"


@pytest.mark.parametrize("taps", [20, 48, 100, 256])
@pytest.mark.parametrize(("lag", "sign"), [(-3, 1), (0, -1), (7, 1)])
def test_an_echo_shows_at_its_lag_with_its_sign(taps, lag, sign):
    made = design(taps)
    played = np.random.default_rng(taps).integers(-9000, 9000, made.frame)
    for found in analysed(shadow.create(made, Probes()), sign * np.roll(played, lag) // 8, played):
        assert np.argmax(sign * found) == lag % made.frame


@given(SEEDS, st.sampled_from([1, 7, 48, 256]), st.sampled_from([0, 1e-7, 1e-3, 0.1, 3, 100]))
def test_no_frame_overflows_or_lengthens_the_correction(seed, taps, gain):
    """The model raises where a value leaves its bits. The C's sums rest on the correction's length."""
    made, rng = design(taps, gain, seed=seed), np.random.default_rng(seed)
    state, n = shadow.create(made, Probes()), np.arange(made.frame)
    state.now["prior_q16"] = made.alert_prior_q16
    for _ in range(8):
        shapes = [
            np.cos(np.pi * rng.integers(0, len(n) + 1) * n / len(n)),
            n == rng.choice(n),
            rng.random(len(n)) - 0.5,
        ]
        left, played = np.sign(rng.choice(shapes, 2)) * 2 ** rng.integers(0, 16, (2, 1))
        analysed(state, *np.clip([left, played], -32768, 32767).astype(np.int64))
        assert np.linalg.norm(state.spectrum.z[:, 0]) < 30000
