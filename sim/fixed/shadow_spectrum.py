"""The shadow's way from a frame to a correction and correlations. The C spreads it over a hop."""

from typing import Any, NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.shadow import Shadow

from ..jit import jit
from .ops import bit_length, int16, int32, round_shift


class Spectrum(NamedTuple):
    window_q16: Ints
    reversed_bits: Ints
    twiddles_q14: Ints
    scale_q15: Ints
    inverses: Ints
    z: Ints  # a row a complex value
    bins: Ints  # a row a bin: what was left, what was played, and their level
    heard_q16: Ints
    found: Any  # the shift of what was played, the spare bits in `z`, and the power of the products


def create(design: Shadow) -> Spectrum:
    count = design.frame // 2 + 1
    return Spectrum(
        design.window_q16,
        design.reversed_bits,
        design.twiddles_q14.reshape(-1, 2),
        design.scale_q15,
        design.inverses,
        np.zeros((design.frame, 2), np.int64),
        np.zeros((count + 1, 5), np.int64),
        np.zeros(count, np.int64),
        np.zeros(1, [(name, np.int64) for name in ("played_up", "spare", "power")]),
    )


@jit
def clip16(x: int) -> int:
    return min(max(x, -32768), 32767)


@jit
def _rotated(state: Spectrum, i: int, turn: int) -> tuple[int, int]:
    re, im, cos, sin = state.z[i, 0], state.z[i, 1], state.twiddles_q14[turn, 0], state.twiddles_q14[turn, 1]
    return re * cos + im * sin, im * cos - re * sin


@jit
def _store(z: Ints, i: int, re_q16: int, im_q16: int) -> None:
    z[i, 0], z[i, 1] = int32(re_q16 + 32768) >> 16, int32(im_q16 + 32768) >> 16


@jit
def _transform(state: Spectrum) -> None:
    """From values in bit-reversed order to their DFT over its length."""
    z, span = state.z, 2 - bit_length(len(state.z)) % 2
    for i in range(0, len(z) * (span - 1), 2):
        for part in range(2):
            a, b = z[i, part], z[i + 1, part]
            z[i, part], z[i + 1, part] = round_shift(a + b, 1), round_shift(a - b, 1)
    while span < len(z):
        for j in range(span):
            turn = j * len(z) // (4 * span)
            for i in range(j, len(z), 4 * span):
                ar, ai = _rotated(state, i, 0)
                br, bi = _rotated(state, i + 2 * span, turn)
                cr, ci = _rotated(state, i + span, 2 * turn)
                dr, di = _rotated(state, i + 3 * span, 3 * turn)
                _store(z, i, ar + cr + br + dr, ai + ci + bi + di)
                _store(z, i + span, ar - cr + bi - di, ai - ci - br + dr)
                _store(z, i + 2 * span, ar + cr - br - dr, ai + ci - bi - di)
                _store(z, i + 3 * span, ar - cr - bi + di, ai - ci + br - dr)
        span *= 4


@jit
def _headroom(samples: Ints) -> int:
    peak = 0
    for x in samples:
        peak |= x ^ (x >> 31)
    return 15 - bit_length(peak)


@jit
def _split(state: Spectrum, design: Any, left: Ints, played: Ints) -> tuple[int, int]:
    """Fill the bins. Return the shift between the signals, and the floor of the levels."""
    z, bins, size = state.z, state.bins, len(state.z)
    played_up = state.found[0].played_up = _headroom(played)
    left_up = max(min(_headroom(left), played_up + design.most_apart), 0)
    apart = min(max(played_up + design.most_apart - left_up, 0), 14)
    for n in range(size):
        weight = state.window_q16[n]
        _store(z, state.reversed_bits[n], (left[n] << left_up) * weight, (played[n] << played_up) * weight)
    _transform(state)
    for k in range(size // 2 + 1):
        m = -k % size
        er, ei, xr, xi = z[k, 0] + z[m, 0], z[k, 1] - z[m, 1], z[k, 1] + z[m, 1], z[m, 0] - z[k, 0]
        bins[k, 0], bins[k, 1], bins[k, 2], bins[k, 3] = er, ei, xr, xi
        bins[k, 4] = 32 * (abs(er) + abs(ei)) + (int32((abs(xr) + abs(xi)) * state.scale_q15[k]) >> 9 + apart)
    return apart, design.rounding_level + (design.noise_floor_q4 << left_up >> 4)


@jit
def _inverse(state: Spectrum, x: int) -> tuple[int, int]:
    """2^21 over x shifted down, and that shift."""
    down = bit_length(x) - 7
    return state.inverses[(x >> down) - 64], down


@jit
def analyse(state: Spectrum, design: Any, now: Any, left: Ints, played: Ints) -> None:
    """Leave corrections and correlations in `z`."""
    apart, floor = _split(state, design, left, played)
    z, bins, size, power, peak = state.z, state.bins, len(state.z), 0, 1023
    for k in range(size // 2 + 1):
        own = bins[k, 4]  # the last row is 0, and serves both ends
        inverse, down = _inverse(state, max(own, (bins[k - 1, 4] + 2 * own + bins[k + 1, 4]) >> 2) + floor)
        gain = inverse * state.scale_q15[k] >> 15
        er, ei = bins[k, 0] * inverse >> down + 5, bins[k, 1] * inverse >> down + 5
        xr, xi = bins[k, 2] * gain >> down + apart, bins[k, 3] * gain >> down + apart
        re_q16, im_q16 = round_shift(er * xr + ei * xi, 6), round_shift(ei * xr - er * xi, 6)

        heard_q16 = state.heard_q16[k] >> now.forget
        heard_q16 += (int32(xr * xr + xi * xi) >> 6) - (heard_q16 >> design.heard_shift)
        state.heard_q16[k] = heard_q16
        inverse, down = _inverse(state, int32(heard_q16 + now.prior_q16))
        weight = inverse * state.scale_q15[k] >> 18
        ur, ui = round_shift(int32(re_q16 * weight), down + 4), round_shift(int32(im_q16 * weight), down + 4)
        sr, si = clip16((re_q16 + 32) >> 1) >> 5, clip16((im_q16 + 32) >> 1) >> 5
        power, peak = power + sr * sr + si * si, peak | abs(ur) | abs(ui)
        z[k, 0], z[k, 1] = ur - si, ui + sr
        z[-k % size, 0], z[-k % size, 1] = ur + si, sr - ui

    spare = max(13 - bit_length(peak), 0)
    for n in range(size):
        m = state.reversed_bits[n]
        if m >= n:
            for part in range(2):
                z[n, part], z[m, part] = int16(z[m, part] << spare), int16(z[n, part] << spare)
    _transform(state)
    state.found[0].spare, state.found[0].power = spare, int32(power)
