"""The trained states in standard units, where each feature has a spread of about 1, and as integers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Ints
from ..words.model import Hmms
from .frontend import DIMENSIONS, FEATURE_SCALES

FEATURE_BITS = 12
GAIN_BITS = 6
INVERSE_BITS = 10

MOST_FEATURE = 8  # what int16 holds
MOST_MEAN = 4
DEVIATION_RANGE = (0.07, 2.0)  # half the least still has an inverse that fits int16
MOST_Z = 8  # deviations; one wild feature costs a frame no more than this


def quantise(values: Floats | float, bits: int) -> Ints:
    return np.floor(np.asarray(values) * 2.0**bits + 0.5).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Gaussians:
    gains_q6: Ints  # [dimensions]: from the front end's integers to standard units in Q12
    units: Floats  # [dimensions]: one standard unit, in natural ones
    means: Floats  # [gaussians, dimensions]
    inverses: Floats  # [gaussians, dimensions], of the deviations
    log_weights: Floats  # [gaussians]
    log_stay: Floats  # [states]
    log_leave: Floats  # [states]

    @classmethod
    def of(cls, hmms: Hmms) -> Self:
        means, deviations = (
            hmms.means.reshape(-1, DIMENSIONS),
            np.sqrt(hmms.variances).reshape(-1, DIMENSIONS),
        )
        spread = np.max(
            [
                np.sqrt(np.mean(means**2 + deviations**2, 0)),
                np.abs(means).max(0) / MOST_MEAN,
                deviations.max(0) / DEVIATION_RANGE[1],
            ],
            0,
        )
        one = 2.0 ** (FEATURE_BITS + GAIN_BITS) / np.asarray(FEATURE_SCALES)[:DIMENSIONS]
        gains_q6 = np.clip(np.floor(one / spread), 1, 32767).astype(np.int64)
        units = one / gains_q6
        # These floors keep a path's cost within 32 bits, whatever the model holds.
        weights, stay = np.maximum(hmms.weights, 1e-6), np.clip(hmms.stay, 1e-6, 1 - 1e-6)
        return cls(
            gains_q6,
            units,
            np.clip(means / units, -MOST_MEAN, MOST_MEAN),
            1 / np.clip(deviations / units, *DEVIATION_RANGE),
            np.log(weights).ravel(),
            np.log(stay),
            np.log1p(-stay),
        )

    @property
    def means_q12(self) -> Ints:
        return quantise(self.means, FEATURE_BITS)

    @property
    def inverses_q10(self) -> Ints:
        return quantise(self.inverses, INVERSE_BITS)

    @property
    def centres_q6(self) -> Ints:
        """Each mean in its own deviations: rounded down, as the features are, so that the biases cancel."""
        return self.means_q12 * self.inverses_q10 >> 16

    @property
    def doubled_centres_q6(self) -> Ints:
        return 2 * self.centres_q6

    @property
    def peaks_q13(self) -> Ints:
        """Each Gaussian's log density at its mean, less the term in pi that all share."""
        return quantise(self.log_weights + np.log(self.inverses_q10 / 2**INVERSE_BITS).sum(1), 13)

    @property
    def stay_q8(self) -> Ints:
        return quantise(self.log_stay, 8)

    @property
    def leave_q8(self) -> Ints:
        return quantise(self.log_leave, 8)
