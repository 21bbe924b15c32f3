"""Differentiable stand-ins for PESQ and STOI, in JAX. They steer a search; only the real ones score it.

Each takes clean speech and a system's output, a row an utterance, in line with each other. The speech has
an active level of at least 1.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from stapes.generator.arrays import Floats

from .sounds import RATE

_SIZE = 512
_LEAST_POWER = 2000  # so that a stretch with little speech is not turned up without limit
_HZ = np.fft.rfftfreq(_SIZE, 1 / RATE)


def windows(x: Array, size: int, hop: int) -> Array:
    """Along the second axis. `size` is a multiple of `hop`."""
    pieces = x[:, : x.shape[1] // hop * hop].reshape(len(x), -1, hop, *x.shape[2:])
    count = pieces.shape[1] - size // hop + 1
    return jnp.concatenate([pieces[:, i : i + count] for i in range(size // hop)], axis=2)


def _powers(x: Array, size: int) -> Array:
    spectra = jnp.fft.rfft(windows(x, size, size // 2) * np.hanning(size), _SIZE)
    return spectra.real**2 + spectra.imag**2


def _power(x: Array, exponent: float) -> Array:
    """Several times as fast as `**` on a CPU."""
    return jnp.exp(exponent * jnp.log(x))


def _norm(x: Array, order: int, axis: int) -> Array:
    return (jnp.mean(x**order, axis) + 1e-12) ** (1 / order)


def _bark_bands() -> tuple[Floats, Floats, Floats]:
    """A matrix from bins to power for each Bark, and the bands' widths, and thresholds of hearing."""
    bark = 7 * np.arcsinh(_HZ / 650)
    band = np.unique(np.floor(bark[1:] / 0.45), return_inverse=True)[1]
    members = np.vstack([np.zeros(band.max() + 1), np.eye(band.max() + 1)[band]])
    widths, centres_hz = np.gradient(bark) @ members, _HZ @ members / members.sum(axis=0)
    threshold_db = np.interp(
        np.log(centres_hz), np.log([31, 125, 250, 500, 1e3, 3e3, 8e3]), [64, 31, 17, 5, 0, -6, -2]
    )
    return members / widths, widths, 10 ** (threshold_db / 10)


_TO_BARK, _WIDTHS, _THRESHOLD = _bark_bands()


def _heard(x: Array) -> Array:
    """Power by frame and Bark band, at a fixed listening level."""
    powers = _powers(x, _SIZE)
    level = jnp.mean(powers @ ((_HZ > 350) & (_HZ < 3250)), axis=1)[:, None, None]
    return (powers * (_HZ**4 / (_HZ**4 + 100**4))) @ _TO_BARK * (6e8 / (level + _LEAST_POWER))


def _loudness(power: Array) -> Array:
    return 0.187 * (2 * _THRESHOLD) ** 0.23 * jnp.maximum(_power(0.5 + 0.5 * power / _THRESHOLD, 0.23) - 1, 0)


def quality(speech: Array, out: Array) -> Array:
    """The outline of ITU-T P.862's perceptual model, without its time alignment.

    The bands are simpler, and the disturbances count 15% more so that the scores come near PESQ's.
    """
    clean, heard = _heard(speech), _heard(out)
    active = clean.sum(axis=2, keepdims=True) > 1e7
    colour = [jnp.mean(x * active, axis=1, keepdims=True) + 1000 for x in (heard, clean)]
    clean *= jnp.clip(colour[0] / colour[1], 0.01, 100)
    total = clean.sum(axis=2, keepdims=True)
    gain = (total + 5e3) / (heard.sum(axis=2, keepdims=True) + 5e3)
    heard *= jnp.clip(0.8 * gain + 0.2 * jnp.concatenate([gain[:, :1], gain[:, :-1]], axis=1), 3e-4, 5)

    loud = _loudness(clean), _loudness(heard)
    error = jnp.maximum(jnp.abs(loud[1] - loud[0]) - 0.25 * jnp.minimum(*loud), 0) * _WIDTHS
    ratio = _power((heard + 50) / (clean + 50), 1.2)
    added = jnp.minimum(ratio, 12) * jnp.clip(ratio - 2.5, 0, 1)
    frames = jnp.sqrt((error**2).sum(axis=2) * _WIDTHS.sum() + 1e-6), (error * added).sum(axis=2)
    weight = ((total[..., 0] + 1e5) / 1e7) ** -0.04
    both, extra = (_norm(_norm(windows(jnp.minimum(x * weight, 45), 20, 10), 6, 2), 2, 1) for x in frames)
    return 1 + 4 / (1 + jnp.exp(3.8224 - 1.3669 * (4.5 - 0.115 * both - 0.0355 * extra)))


def intelligibility(speech: Array, out: Array, frame: int = 410) -> Array:
    """The correlation of third-octave envelopes over 384 ms, where there is speech."""
    span = round(2 * 0.384 * RATE / frame)
    thirds = np.abs(np.log2(_HZ[:, None] / 150 + 1e-9) * 3 - np.arange(15)) < 0.5
    clean, heard = (jnp.sqrt(_powers(x, frame) @ thirds + 1e-3) for x in (speech, out))
    power = (clean**2).sum(axis=2, keepdims=True)
    active = windows(power > power.max(axis=1, keepdims=True) / 1e4 + 1, span, span // 3)
    clean, heard = (windows(x, span, span // 3) * active for x in (clean, heard))

    def unit(x: Array) -> Array:
        return x / jnp.sqrt((x**2).sum(axis=2, keepdims=True) + 1e-9)

    def centred(x: Array) -> Array:
        return unit((x - x.sum(axis=2, keepdims=True) / (active.sum(axis=2, keepdims=True) + 1e-9)) * active)

    clean, heard = unit(clean), jnp.minimum(unit(heard), 6.6 * unit(clean))
    return jnp.average(
        (centred(clean) * centred(heard)).sum(axis=2).mean(axis=2), 1, active.mean(axis=(2, 3)) + 1e-9
    )


def snr_db(speech: Array, out: Array) -> Array:
    """Up to 30 dB."""
    return -10 * jnp.log10(
        ((out - speech) ** 2).sum(axis=1) / ((speech**2).sum(axis=1) + 0.05 * out.shape[1]) + 1e-3
    )


def kept_db(wanted: Array, out: Array) -> Array:
    """The mean gain of the wanted sound, by quarter seconds. Noise that passes with it costs nothing."""
    found, power = (windows(x * wanted, 4096, 4096).mean(axis=2) for x in (out, wanted))
    return 20 * jnp.log10((jnp.clip(found, 0, power) + 0.03) / (power + 0.03)).mean(axis=1)


def spectral_error(speech: Array, out: Array) -> Array:
    """Of compressed magnitudes, for speech at an active level of 1. Unlike PESQ, it forgives no equaliser."""
    clean, heard = (jnp.sqrt(jnp.sqrt(_powers(x, _SIZE) / _SIZE + 1e-6)) for x in (speech, out))
    return jnp.mean((heard - clean) ** 2 + 3 * (jnp.sqrt(heard) - jnp.sqrt(clean)) ** 2, axis=(1, 2))
