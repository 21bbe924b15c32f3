"""Fits the Gaussians to one utterance's level and noise.

Powers add, so in each mel band a mean x becomes x + log(1 + exp(noise - x)), of which the share
1 / (1 + exp(noise - x)) is speech. Deltas shrink by the mean share, and variances mix by it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Floats, Ints
from ..words.model import MIXTURES, WORD_STATES, Hmms
from .decoder_gaussians import FEATURE_BITS, Gaussians, quantise
from .frontend import BANDS, DIMENSIONS, FEATURE_SCALES, RATE_HZ, STATICS, design_frontend

LOUD_FRAMES = 8  # the loudest give the level
QUIET_PART = 3  # the quietest third gives the noise
NOISE_PRIOR_FRAMES = 8  # the weight of the trained silence in the noise's variance
BROAD_NOISE = 4  # the variance of silence's second Gaussian, over that of its first
MOST_NOISE_RATIO = 8  # of its variance to a Gaussian's in their mix; more would magnify the share's rounding
MOST_RESIDUAL = 4  # standard units
MOST_MASKING = 32  # of the noise over a mean, in powers of two
VARIANCE_RANGE_Q14 = (80, 65535)


class Transform(NamedTuple):
    """A matrix whose product with any int16 vector fits 32 bits before the shift."""

    table: Ints
    shift: int

    @classmethod
    def of(cls, real: Floats, gain_bits: int) -> Self:
        most = max(np.abs(real).sum(1).max(), 2 * np.abs(real).max())
        bits = min(int(np.log2(65000 / most)), 30 + gain_bits)
        return cls(np.rint(real * 2.0**bits).astype(np.int64), bits - gain_bits)

    def real(self, gain_bits: int) -> Floats:
        return self.table / 2.0 ** (self.shift + gain_bits)


@dataclass(frozen=True, eq=False)
class Masking:
    gaussians: Gaussians  # of the features less their centres
    centres: Ints  # [dimensions], in the front end's integers; an utterance's level takes the place of c0's
    to_bands: Transform  # from the statics in Q12 to log2 of the bands' powers in Q9
    from_bands: Transform

    @classmethod
    def of(cls, hmms: Hmms) -> Self:
        states = (hmms.weights[..., None] * hmms.means).sum(1)[:-1]
        level = states[:, 0].reshape(-1, WORD_STATES).max(1).mean()
        centres = np.r_[level, states[:, 1:STATICS].mean(0), np.zeros(DIMENSIONS - STATICS)]
        integers = np.clip(quantise(centres * FEATURE_SCALES, 0), -32768, 32767)
        weights = np.vstack([hmms.weights[:-1], np.full(MIXTURES, 1 / MIXTURES)])
        gaussians = Gaussians.of(replace(hmms, means=hmms.means - integers / FEATURE_SCALES, weights=weights))
        # Each row mirrors itself exactly, so that the C needs only half of the products.
        half, signs = design_frontend(RATE_HZ).dct[:, : BANDS // 2], (-1) ** np.arange(STATICS)[:, None]
        dct, units = np.hstack([half, signs * half[:, ::-1]]), gaussians.units[:STATICS] / np.log(2)
        return cls(
            gaussians, integers, Transform.of(dct.T * units, -3), Transform.of(dct / units[:, None], 3)
        )

    @property
    def variances_q14(self) -> Ints:
        """[the words' Gaussians, dimensions]."""
        return self._variances_q14[:-MIXTURES]

    @property
    def silence_q14(self) -> Ints:
        """The prior on the noise's variance."""
        narrowest: Ints = self._variances_q14[-MIXTURES:].min(0)
        return narrowest

    @property
    def lower_halves(self) -> tuple[Ints, Ints]:
        return self.to_bands.table[: BANDS // 2], self.from_bands.table[:, : BANDS // 2]

    @property
    def weights_q13(self) -> Ints:
        return quantise(self.gaussians.log_weights, 13)

    @property
    def integers(self) -> dict[str, int]:
        return {
            "loud_frames": LOUD_FRAMES,
            "quiet_part": QUIET_PART,
            "noise_prior_frames": NOISE_PRIOR_FRAMES,
            "broad_noise": BROAD_NOISE,
            "most_noise_ratio": MOST_NOISE_RATIO,
            "most_residual_q12": MOST_RESIDUAL << FEATURE_BITS,
            "most_masking_q9": MOST_MASKING << 9,
            "least_variance_q14": VARIANCE_RANGE_Q14[0],
            "most_variance_q14": VARIANCE_RANGE_Q14[1],
            "to_bands_shift": self.to_bands.shift,
            "from_bands_shift": self.from_bands.shift,
        }

    @property
    def _variances_q14(self) -> Ints:
        return np.clip(quantise(self.gaussians.inverses**-2.0, 14), *VARIANCE_RANGE_Q14)
