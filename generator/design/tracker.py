"""The `tracker` gain rule: follow each band's noise, and pass what stands above it.

All of it works on levels, log2 of a variance, so it needs no division and is the same at every loudness.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from .analysis import LEAST_LEVEL, LEVEL_BITS, Analysis
from .framing import Task
from .taps import quantise

# The noise is never below the least level of the last few spans. That bounds the time to follow any rise.
SPANS = 4
SPAN_MS = 300
BIAS_KNOTS_HZ = (0, 125, 250, 500, 1000, 2000, 4000, 8000)
_VOICE_HZ = (100, 3700)  # present at every rate


@dataclass(frozen=True)
class Tuning:
    smooth_ms: float = 9.5
    fall_ms: float = 470
    rise_ms: float = 156
    rise_cap: float = 0.5
    minimum_bias: float = 0.81
    least_excess: float = -1.0
    most_excess: float = 8.4
    own: float = 0.52
    beside: float = 0.135
    voice: float = 0.06
    biases: tuple[float, ...] = (-4.57, -3.47, -0.86, -1.41, -2.44, -1.79, -2.2, -3.48)
    open_ms: float = 1.9
    close_ms: float = 17.7


@dataclass(frozen=True)
class Tracker:
    floor: float
    tuning: Tuning
    span_hops: int
    smooth: float  # each of these five is the share of the way that is gone in a hop
    fall: float
    rise: float
    open: float
    close: float
    voice_bands: range
    biases: Floats

    spans = SPANS
    least_level_q9 = LEAST_LEVEL << LEVEL_BITS

    @property
    def count(self) -> int:
        return len(self.biases)

    @property
    def integers(self) -> dict[str, int]:
        tuning = self.tuning
        values = {
            "floor_q14": self.floor,
            "smooth_q14": self.smooth,
            "fall_q14": self.fall,
            "rise_q14": self.rise,
            "open_q14": self.open,
            "close_q14": self.close,
            "rise_cap_q9": tuning.rise_cap,
            "minimum_bias_q9": tuning.minimum_bias,
            "least_excess_q9": tuning.least_excess,
            "most_excess_q9": tuning.most_excess,
            "own_q14": tuning.own,
            "beside_q14": tuning.beside,
            "voice_q14": tuning.voice / len(self.voice_bands),
        }
        return {name: int(quantise(value, int(name.rpartition("_q")[2]))) for name, value in values.items()}

    @property
    def biases_q9(self) -> Ints:
        return quantise(self.biases, LEVEL_BITS)

    @property
    def tasks(self) -> tuple[Task, ...]:
        return Task("tracker", "noise", self.count, 1, 45), Task("tracker", "gains", self.count, 1, 70)


def design_tracker(max_attenuation_db: float, analysis: Analysis) -> Tracker:
    tuning, hop_ms, hz = Tuning(), analysis.framing.hop_ms, analysis.centres_hz
    times_ms = tuning.smooth_ms, tuning.fall_ms, tuning.rise_ms, tuning.open_ms, tuning.close_ms
    smooth, fall, rise, opening, close = (-math.expm1(-hop_ms / ms) for ms in times_ms)
    return Tracker(
        10 ** (-max_attenuation_db / 20),
        tuning,
        round(SPAN_MS / hop_ms),
        smooth,
        fall,
        rise,
        opening,
        close,
        range(*np.searchsorted(hz, _VOICE_HZ)),
        np.interp(hz, BIAS_KNOTS_HZ, tuning.biases),
    )
