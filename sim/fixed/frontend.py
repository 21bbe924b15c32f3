"""The recogniser's front end in integers."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints, Samples
from stapes.generator.design.frontend import (
    BANDS,
    DELTA_REACH,
    DIMENSIONS,
    FRAME_VALUES,
    HOP,
    STATICS,
    WINDOW,
    WINDOW_HOPS,
    Frontend,
)

from ..jit import jit
from .frontend_fft import POINTS, mul_half, transform
from .ops import bit_length, dot, exp2_q14, int16, int32, log2_q9, round_shift


class _Tables(NamedTuple):
    first_sample: int
    decibel_gain_q14: int
    cepstrum_shift: int
    window_q15: Ints
    twiddles_q15: Ints
    positions: Ints
    edges: Ints
    rising_q15: Ints
    cepstrum: Ints


class FixedFrontend:
    def __init__(self, design: Frontend) -> None:
        self._design = design
        self._tables = _Tables(
            design.first_sample,
            design.decibel_gain_q14,
            design.cepstrum.shift,
            design.window_q15,
            design.twiddles_q15,
            design.positions,
            design.edges,
            design.rising_q15,
            design.cepstrum.table,
        )
        self._reversed_taps = design.decimator.integers[::-1].copy()
        self._scratch = (
            np.zeros((POINTS, 2), np.int64),
            np.zeros((POINTS, 2), np.int64),
            np.zeros(BANDS, np.int64),
        )
        self._reset()

    def _reset(self) -> None:
        self._samples = np.zeros(len(self._reversed_taps), np.int16)
        self._sound_q10 = np.zeros(0, np.int64)
        self._rows = np.zeros((0, STATICS + 1), np.int64)  # statics and energy, waiting for their deltas

    def process(self, samples: Samples) -> Samples:
        """The frames that a whole number of hops completes."""
        design = self._design
        if len(samples) % design.hop_samples:
            raise ValueError(f"{len(samples)} samples are not whole hops of {design.hop_samples}")
        recent = np.concatenate([self._samples, samples], dtype=np.int16)
        self._samples = recent[len(samples) :]
        new_q10 = np.empty(len(samples) // design.ratio, np.int64)
        _decimate_and_emphasise(recent, self._reversed_taps, design.ratio, design.leak_q16, new_q10)
        sound_q10 = np.append(self._sound_q10, new_q10)
        rows = np.empty((max(len(sound_q10) // HOP - WINDOW_HOPS + 1, 0), STATICS + 1), np.int64)
        _measure(self._tables, sound_q10, *self._scratch, rows)
        self._sound_q10 = sound_q10[HOP * len(rows) :]
        if not len(self._rows):
            self._rows = np.repeat(rows[:1], DELTA_REACH, axis=0)
        return self._frames(rows)

    def flush(self) -> Samples:
        """The last frames of a clip. The front end is then fresh."""
        frames = self._frames(np.repeat(self._rows[-1:], DELTA_REACH, axis=0))
        self._reset()
        return frames

    def _frames(self, new_rows: Ints) -> Samples:
        rows = np.concatenate([self._rows, new_rows])
        self._rows = rows[-2 * DELTA_REACH :]
        frames = np.empty((max(len(rows) - 2 * DELTA_REACH, 0), FRAME_VALUES), np.int16)
        _add_deltas(rows, self._design.delta_gain_q16, frames)
        return frames


def clip_features(design: Frontend, samples: Samples) -> Samples:
    """The frames of a clip's whole hops."""
    frontend = FixedFrontend(design)
    whole = len(samples) - len(samples) % design.hop_samples
    return np.concatenate([frontend.process(samples[:whole]), frontend.flush()])


