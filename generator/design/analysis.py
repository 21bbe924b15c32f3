"""Band analysis: window, autocorrelation, and one table from there to each band's variance.

Merging the DCT's eigenvalues into bands and tapering the lags are linear, so they fold into the table.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..products import LAG_GRAIN, ROW_GRAIN, Matrix
from .eigenvalues import eigenvalue_table
from .framing import HOP_MS, Framing, Task
from .taps import quantise

# Tuned on training material.
WINDOW_HOPS = 2
WINDOW_FALL_HOPS = 1  # the window rises over the rest, so that the newest samples count soon
EMPHASIS_HZ = 1200  # of a first-order zero that flattens speech and car noise, to make the most of 16 bits
LAG_TAPER = 0.0  # 0 leaves the DCT's own resolution; 1 is a half cosine over the lags
CENTRES_HZ = 125.0 * np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 24, 29, 35, 43, 53, 64])

LEVEL_BITS = 9
LEAST_LEVEL = -4  # just under the noise of rounding to 16 bits
FLOOR_BITS = 11  # no band is this many bits below the frame's mean: 16-bit tables resolve no more
EMPHASIS_BITS = 7
TABLE_BITS = 14
TABLE_SHIFT = 7
_CHANNEL_OCTAVES = 2 / 3  # to either side: a compressor that follows narrow bands flattens the formants
_CHANNEL_LEAST_HZ = 250
_UPPER_BAND_RATIO = 1.15


@dataclass(frozen=True)
class Analysis:
    """Levels are log2 of a variance in 16-bit steps squared, scaled so that every rate agrees with 16 kHz."""

    framing: Framing
    centres_hz: Floats
    narrow: slice  # the rows of the bands themselves, for a gain rule
    wide: slice  # the rows of wider channels about the same centres, for compression
    emphasis_q7: int
    window: Floats
    window_ints: Ints  # scaled so that a frame's energy fits 31 bits
    table: Floats  # rows x lags
    matrix: Matrix
    scales: Floats  # from a row's product to its variance
    offsets_q9: Ints  # the same for the integers, as a level

    @property
    def lags(self) -> int:
        return self.table.shape[1]

    @property
    def rows(self) -> int:
        return len(self.table)

    @property
    def padded_rows(self) -> int:
        return self.rows + -self.rows % ROW_GRAIN

    @property
    def window_hops(self) -> int:
        return len(self.window) // self.framing.hop

    @property
    def window_q16(self) -> Ints:
        """For C that takes a hop in pairs of samples: a zero follows, if the hop is odd."""
        return np.pad(2 * self.window_ints, (0, self.framing.hop % 2))

    @property
    def floor_shift(self) -> int:
        return FLOOR_BITS - TABLE_BITS + TABLE_SHIFT

    @property
    def least_level_q9(self) -> int:
        return LEAST_LEVEL << LEVEL_BITS

    @property
    def energy_peak(self) -> int:
        """No sum of products of a frame's samples has a larger magnitude."""
        return int((self.window_ints**2).sum())

    @property
    def tasks(self) -> tuple[Task, ...]:
        length = len(self.window)
        return (
            Task("analysis", "frame", 1, 1, 8 * length),
            Task("analysis", "correlate", self.lags, LAG_GRAIN, length - self.lags / 2),
            Task("analysis", "normalise", 1, 1, 7 * self.lags),
            Task("analysis", "table", self.padded_rows, ROW_GRAIN, 1.6 * self.lags),
            Task("analysis", "levels", self.rows, 1, 29),
        )

    def levels_of(self, frequencies_hz: Floats, powers: Floats) -> Floats:
        """The mean levels that a sound with these powers at these frequencies gives."""
        radians = 2 * np.pi * frequencies_hz / self.framing.sample_rate_hz
        return np.log2(self.scales * _products(self.table, self.window, self.emphasis_q7, radians, powers))


