"""The `tracker` gain rule: follow each band's noise, and pass what stands above it.

It works on levels, log2 of a variance, so it needs no division and is the same at every loudness.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from .analysis import LEAST_LEVEL, LEVEL_BITS, Analysis
from .framing import Task
from .taps import quantise

# The noise is raised to the least level of the last few spans. That bounds the time to follow any rise.
SPANS = 4
SPAN_MS = 300
KNOTS_HZ = (0, 125, 250, 500, 1000, 2000, 4000, 8000)
_VOICE_HZ = (100, 3700)  # there at every rate
_WEIGHT_BITS = 12


class Tuning(NamedTuple):
    """What `benchmarks/enhancement_tuning.py` finds on training material. One unit of level is 3 dB."""

    smooth_ms: float = 10.2
    fall_ms: float = 260
    rise_ms: float = 101
    lasting_ms: float = 1220
    open_ms: float = 2.56
    close_ms: float = 14.5
    rise_cap: float = 0.468  # the noise rises as if the level were at most this far above it
    minimum_bias: float = 0.777  # from the least level to the noise
    excess_cap: float = 5.61  # the most that one band or one moment adds to a mean
    own_weight: float = 1.65
    lasting_weight: float = 0.935
    # At the knots:
    voice_weights: tuple[float, ...] = (-0.377, -1.09, -0.608, 0.173, -0.0284, 0.391, 0.0978, -0.105)
    biases: tuple[float, ...] = (-7.45, -3.47, -2.28, -3.73, -3.5, -3.18, -3.14, -3.47)


@dataclass(frozen=True)
class Tracker:
    floor: float
    tuning: Tuning
    hop_ms: float
    centres_hz: Floats

    spans = SPANS
    silence_q9 = LEAST_LEVEL << LEVEL_BITS

    @property
    def count(self) -> int:
        return len(self.centres_hz)

    @property
    def span_hops(self) -> int:
        return round(SPAN_MS / self.hop_ms)

    @property
    def voice_bands(self) -> slice:
        return slice(*np.searchsorted(self.centres_hz, _VOICE_HZ).tolist())

    def rate(self, time_constant_ms: float) -> float:
        """The share of the way that an average goes in one hop."""
        return 1 - math.e ** (-self.hop_ms / time_constant_ms)

    def by_band(self, at_knots: tuple[float, ...]) -> Floats:
        shares = [np.interp(self.centres_hz, KNOTS_HZ, row) for row in np.eye(len(KNOTS_HZ))]
        return sum((share * value for share, value in zip(shares, at_knots, strict=True)), np.zeros(1))

    @property
    def integers(self) -> dict[str, int]:
        """Each name ends in its format."""
        tuning = self.tuning
        values = {
            "floor_q14": self.floor,
            "smooth_q14": self.rate(tuning.smooth_ms),
            "fall_q14": self.rate(tuning.fall_ms),
            "rise_q14": self.rate(tuning.rise_ms),
            "lasting_q14": self.rate(tuning.lasting_ms),
            "open_q14": self.rate(tuning.open_ms),
            "close_q14": self.rate(tuning.close_ms),
            "rise_cap_q9": tuning.rise_cap,
            "minimum_bias_q9": tuning.minimum_bias,
            "excess_cap_q9": tuning.excess_cap,
            "own_weight_q12": tuning.own_weight,
            "lasting_weight_q12": tuning.lasting_weight,
            "voice_share_q14": 1 / len(self.centres_hz[self.voice_bands]),
        }
        return {name: int(quantise(value, int(name.rpartition("_q")[2]))) for name, value in values.items()}

    @property
    def voice_weights_q12(self) -> Ints:
        return quantise(self.by_band(self.tuning.voice_weights), _WEIGHT_BITS)

    @property
    def biases_q9(self) -> Ints:
        return quantise(self.by_band(self.tuning.biases), LEVEL_BITS)

    @property
    def tasks(self) -> tuple[Task, ...]:
        return Task("tracker", "noise", self.count, 1, 63), Task("tracker", "gains", self.count, 1, 92)


def design_tracker(max_attenuation_db: float, analysis: Analysis) -> Tracker:
    return Tracker(10 ** (-max_attenuation_db / 20), Tuning(), analysis.framing.hop_ms, analysis.centres_hz)
