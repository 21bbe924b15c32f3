"""The `learned` gain rule: a small recurrent network. It sees only differences of levels, so loudness does
not matter to it. Its last step is a sigmoid, so no weights can take a gain outside floor..1.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..arrays import Ints
from ..products import ROW_GRAIN, Matrix
from ..spec import Device
from .framing import Task, design_framing
from .network import (
    BANDS,
    CELLS,
    HOP,
    INPUTS,
    SAMPLE_RATE_HZ,
    SHIPPED,
    UNITS,
    WEIGHT_BITS,
    Weights,
    read_weights,
)
from .taps import quantise

# Each average goes 2^-shift of the way in a hop.
SMOOTH_SHIFT = 3
MEAN_SHIFT = 7
FALL_SHIFT = 4
RISE_SHIFT = 9
START_HOPS = 4  # until the frame is full, the averages are the level itself
MIDDLE_BANDS = slice(2, 18)  # 16 of them, so that their mean is a shift

LEVEL_SPAN_Q9 = 63 << 9  # from the least level that the rule takes to the greatest
VALUE_BITS = 11  # of inputs, units and cells. An input of 1 is 4 levels, or 12 dB.
UNIT_PEAK = 4
SIGMOID_RANGE = 8  # to either side; a table of 257 entries spans it


@dataclass(frozen=True)
class Learned:
    floor: float
    weights: Weights  # multiples of 2^-WEIGHT_BITS
    credit: str

    inputs, units, cells, grain = INPUTS, UNITS, CELLS, ROW_GRAIN

    @property
    def integers(self) -> dict[str, int]:
        return {
            "floor_q14": int(quantise(self.floor, 14)),
            "smooth_shift": SMOOTH_SHIFT,
            "mean_shift": MEAN_SHIFT,
            "fall_shift": FALL_SHIFT,
            "rise_shift": RISE_SHIFT,
            "start_hops": START_HOPS,
            "first_middle_band": MIDDLE_BANDS.start,
            "unit_peak_q11": UNIT_PEAK << VALUE_BITS,
        }

    @cached_property
    def tables_q12(self) -> dict[str, Ints]:
        return {name: quantise(table, WEIGHT_BITS) for name, table in self.weights._asdict().items()}

    @property
    def paired_cells_q12(self) -> Ints:
        """Each cell's gate beside its proposal, so that a few rows finish a few cells."""
        return self.tables_q12["cells"].reshape(2, CELLS, -1).swapaxes(0, 1).reshape(2 * CELLS, -1)

    @property
    def matrices(self) -> tuple[Matrix, ...]:
        """Their sums are Q12, or Q23 if that fits 32 bits: adding the bias then shifts them for free."""
        tables, peak = self.tables_q12, UNIT_PEAK << VALUE_BITS
        matrices = (
            Matrix("learned_units", tables["units"][:, :-1], 0, sum_peak=self.unit_sum_peak),
            Matrix("learned_cells", self.paired_cells_q12[:, :-1], 0, peak),
            Matrix("learned_outputs", tables["outputs"][:, :-1], 0, peak),
        )
        return tuple(replace(matrix, shift=VALUE_BITS * matrix.wide) for matrix in matrices)

    @property
    def sum_shifts(self) -> dict[str, int]:
        """From each matrix's sums to Q12."""
        return {matrix.name: VALUE_BITS - matrix.shift for matrix in self.matrices}

    @property
    def unit_sum_peak(self) -> int:
        """Inputs are differences of levels, so a unit's weights on the levels themselves sum to zero.

        Its sum is largest when those of positive weight are at the top of their range, and the rest least.
        """
        own, mean, height = np.split(self.tables_q12["units"][:, :-1].astype(float), 3, axis=1)
        noise = height - own - mean
        noise[:, MIDDLE_BANDS] -= height.sum(axis=1, keepdims=True) / 16
        positive = np.maximum(np.hstack([own, mean, noise]), 0).sum(axis=1)
        rounding = np.abs(height.sum(axis=1))  # of the middle bands' mean
        return math.ceil((positive * LEVEL_SPAN_Q9 + rounding).max())

    @property
    def sigmoid_q15(self) -> Ints:
        return quantise(1 / (1 + np.exp(-np.linspace(-SIGMOID_RANGE, SIGMOID_RANGE, 257))), 15)

    @property
    def sigmoid_lines(self) -> tuple[Ints, Ints]:
        """Between two entries, the rounded sigmoid in Q15 is (intercept + slope * x_q12) >> 8."""
        slopes: Ints = np.diff(self.sigmoid_q15)
        return 256 * (self.sigmoid_q15[:-1] - slopes * np.arange(-128, 128)) + 128, slopes

    @property
    def tasks(self) -> tuple[Task, ...]:
        row = 1.31 * (UNITS + CELLS)
        return (
            Task("learned", "inputs", 1, 1, 36 * BANDS),
            Task("learned", "units", UNITS, ROW_GRAIN, 1.33 * INPUTS + 13),
            Task("learned", "cells", CELLS, ROW_GRAIN // 2, 2 * row + 33),
            Task("learned", "carry", 1, 1, 4 * CELLS),
            Task("learned", "gains", BANDS, ROW_GRAIN, row + 28),
        )


def unserved(device: Device) -> str | None:
    """Why no weights serve this device, if so."""
    if device.sample_rate_hz != SAMPLE_RATE_HZ:
        return f"`learned` needs a sample rate of {SAMPLE_RATE_HZ} Hz, not {device.sample_rate_hz}"
    if (hop := design_framing(SAMPLE_RATE_HZ, device.block_samples).hop) != HOP:
        return (
            f"`learned` needs a hop of {HOP} samples, as with a block that is a power of two, "
            f"and a block of {device.block_samples} gives {hop}"
        )
    return None


def design_learned(max_attenuation_db: float, weights: Path | None = None) -> Learned:
    return Learned(10 ** (-max_attenuation_db / 20), *read_weights(weights or SHIPPED))