@jit
def _decimate_and_emphasise(
    samples: Ints, reversed_taps: Ints, ratio: int, leak_q16: int, out_q10: Ints
) -> None:
    """`samples` starts with those of the output before the first."""
    last_q10 = dot(reversed_taps, samples) >> 5
    for n in range(len(out_q10)):
        now_q10 = int32(dot(reversed_taps, samples[ratio * (n + 1) :])) >> 5
        out_q10[n] = now_q10 - last_q10 + mul_half(last_q10, leak_q16)
        last_q10 = now_q10


@jit
def _measure(tables: _Tables, sound_q10: Ints, z: Ints, bins: Ints, levels_q9: Ints, rows: Ints) -> None:
    for i in range(len(rows)):
        shift = _window(tables, sound_q10[HOP * i : HOP * (i + WINDOW_HOPS)], z)
        transform(z, tables.twiddles_q15, tables.positions, bins)
        _band_levels(tables, bins, shift + 6, levels_q9)
        for d in range(STATICS):
            rows[i, d] = int16(round_shift(dot(tables.cepstrum[d], levels_q9) >> tables.cepstrum_shift, 1))
        rows[i, STATICS] = int16(round_shift(int32(_log_sum_q9(levels_q9) * tables.decibel_gain_q14), 14))


@jit
def _window(tables: _Tables, hops_q10: Ints, z: Ints) -> int:
    """Returns the shift that takes the hops' peak to 28 bits."""
    peak = 1 << 10
    for n in range(len(hops_q10)):
        peak |= hops_q10[n] ^ (hops_q10[n] >> 31)
    shift = 28 - bit_length(peak)
    for n in range(WINDOW):
        z[n >> 1, n & 1] = mul_half(hops_q10[tables.first_sample + n] << shift, tables.window_q15[n])
    for n in range(WINDOW // 2, POINTS):
        z[n, 0] = z[n, 1] = 0
    return shift


@jit
def _band_levels(tables: _Tables, bins: Ints, frac_bits: int, levels_q9: Ints) -> None:
    """log2(E + 1). Each segment of bins is scaled to 13 bits on its own, before it is squared."""
    risen = risen_shift = 0
    for segment in range(BANDS + 1):
        first, stop = tables.edges[segment], tables.edges[segment + 1]
        peak = 1 << max(frac_bits - 1, 12)
        for k in range(first, stop):
            peak |= (bins[k, 0] ^ (bins[k, 0] >> 31)) | (bins[k, 1] ^ (bins[k, 1] >> 31))
        shift = bit_length(peak >> 13)
        total = rising = 0
        for k in range(first, stop):
            re, im = bins[k, 0] >> shift, bins[k, 1] >> shift
            total += re * re + im * im
            rising += mul_half(re * re + im * im, tables.rising_q15[k])
        if segment:
            common = max(shift, risen_shift)
            half = ((int32(total) >> 1) - rising) >> 2 * (common - shift)
            half += risen >> 2 * (common - risen_shift)
            half += 1 << 2 * (frac_bits - common) - 1 if frac_bits > common else 0
            levels_q9[segment - 1] = log2_q9(int32(half) | 1) + 512 * (2 * (common - frac_bits) + 1)
        risen, risen_shift = rising, shift


@jit
def _log_sum_q9(levels_q9: Ints) -> int:
    top_q9 = total_q14 = 0
    for band in range(BANDS):
        top_q9 = max(top_q9, levels_q9[band])
    for band in range(BANDS):
        total_q14 += exp2_q14(levels_q9[band] - top_q9)
    return top_q9 + log2_q9(total_q14) - 14 * 512


@jit
def _add_deltas(rows: Ints, gain_q16: int, frames: Ints) -> None:
    for i in range(len(frames)):
        for d in range(STATICS):
            slope = 2 * (rows[i + 4, d] - rows[i, d]) + rows[i + 3, d] - rows[i + 1, d]
            frames[i, d] = rows[i + 2, d]
            frames[i, STATICS + d] = int16(round_shift(int32(slope * gain_q16), 16))
        frames[i, DIMENSIONS] = rows[i + 2, STATICS]