def triangles(centres_hz: Floats, frequencies_hz: Floats) -> Floats:
    """Each band's share of each frequency. The shares sum to 1."""
    return np.array([np.interp(frequencies_hz, centres_hz, row) for row in np.eye(len(centres_hz))])


def design_analysis(framing: Framing, narrow: bool, wide: bool) -> Analysis:
    rate, hop = framing.sample_rate_hz, framing.hop
    centres_hz, lags = _centres(rate / 2), LAG_GRAIN * round(HOP_MS * rate / 1000 / LAG_GRAIN)
    hz = (np.arange(8 * lags) + 0.5) / (8 * lags) * rate / 2
    shapes = np.vstack([triangles(centres_hz, hz)] * narrow + [_channels(centres_hz, hz)] * wide)
    merge = shapes @ triangles(np.arange(lags) / lags * rate / 2, hz).T
    taper = 1 - LAG_TAPER * np.sin(np.pi / 2 * np.arange(lags) / lags) ** 2
    table = merge / merge.sum(axis=1, keepdims=True) @ eigenvalue_table(lags) * taper

    fall = WINDOW_FALL_HOPS * hop
    window = np.concatenate([_quarter_sine(WINDOW_HOPS * hop - fall), _quarter_sine(fall)[::-1]])
    window_scale = 0.99 * math.sqrt(2**31 / (window @ window))
    emphasis_q7 = int(quantise(math.exp(-2 * math.pi * EMPHASIS_HZ / rate), EMPHASIS_BITS))
    white = _products(table, window, emphasis_q7, 2 * np.pi * hz / rate, np.full(len(hz), 1 / len(hz)))
    scales = 16000 / rate / white

    # What the integers gain on the way, but for the two shifts that change from frame to frame.
    gain_bits = 2 * (EMPHASIS_BITS - 16 + math.log2(window_scale) - 15) - 16 + TABLE_BITS - TABLE_SHIFT
    count = len(centres_hz)
    return Analysis(
        framing,
        centres_hz,
        slice(0, count * narrow),
        slice(count * narrow, len(table)),
        emphasis_q7,
        window,
        quantise(window * window_scale, 0),
        table,
        Matrix("analysis", quantise(table, TABLE_BITS).clip(-32767, 32767), TABLE_SHIFT),
        scales,
        quantise(np.log2(scales) - gain_bits, LEVEL_BITS),
    )


def _centres(nyquist_hz: float) -> Floats:
    centres = [hz for hz in CENTRES_HZ if hz < 0.96 * nyquist_hz]
    if nyquist_hz <= CENTRES_HZ[-1]:
        return np.array([*centres, nyquist_hz])
    more = math.ceil(math.log(nyquist_hz / centres[-1], _UPPER_BAND_RATIO))
    return np.concatenate([centres[:-1], np.geomspace(centres[-1], nyquist_hz, more + 1)])


def _channels(centres_hz: Floats, frequencies_hz: Floats) -> Floats:
    corner_hz = _CHANNEL_LEAST_HZ / (2**_CHANNEL_OCTAVES - 1)
    octaves = np.log2((frequencies_hz + corner_hz) / (centres_hz[:, None] + corner_hz))
    return np.maximum(1 - np.abs(octaves) / _CHANNEL_OCTAVES, 0)


def _quarter_sine(length: int) -> Floats:
    return np.sin(np.pi / 2 * (np.arange(length) + 0.5) / length)


def _products(table: Floats, window: Floats, emphasis_q7: int, radians: Floats, powers: Floats) -> Floats:
    """The table times the expected autocorrelation of a frame."""
    lags = np.arange(table.shape[1])
    emphasised = powers * np.abs(1 - emphasis_q7 / 2**EMPHASIS_BITS * np.exp(-1j * radians)) ** 2
    overlap = np.correlate(window, window, "full")[len(window) - 1 :][lags]
    return table @ (overlap * (np.cos(np.outer(lags, radians)) @ emphasised))
