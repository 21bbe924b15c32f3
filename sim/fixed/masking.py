"""Fits the Gaussians to one utterance's level and noise."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.frontend import BANDS, DIMENSIONS, STATICS
from stapes.generator.design.masking import Masking
from stapes.generator.words.model import MIXTURES

from ..jit import jit
from .decoder_search import Table
from .ops import exp2_q14, int16, int32, log2_q9, round_shift

_LN2_Q14 = 11357


class Constants(NamedTuple):
    loud_frames: int
    quiet_part: int
    noise_prior_frames: int
    broad_noise: int
    most_noise_ratio: int
    most_residual_q12: int
    most_masking_q9: int
    least_variance_q14: int
    most_variance_q14: int
    to_bands_shift: int
    from_bands_shift: int


class Scene(NamedTuple):
    centres: Ints
    gains_q6: Ints
    trained_q12: Ints
    variances_q14: Ints
    silence_q14: Ints
    weights_q13: Ints
    to_bands: Ints
    from_bands: Ints
    noise_q12: Ints  # the last utterance's mean
    noise_q14: Ints  # and variance
    means_q12: Ints  # of every Gaussian in that noise
    rises_q9: Ints


def create(design: Masking) -> Scene:
    trained = design.gaussians
    return Scene(
        design.centres,
        trained.gains_q6,
        trained.means_q12,
        design.variances_q14,
        design.silence_q14,
        design.weights_q13,
        np.ascontiguousarray(design.to_bands.table),
        np.ascontiguousarray(design.from_bands.table),
        np.zeros(DIMENSIONS, np.int64),
        np.zeros(DIMENSIONS, np.int64),
        np.zeros_like(trained.means_q12),
        np.zeros(BANDS, np.int64),
    )


def reset(scene: Scene) -> None:
    scene.noise_q12[:], scene.noise_q14[:] = 0, scene.silence_q14
    scene.noise_q12[0] = -32768


@jit
def clip(x: int, most: int) -> int:
    return min(max(x, -most), most)


@jit
def round_divide(a: int, b: int) -> int:
    """To the nearest integer, ties away from zero."""
    size = int32(abs(a) + b // 2) // b
    return -size if a < 0 else size


@jit
def _saturate(x: int) -> int:
    return min(max(x, -32768), 32767)


@jit
def observe(
    c: Constants, scene: Scene, frames: Ints, ranked: Ints, channel_q12: Ints, features: Ints
) -> None:
    """Measures the noise, and takes the level and the channel out. `ranked` is the energies, sorted."""
    loud_q7, quiet_q7 = ranked[len(frames) - c.loud_frames], ranked[len(frames) // c.quiet_part]
    level = loud = quiet = 0
    for t in range(len(frames)):
        quiet += frames[t, -1] <= quiet_q7
        if frames[t, -1] >= loud_q7:
            level, loud = level + frames[t, 0], loud + 1
    for d in range(DIMENSIONS):
        centre = scene.centres[d] if d else round_divide(level, loud)
        shift_q12, total = channel_q12[d - 1] if 0 < d < STATICS else 0, 0
        for t in range(len(frames)):
            scaled_q12 = round_shift(int32((frames[t, d] - centre) * scene.gains_q6[d]), 6)
            features[t, d] = _saturate(scaled_q12 - shift_q12)
            total += features[t, d] * (frames[t, -1] <= quiet_q7)
        scene.noise_q12[d] = round_divide(total, quiet) if d < STATICS else 0
        squares_q14 = c.noise_prior_frames * scene.silence_q14[d]
        for t in range(len(frames)):
            if frames[t, -1] <= quiet_q7:
                squares_q14 += round_shift(
                    clip(features[t, d] - scene.noise_q12[d], c.most_residual_q12) ** 2, 10
                )
        scene.noise_q14[d] = min(round_divide(squares_q14, quiet + c.noise_prior_frames), c.most_variance_q14)


@jit
def _mask(c: Constants, scene: Scene, mean_q12: Ints) -> int:
    """Adds the noise to a mean, and returns the share that is speech."""
    shares_q14 = 0
    for band in range(BANDS):
        total = 0
        for d in range(STATICS):
            total += scene.to_bands[band, d] * _saturate(scene.noise_q12[d] - mean_q12[d])
        excess_q9 = min(round_shift(int32(total), c.to_bands_shift), c.most_masking_q9)
        rise_q9 = max(excess_q9, 0) + log2_q9(16384 + exp2_q14(-abs(excess_q9))) - 14 * 512
        scene.rises_q9[band] = int16(rise_q9)
        shares_q14 += exp2_q14(-rise_q9)
    share_q14 = int32(shares_q14 * (65536 // BANDS)) >> 16
    for d in range(STATICS):
        total = 0
        for band in range(BANDS):
            total += scene.from_bands[d, band] * scene.rises_q9[band]
        mean_q12[d] = _saturate(mean_q12[d] + round_shift(int32(total), c.from_bands_shift))
        mean_q12[STATICS + d] = int16(round_shift(mean_q12[STATICS + d] * share_q14, 14))
    return share_q14


@jit
def fit(c: Constants, scene: Scene, offsets_q12: Ints, scales_q12: Ints, table: Table) -> None:
    """Every Gaussian in the noise. Those of silence are the noise itself, at two widths."""
    for g in range(len(scene.means_q12)):
        mean_q12, spoken, share_q14, logs_q9 = scene.means_q12[g], g < len(scene.variances_q14), 0, 0
        for d in range(DIMENSIONS):
            if spoken:
                mean_q12[d] = _saturate(scene.trained_q12[g, d] + offsets_q12[g // MIXTURES, d])
            else:
                mean_q12[d] = scene.noise_q12[d]
        if spoken:
            share_q14 = _mask(c, scene, mean_q12)
        for d in range(DIMENSIONS):
            variance_q14 = scene.noise_q14[d]
            if spoken:
                speech_q14 = min(
                    round_shift(scene.variances_q14[g, d] * scales_q12[d], 12), c.most_variance_q14
                )
                variance_q14 = min(variance_q14, c.most_noise_ratio * speech_q14)
                variance_q14 += round_shift(int32(share_q14 * (speech_q14 - variance_q14)), 14)
            elif g % MIXTURES:
                variance_q14 = min(c.broad_noise * variance_q14, c.most_variance_q14)
            log_q9 = 7 * 512 - round_shift(log2_q9(max(variance_q14, c.least_variance_q14)), 1)
            inverse_q10 = exp2_q14(log_q9 - 4 * 512)
            table.inverses_q10[d, g], table.centres_q6[d, g] = inverse_q10, mean_q12[d] * inverse_q10 >> 16
            logs_q9 += log_q9
        table.peaks_q13[g] = scene.weights_q13[g] + (int32(logs_q9 * _LN2_Q14) >> 10)
