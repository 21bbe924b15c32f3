"""The band engine on whole batches in JAX, a row a signal, with the device's timing."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from stapes.generator.design.analysis import EMPHASIS_BITS, FLOOR_BITS, LEAST_LEVEL, Analysis
from stapes.generator.design.bands import Bands

from .loss import windows


def levels(analysis: Analysis, signals: Array) -> Array:
    hop, length = analysis.framing.hop, len(analysis.window)
    padded = jnp.pad(signals, [(0, 0), (1 + length - analysis.framing.step, 0)])
    emphasised = padded[:, 1:] - analysis.emphasis_q7 / 2**EMPHASIS_BITS * padded[:, :-1]
    frames = windows(emphasised, length, hop)[:, : signals.shape[1] // hop] * analysis.window
    spectra = jnp.fft.rfft(frames, length + analysis.lags)
    to_lags = np.fft.irfft(np.eye(spectra.shape[2]))[:, : analysis.lags]
    table = np.column_stack([to_lags @ analysis.table.T, to_lags[:, 0] / 2**FLOOR_BITS])
    products = (spectra.real**2 + spectra.imag**2) @ table
    variances = analysis.scales * jnp.maximum(products[..., :-1], products[..., -1:])
    return jnp.log2(jnp.maximum(variances, 2.0**LEAST_LEVEL))


def filtered(bands: Bands, gains: Array, signals: Array) -> Array:
    """The output is in line with the input, and a little shorter."""
    hop, half = bands.framing.hop, bands.taps // 2
    early = bands.delay_samples - (hop - bands.framing.step)
    taps = np.array([bands.response(row) for row in np.eye(bands.count)])
    responses = np.fft.rfft(np.roll(np.pad(taps, [(0, 0), (0, 3 * hop - bands.taps)]), -half, axis=1)).real
    frames = windows(jnp.pad(signals, [(0, 0), (early + half, 2 * hop)]), 3 * hop, hop)[:, : gains.shape[1]]
    out = jnp.fft.irfft(jnp.fft.rfft(frames) * (gains @ responses))[..., half : half + hop]
    return out.reshape(len(signals), -1)[:, early:]
