"""The howl guard. A howl and a tone from outside look alike, but only a howl answers to the aid's gain.

It decides once a tick, a whole number of blocks near 8 ms. Levels and gains are log2 of an amplitude, in Q9.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Ints
from ..spec import Device
from .paths import FeedbackPath, energy

WATCHING, NUDGING, DUCKING = range(3)  # the phases
WORD_SIGNS = 32
_TICK_MS = 8
_SIGN_RATE_HZ = 16000
# At that rate, 4 to 40 ms: the longer ones outlast a voice's steadiness. Between them they show any tone.
_LAGS = (69, 88, 99, 125, 147, 168, 194, 228, 263, 308, 353, 399, 446, 494, 567, 628)


def log2_q9(level_db: float) -> int:
    return round(512 * level_db / (20 * math.log10(2)))


@dataclass(frozen=True)
class Guard:
    tick_blocks: int
    tick_ms: float
    stride: int  # it looks at one sample in so many
    lags: Ints  # in those samples; none is a multiple of 32
    smoothing_q12: int  # of the correlations, a tick
    # The mean square of the correlations is 1/3 for a tone. Its purity is that of one tick alone.
    tonal_q16: int  # more may be a howl
    pure_q16: int
    audible: int  # the sum of the output's magnitudes over a tick
    overloaded: int  # the same of the canceller's output, where something before it may be clipping
    linear: bool  # only the limiter can hold a howl steady
    bright_ticks: int  # how long a sound is suspect before its test
    dull_ticks: int  # the same for one that may be a vowel
    drone_ticks: int  # a dull sound that stays level for so long is suspect, tonal or not
    nudge_ticks: int
    duck_ticks: int
    first_pause_ticks: int  # between the tests of one sound; each is four times the last
    last_pause_ticks: int
    return_ticks: int  # a sound that ends in a nudge twice within so long did not end by itself
    alert_ticks: int  # after a howl
    rise_q17: int  # of the gain, a tick
    free_strikes: int  # each further howl halves that
    most_strikes: int

    bright_q9 = log2_q9(-6)  # differences against the sound itself: a tone above about 1.8 kHz
    nudge_q9 = log2_q9(2)
    steady_q9 = log2_q9(1)  # a level that moves less than this has not answered the nudge
    drone_q9 = log2_q9(2.5)  # a drone's level moves less
    ended_q9 = log2_q9(12)  # one that falls more has stopped by itself
    duck_q9 = log2_q9(12)
    answer_q9 = 2 * log2_q9(3)  # a howl falls by this much when ducked
    margin_q9 = log2_q9(5)  # and the gain resumes so far under that at which it howled
    deepest_q9 = log2_q9(-30)  # while the microphone clips, a duck above this goes deeper
    least_q9 = log2_q9(-60)

    @property
    def words(self) -> int:
        """Of signs, to reach the longest lag."""
        return int(self.lags.max()) // WORD_SIGNS + 2

    def ticks(self, time_ms: float) -> int:
        return max(round(time_ms / self.tick_ms), 1)


def design_guard(device: Device, paths: tuple[FeedbackPath, ...], band_delay: int, learns: bool) -> Guard:
    """`band_delay` is 0 with no band engine. A device that `learns` the path gets its gain back sooner."""
    rate, block = device.sample_rate_hz, device.block_samples
    tick_blocks = max(round(_TICK_MS * rate / 1000 / block), 1)
    tick_ms = 1000 * tick_blocks * block / rate
    stride = max(round(rate / _SIGN_RATE_HZ), 1)
    signs = tick_blocks * block / stride
    smoothing = -math.expm1(-tick_ms / 36)

    profile = energy(paths)
    path_ms = 1000 * float(np.average(np.arange(len(profile)), weights=profile)) / rate
    trip_ms = path_ms + 1000 * band_delay / rate
    lags = np.round(np.array(_LAGS) * rate / stride / _SIGN_RATE_HZ).astype(np.int64)
    nudge_ticks = math.ceil((path_ms + trip_ms) / tick_ms) + 2
    free_strikes = 4 if learns else 1
    return Guard(
        tick_blocks,
        tick_ms,
        stride,
        lags=lags + (lags % WORD_SIGNS == 0),
        smoothing_q12=round(4096 * smoothing),
        tonal_q16=round(65536 * 0.05),
        pure_q16=round(65536 * max(0.05, 3 / signs)),
        audible=round(16 * signs),
        overloaded=round(8192 * signs),
        linear=not band_delay,
        bright_ticks=max(round(16 / tick_ms), 1),
        dull_ticks=round(96 / tick_ms),
        drone_ticks=round(400 / tick_ms),
        nudge_ticks=nudge_ticks,
        duck_ticks=math.ceil((8 + path_ms) / tick_ms) + 1,
        first_pause_ticks=round(48 / tick_ms),
        last_pause_ticks=round(2000 / tick_ms),
        return_ticks=round(4 * (nudge_ticks + 32 / tick_ms)),
        alert_ticks=round(5000 / tick_ms),
        rise_q17=log2_q9(256 * (9 if learns else 1) * tick_ms / 1000),
        free_strikes=free_strikes,
        most_strikes=free_strikes + (6 if learns else 3),
    )
