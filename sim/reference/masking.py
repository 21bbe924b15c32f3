"""Fits the Gaussians to one utterance's level and noise."""

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.decoder_gaussians import MOST_FEATURE
from stapes.generator.design.frontend import DIMENSIONS, FEATURE_SCALES, STATICS
from stapes.generator.design.masking import (
    BROAD_NOISE,
    LOUD_FRAMES,
    MOST_MASKING,
    MOST_NOISE_RATIO,
    MOST_RESIDUAL,
    NOISE_PRIOR_FRAMES,
    QUIET_PART,
    VARIANCE_RANGE_Q14,
    Masking,
)
from stapes.generator.words.model import MIXTURES


class Scene:
    """The last utterance's noise, in standard units. At first there is next to none."""

    def __init__(self, design: Masking) -> None:
        self._design = design
        self._mean = np.r_[-MOST_FEATURE, np.zeros(DIMENSIONS - 1)]
        self._variance = self._silence = design.silence_q14 / 2**14

    def observe(self, frames: Floats, channel: Floats) -> Floats:
        """Measures the noise, and returns the features less the level and the channel."""
        energies, ranked = frames[:, -1], np.sort(frames[:, -1])
        centres = self._design.centres / FEATURE_SCALES
        centres[0] = frames[energies >= ranked[-LOUD_FRAMES], 0].mean()
        features = (frames[:, :DIMENSIONS] - centres) / self._design.gaussians.units
        features[:, 1:STATICS] -= channel
        features = _held(features)
        quiet = features[energies <= ranked[len(frames) // QUIET_PART]]
        self._mean = np.r_[quiet[:, :STATICS].mean(0), np.zeros(DIMENSIONS - STATICS)]
        squares = (np.clip(quiet - self._mean, -MOST_RESIDUAL, MOST_RESIDUAL) ** 2).sum(0)
        variance = (squares + NOISE_PRIOR_FRAMES * self._silence) / (len(quiet) + NOISE_PRIOR_FRAMES)
        self._variance = np.minimum(variance, VARIANCE_RANGE_Q14[1] / 2**14)
        return features

    def gaussians(self, offsets: Floats, scales: Floats) -> tuple[Floats, Floats]:
        """The means and inverse deviations in this noise, for a voice's offsets and variances' scales."""
        design, (least, most) = self._design, np.array(VARIANCE_RANGE_Q14) / 2**14
        means = _held(design.gaussians.means[:-MIXTURES] + np.repeat(offsets, MIXTURES, 0))
        excess = _held(self._mean - means)[:, :STATICS] @ design.to_bands.real(-3).T
        rises = np.logaddexp2(0, np.minimum(excess, MOST_MASKING))
        share = np.exp2(-rises).mean(1, keepdims=True)
        means[:, :STATICS] += rises @ design.from_bands.real(3).T
        means[:, STATICS:] *= share
        speech = np.minimum(design.variances_q14 / 2**14 * scales, most)
        noise = np.minimum(self._variance, MOST_NOISE_RATIO * speech)
        variances = np.vstack(
            [share * speech + (1 - share) * noise, self._variance, BROAD_NOISE * self._variance]
        )
        return np.vstack([_held(means), self._mean, self._mean]), np.clip(variances, least, most) ** -0.5


def _held(values: Floats) -> Floats:
    return np.clip(values, -MOST_FEATURE, MOST_FEATURE)
