"""The limiter."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.limiter import GAIN_BITS, Limiter
from stapes.generator.design.taps import WIDE_BITS

from ..jit import jit
from ..probes import Probes
from .ops import bit_length, int16, int32, mul_high, round_shift

ONE = 1 << GAIN_BITS


class State(NamedTuple):
    hold_blocks: int
    rise_q32: int
    seed_q30: int
    fall_q30: int
    limit: Ints
    gain_q30: Ints
    limited_blocks: Ints
    peaks: Ints  # of this hold period and of the one before
    blocks: Ints


def create(design: Limiter, probes: Probes) -> State:
    return State(
        design.hold_blocks,
        design.rise_q32,
        design.seed_q30,
        design.fall_q30,
        limit=np.full(1, design.limit),
        gain_q30=probes.scalar("limiter", "gain_q30"),
        limited_blocks=probes.scalar("limiter", "limited_blocks"),
        peaks=np.zeros(2, np.int64),
        blocks=np.zeros(1, np.int64),
    )


@jit
def _safe_gain_q30(limit: int, peak: int) -> int:
    if peak <= limit:
        return ONE
    limit_bits, peak_bits = bit_length(limit), bit_length(peak)
    ratio = (limit << (32 - limit_bits)) // (((peak << 16) >> peak_bits) + 1)
    return (ratio << 14) >> (peak_bits - limit_bits)


@jit
def process(state: State, wide: Ints, ceiling_q30: int, out: Ints) -> None:
    limit = state.limit[0] << WIDE_BITS
    for value in wide:
        state.peaks[0] = max(state.peaks[0], int32(abs(value)))
    aim = min(_safe_gain_q30(limit, max(state.peaks[0], state.peaks[1])), ceiling_q30)
    state.limited_blocks[0] += aim < ceiling_q30
    state.blocks[0] += 1
    if state.blocks[0] % state.hold_blocks == 0:
        state.peaks[0], state.peaks[1] = 0, state.peaks[0]

    gain = state.gain_q30[0]
    if gain > aim:
        slope = min(max(ceiling_q30 - gain, -state.fall_q30), 0)
        for n in range(len(wide)):
            slope = min(slope, (_safe_gain_q30(limit, abs(wide[n])) - gain) // (n + 1))
    else:
        slope = mul_high(gain + state.seed_q30, state.rise_q32)
    low, high = min(gain, aim), max(gain, aim)
    for n in range(len(wide)):
        gain = min(max(int32(gain + slope), low), high)
        out[n] = int16(round_shift(mul_high(wide[n], gain), WIDE_BITS - 2))
    state.gain_q30[0] = gain
