"""The front end: its meaning, the model against the reference, and the C against the model."""

import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from stapes.generator.design.frontend import (
    DEVICE_RATES_HZ,
    FRAME_ERROR_BOUND,
    FRAME_SCALES,
    RESOLVED_RANGE_DB,
    design_frontend,
)
from stapes.generator.errors import InputError
from stapes.sim.fixed.frontend import FixedFrontend, clip_features
from stapes.sim.reference import frontend as reference
from stapes.targets import all_targets

TARGETS = all_targets()
GCC = {"thumb": "arm-none-eabi-gcc", "rv32": "riscv64-unknown-elf-gcc"}
NARROW = design_frontend(8000)


@pytest.fixture
def mfcc(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("mfcc")


def as_samples(sound):
    return np.clip(np.round(sound), -32768, 32767).astype(np.int16)


def features(rate, sound):
    return clip_features(design_frontend(rate), as_samples(sound)) / FRAME_SCALES


def sine(rate, hz, peak, seconds=0.1):
    return peak * np.sin(2 * np.pi * hz * np.arange(int(rate * seconds)) / rate + 1)


def hard_sounds(design):
    """A tenth of a second of each, so that every change of level also meets the windows."""
    rate, size, rng = design.sample_rate_hz, 10 * design.hop_samples, np.random.default_rng(1)
    overshoot = np.resize(np.append(np.sign(design.decimator.integers), [0] * (design.ratio + 1)), size)
    click = np.zeros(size)
    click[size // 2] = 1
    noises = [rng.normal(0, level, size) for level in (0.5, 1e6, 10, 3000)]
    tones = [sine(rate, hz, peak) for hz in (110, 1000, 3790, 4000) for peak in (10, 32767, 1e9)]
    extremes = [np.full(size, -32768), np.zeros(size), click, 32767 * click, 32768 * overshoot]
    return as_samples(np.concatenate([*noises, *extremes, *tones]))


def error(design, samples):
    return np.abs(clip_features(design, samples) / FRAME_SCALES - reference.clip_features(design, samples))


@pytest.mark.parametrize("rate", DEVICE_RATES_HZ)
def test_model_follows_reference(rate):
    design = design_frontend(rate)
    errors = error(design, hard_sounds(design))
    assert errors.max() <= FRAME_ERROR_BOUND
    assert np.sqrt(np.mean(errors**2)) < 0.004


@given(st.floats(0, 8000), st.floats(-90, 20), st.integers(-32768, 32767))
def test_model_follows_reference_on_any_tone(hz, level_dbfs, offset):
    samples = as_samples(sine(16000, hz, 32768 * 10 ** (level_dbfs / 20)) + offset)
    assert error(design_frontend(16000), samples).max() <= FRAME_ERROR_BOUND


def test_model_follows_reference_over_the_stated_range():
    """A loud tone whose smooth pulses leak nothing, over noise that sinks."""
    noise = np.random.default_rng(6).normal(size=40000) * np.geomspace(100, 0.1, 40000)
    samples = as_samples(sine(8000, 3300, 32000, 5) * sine(8000, 19.9, 1, 5) ** 2 + noise)
    errors = error(NARROW, samples)[:, :13].max(axis=1)
    starts = NARROW.first_sample - NARROW.delay + 80 * np.arange(len(errors))
    windows = np.convolve(samples, [1, -0.97])[starts[:, None] + np.arange(200)] * NARROW.window
    power = np.abs(np.fft.rfft(windows, 256)) ** 2
    range_db = 10 * np.log10(power.sum(axis=1) / (power @ NARROW.mel.T + 1).min(axis=1))
    assert errors[range_db <= RESOLVED_RANGE_DB].max() <= FRAME_ERROR_BOUND < errors.max()


def test_level_moves_only_the_first_static_and_the_energy():
    sound = np.random.default_rng(2).integers(-10, 11, 2000)  # peaks at -70 dBFS
    change = features(8000, 3276 * sound) - features(8000, sound)
    expected = np.zeros(27)
    expected[[0, 26]] = np.sqrt(20) * 2 * np.log(3276), 20 * np.log10(3276)
    assert np.abs(change.mean(axis=0) - expected).max() < 0.05


def test_energy_reads_as_documented():
    assert not features(8000, np.zeros(800))[:, :26].any()
    assert features(8000, np.zeros(800))[:, 26] == pytest.approx(13, abs=0.1)
    assert features(8000, sine(8000, 1000, 32767))[:, 26] == pytest.approx(125, abs=0.2)


def test_a_tone_lands_in_its_mel_band():
    mels = 1127 * np.log1p(np.array([100, 3800]) / 700)
    for band, centre_hz in enumerate(700 * np.expm1(np.linspace(*mels, 22)[1:-1] / 1127)):
        assert np.argmax(features(8000, sine(8000, centre_hz, 1000))[0, :13] @ NARROW.dct) == band


def test_deltas_are_slopes_a_frame():
    swell = sine(8000, 1000, 100, 0.2) * np.exp(np.arange(1600) / 400)
    assert np.diff(features(8000, swell)[:, 26]) == pytest.approx(20 * np.log10(np.e) / 5, abs=0.05)
    ramp = np.tile(np.random.default_rng(3).normal(0, 100, 80), 20) * np.exp(np.arange(1600) / 400)
    assert features(8000, ramp)[2:-2, 13] == pytest.approx(np.sqrt(20) * 2 / 5, abs=0.02)


@pytest.mark.parametrize("rate", DEVICE_RATES_HZ)
def test_a_steady_clip_has_no_edges(rate):
    frames = features(rate, np.tile(np.random.default_rng(4).normal(5000, 3000, rate // 100), 10))
    assert len(frames) == 8
    assert np.abs(frames - frames[4]).max() < 0.01
    assert np.abs(frames[:, 13:26]).max() < 0.01


@pytest.mark.parametrize("rate", DEVICE_RATES_HZ[1:])
def test_speech_has_the_same_features_at_every_rate(rate, data):
    sound, file_hz = soundfile.read(min((data / "speech").glob("*.flac")), frames=64000)
    wide, narrow = (features(hz, 32768 * soxr.resample(sound, file_hz, hz, "VHQ")) for hz in (rate, 8000))
    assert (np.sqrt(np.mean((wide - narrow) ** 2, axis=0)) < 0.15 * narrow.std(axis=0)).all()


@pytest.mark.parametrize("rate", DEVICE_RATES_HZ[1:])
def test_decimation_passes_the_bands_and_stops_their_aliases(rate):
    for hz in (200, 1000, 3400):
        energy_db = features(8000, sine(8000, hz, 20000))[:, 26]
        assert features(rate, sine(rate, hz, 20000))[:, 26] == pytest.approx(energy_db, abs=0.1)
        assert (features(rate, sine(rate, 8000 - hz, 20000))[:, 26] < energy_db - 50).all()


@pytest.mark.parametrize("kind", [FixedFrontend, reference.ReferenceFrontend])
@given(st.lists(st.integers(0, 4), max_size=6))
def test_streaming_equals_one_call(kind, sizes):
    design = design_frontend(16000)
    hops = np.random.default_rng(5).integers(-9999, 9999, (sum(sizes), 160)).astype(np.int16)
    frontend = kind(design)
    streamed = np.concatenate([frontend.process(part.ravel()) for part in np.split(hops, np.cumsum(sizes))])
    assert len(streamed) == max(len(hops) - design.lag_hops, 0)
    frames = np.concatenate([streamed, frontend.flush()])
    assert len(frames) == max(len(hops) - 2, 0)
    again = np.concatenate([frontend.process(hops.ravel()), frontend.flush()])
    np.testing.assert_allclose(again, frames, atol=1e-9)


@pytest.mark.parametrize("kind", [FixedFrontend, reference.ReferenceFrontend])
def test_refuses_part_of_a_hop(kind):
    with pytest.raises(ValueError, match="whole hops"):
        kind(NARROW).process(np.zeros(81, np.int16))


def test_refuses_a_rate_that_it_cannot_decimate():
    with pytest.raises(InputError, match="44100"):
        design_frontend(44100)


def check_c(mfcc, folder, name, rate, flags=(), **options):
    """One long clip, and then short ones, each in the state that the last flush left."""
    design = design_frontend(rate)
    sounds = hard_sounds(design)
    flags = ["-pedantic", "-Wshadow", *flags]
    with mfcc.start_ours(design, TARGETS[name], folder, flags=flags, **options) as program:
        for clip in [
            sounds,
            *(sounds[15 * design.hop_samples :][: n * design.hop_samples] for n in range(8)),
        ]:
            frames = np.frombuffer(program.call(mfcc.FLUSH, clip.tobytes()), np.int16)
            np.testing.assert_array_equal(frames.reshape(-1, 27), clip_features(design, clip))


@pytest.mark.parametrize(("name", "rate"), [*((name, 16000) for name in TARGETS), ("cortex-m4", 48000)])
def test_c_equals_model(mfcc, tmp_path, name, rate):
    check_c(mfcc, tmp_path, name, rate)


@pytest.mark.parametrize("rate", DEVICE_RATES_HZ)
def test_c_has_no_undefined_behaviour(mfcc, tmp_path, rate):
    check_c(mfcc, tmp_path, "portable", rate, sanitize=True)


@pytest.mark.parametrize(("level", "rate"), [("-O0", 16000), ("-Os", 24000), ("-O3", 8000)])
@pytest.mark.parametrize("name", ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"])
def test_gcc_gives_the_same_bits(mfcc, tmp_path, name, level, rate):
    compiler = GCC[TARGETS[name].isa]
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    check_c(mfcc, tmp_path, name, rate, [level], compiler=compiler)


def test_fits_its_budget_on_the_m4(mfcc, tmp_path):
    design = design_frontend(16000)
    with mfcc.start_ours(design, TARGETS["cortex-m4"], tmp_path) as program:
        cost = program.measure("bench_frontend_process", mfcc.PROCESS, hard_sounds(design).tobytes())
    assert 100 * cost.instructions.max() <= 1_600_000
