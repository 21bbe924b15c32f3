"""Noise for the copies of the takes that make a model robust."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats


def coloured_noises(sample_rate_hz: int) -> list[Floats]:
    """Sixteen seeded noises of 4 s, from white to brown, each with its own broad humps and slow swell."""
    rng, length = np.random.default_rng(0), 4 * sample_rate_hz
    octaves = np.log2(np.maximum(np.fft.rfftfreq(length, 1 / sample_rate_hz), 60))

    def wander(where: Floats, knots: int, deviation_db: float) -> Floats:
        return np.interp(where, np.linspace(where[0], where[-1], knots), rng.normal(0, deviation_db, knots))

    noises = []
    for slope_db in np.linspace(0, -6, 16):
        shape_db = slope_db * octaves + wander(octaves, 8, 4)
        steady = np.fft.irfft(np.fft.rfft(rng.standard_normal(length)) * 10 ** (shape_db / 20))
        noises.append(steady * 10 ** (wander(np.arange(float(length)), 20, 2) / 20))
    return noises


def excerpt(noises: Sequence[Floats], length: int, power: float, rng: np.random.Generator) -> Floats:
    """A stretch of one of the noises, which loop, at that mean power unless it is silent."""
    noise = noises[int(rng.integers(len(noises)))]
    piece = noise[(rng.integers(len(noise)) + np.arange(length)) % len(noise)]
    return piece * np.sqrt(power / (np.mean(piece**2) or 1))
