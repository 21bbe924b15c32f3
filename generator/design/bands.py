"""The band filter: a fixed table turns the band gains into a symmetric FIR, anew each hop."""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..products import COLUMN_GRAIN, ROW_GRAIN, Matrix
from .analysis import Analysis
from .framing import Framing, Task
from .taps import MAX_ABSOLUTE_SUM, WIDE_BITS, quantise

LOOK_AHEAD_MS = 2.9  # from the middle of the sound that a set of gains shapes to the end of its frame
MAX_DELAY_MS = 8  # with one block; the look-ahead gives way to keep it
GAIN_BITS = 14
TABLE_BITS = 17


@dataclass(frozen=True)
class WideInput:
    """The compensation's output is too wide for a 16-bit FIR, so it is filtered as two 16-bit halves."""

    in_shift: int  # leaves it one fraction bit
    peak: int  # it is then clipped to this, 66 dB above full scale, so that the output fits 32 bits
    out_shift: int


@dataclass(frozen=True)
class Bands:
    framing: Framing
    table: Floats  # taps from the centre outwards x bands
    matrix: Matrix  # for gains less one half
    tap_bits: int
    absolute_sum: int  # of the integer taps, at most, for any gains
    wait_samples: int  # the sound waits this long for the gains
    energy_gain: float  # bounds the gain of the switched filter with its rounded taps, for any input
    wide: WideInput | None = None

    grain = ROW_GRAIN

    @property
    def count(self) -> int:
        return self.table.shape[1]

    @property
    def padded_count(self) -> int:
        return self.count + -self.count % COLUMN_GRAIN

    @property
    def taps(self) -> int:
        return 2 * len(self.table) - 1

    @property
    def padded_rows(self) -> int:
        return len(self.table) + -len(self.table) % ROW_GRAIN

    @property
    def delay_samples(self) -> int:
        return self.wait_samples + len(self.table) - 1

    @property
    def memory_steps(self) -> int:
        """How long the filter remembers a sample."""
        return 1 + math.ceil((self.taps + self.wait_samples) / self.framing.step)

    @property
    def tasks(self) -> tuple[Task, ...]:
        return (
            Task("bands", "gains", 1, 1, 9 * self.count),
            Task("bands", "synthesise", self.padded_rows, ROW_GRAIN, 1.45 * self.count + 6),
            Task("bands", "load", 1, 1, 2.5 * self.taps),
        )

    def response(self, gains: Floats) -> Floats:
        """The real-valued taps for these gains."""
        half = self.table @ gains
        return np.concatenate([half[:0:-1], half])


def design_bands(analysis: Analysis, block: int, least_gain: float, wide: bool = False) -> Bands:
    framing = analysis.framing
    hop, rate = framing.hop, framing.sample_rate_hz
    window = np.sin(np.pi * (np.arange(hop) + 0.5) / hop)
    taper = np.correlate(window, window, "full")[hop - 1 :] / (window @ window)
    table = taper[:, None] * _triangle_transforms(2 * np.pi * analysis.centres_hz / rate, hop)
    # Rounding the running sum keeps each row's sum exact, so that gains of 1 pass the sound unchanged.
    integers = np.diff(quantise(np.cumsum(table, axis=1), TABLE_BITS), prepend=0)

    def both_sides(half: Floats) -> float:
        return float(2 * half.sum() - half[0])

    # Less one half, the gains are at most one half, and so is the norm of the untapered taps (Parseval).
    largest_sum = 0.5 + 0.5 * math.sqrt(both_sides(taper**2))
    tap_bits = min(GAIN_BITS, math.floor(math.log2(MAX_ABSOLUTE_SUM / (1.05 * largest_sum))))
    table_error = 0.5 * np.abs(integers / 2**TABLE_BITS - table).sum(axis=1)
    rounding = both_sides(table_error + 0.5 / 2**tap_bits)
    absolute_sum = math.ceil((largest_sum + rounding) * 2**tap_bits)
    assert absolute_sum <= MAX_ABSOLUTE_SUM

    # The taper's end leaves the outermost taps zero for any gains. They only delay, which costs nothing.
    rows = int(np.flatnonzero(integers.any(axis=1))[-1]) + 1
    table, integers = table[:rows], integers[:rows]

    wanted = round(LOOK_AHEAD_MS * rate / 1000) + framing.lateness + hop // 2 - (hop - 1)
    wait = max(min(wanted, MAX_DELAY_MS * rate // 1000 - block - (hop - 1)), 0) + hop - rows
    matrix = Matrix("bands", integers, 0, vector_peak=1 << (GAIN_BITS - 1))
    out_shift = tap_bits + 1 - WIDE_BITS
    halves = WideInput(WIDE_BITS - 1, ((2**31 - 2) << out_shift) // absolute_sum, out_shift) if wide else None
    return Bands(
        framing, table, matrix, tap_bits, absolute_sum, wait, _switched_gain(least_gain) + rounding, halves
    )


def _switched_gain(least_gain: float) -> float:
    """A bound on the energy gain, however the gains change from hop to hop.

    The taper is a window's autocorrelation, so the filter is the sum, over all shifts of that window, of
    window x untapered filter x window. Each untapered filter is the middle of the gains' range plus a part
    of norm at most half the range. A window spans two hops at most, and taking the output from two such
    parts multiplies that norm by at most the root of 2.
    """
    return (1 + least_gain) / 2 + math.sqrt(2) * (1 - least_gain) / 2


def _triangle_transforms(centres: Floats, length: int) -> Floats:
    """The exact inverse transform of each band's triangle, given the centres in radians."""
    lag = np.arange(1, length)[:, None]
    slopes = np.diff(np.cos(lag * centres)) / np.diff(centres) / lag**2
    areas = np.diff(np.pad(centres, 1, "edge"))
    return np.vstack([(areas[1:] + areas[:-1]) / 2, -np.diff(np.pad(slopes, [(0, 0), (1, 1)]))]) / np.pi
