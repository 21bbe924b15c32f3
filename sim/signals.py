"""Test sounds, all synthetic and seeded."""

import numpy as np

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.chain import Design
from stapes.generator.design.speech import speech_spectrum

_VOWELS_HZ = np.array(
    [[730, 1090, 2440], [270, 2290, 3010], [300, 870, 2240], [530, 1840, 2480], [570, 840, 2410]]
)


def to_samples(signal: Floats) -> Samples:
    return np.floor(signal + 0.5).clip(-32768, 32767).astype(np.int16)


def at_level(signal: Floats, level_db_spl: float, full_scale_db_spl: float) -> Floats:
    """Scale to an RMS level, where a full-scale sine has `full_scale_db_spl`."""
    return signal * (
        32768 / np.sqrt(2 * np.mean(signal**2)) * 10 ** ((level_db_spl - full_scale_db_spl) / 20)
    )


def whole_blocks(samples: Samples, block: int) -> Samples:
    return np.pad(samples, (0, -len(samples) % block))


def speech_like(seconds: float, sample_rate_hz: int, seed: int = 0) -> Floats:
    """Voiced syllables with formants, hisses and pauses: the spectrum and rhythm of speech, and no words."""
    rng = np.random.default_rng(seed)
    parts: list[Floats] = []
    while sum(map(len, parts)) < seconds * sample_rate_hz:
        parts.append(_vowel(rng, sample_rate_hz))
        hiss = np.diff(rng.standard_normal(sample_rate_hz // 12))
        parts.append(hiss * np.hanning(len(hiss)) * rng.uniform(0, 0.2))
        parts.append(np.zeros(int(rng.choice([0, 0.03, 0.2]) * sample_rate_hz)))
    signal = np.concatenate(parts)[: int(seconds * sample_rate_hz)]
    return signal + 0.003 * rng.standard_normal(len(signal))


def speech_noise(seconds: float, sample_rate_hz: int) -> Floats:
    """Steady noise with the long-term spectrum of speech."""
    length = int(seconds * sample_rate_hz)
    density = np.interp(np.fft.rfftfreq(length, 1 / sample_rate_hz), *speech_spectrum(sample_rate_hz))
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, len(density))
    return np.fft.irfft(np.sqrt(density) * np.exp(1j * phases), length)


def _vowel(rng: np.random.Generator, rate: int) -> Floats:
    length = int(rng.uniform(0.12, 0.28) * rate)
    pitch_hz = rng.uniform(100, 210) * np.linspace(1.05, 0.95, length)
    harmonics = np.arange(1, int(min(0.45 * rate, 7000) / pitch_hz[0]))
    hz, formants = harmonics[:, None] * pitch_hz.mean(), rng.choice(_VOWELS_HZ)
    strength = (1 / np.hypot(1, (hz - formants) / 90)).sum(axis=1) / np.hypot(1, hz[:, 0] / 900)
    voice = strength @ np.sin(np.outer(harmonics, 2 * np.pi * np.cumsum(pitch_hz) / rate))
    return voice / voice.std() * np.hanning(length) ** 0.5 * rng.uniform(0.4, 1.4)


def adversarial(design: Design) -> Samples:
    """What breaks fixed-point code: the least and largest values, and the signs that fill an accumulator."""
    rate, rng = design.device.sample_rate_hz, np.random.default_rng(1)
    n = np.arange(rate // 10)
    parts = [0 * n, n == 0, rng.integers(-1, 2, len(n)), 0 * n - 32768, 0 * n + 32767, 32767 * (n == 5)]
    parts += [np.where(n // half % 2, 32767, -32768) for half in (1, 2, 37)]
    for stage in (design.stages.compensation, design.stages.canceller):
        if stage:
            signs = np.where(stage.taps.integers[::-1] < 0, 32767, -32768)
            parts += [np.resize(signs, len(n)), np.resize(-1 - signs, len(n))]
    parts += [rng.integers(-32768, 32768, len(n)), 0 * n, 32767 * np.sin(np.pi * n**2 / (2 * len(n))), 0 * n]
    swell = np.geomspace(1, 32768, 4 * len(n))  # takes every level, and so every shift, in turn
    return to_samples(np.concatenate([*parts, swell * rng.standard_normal(len(swell))]))


def grazes(taps: Floats, limit: int, sample_rate_hz: int) -> Samples:
    """Clicks that the filter takes to just either side of the limit, each after a full release."""
    draws = np.random.default_rng(3).standard_normal((20000, 3))
    shapes = np.array([np.pad(taps, (lag, 2 - lag)) for lag in range(3)])
    clicks = to_samples(draws * limit / np.maximum(np.abs(draws @ shapes).max(axis=1, keepdims=True), 1e-9))
    over = np.abs(clicks @ shapes).max(axis=1) - limit
    chosen = clicks[[np.abs(over - steps).argmin() for steps in (-0.4, 0.1, 0.3, 0.6, 1, 2)]]
    spaced = np.pad(np.vstack([chosen, -chosen.clip(-32767)]), [(0, 0), (0, sample_rate_hz // 20)])
    return np.pad(spaced.ravel(), (sample_rate_hz // 8, 0))
