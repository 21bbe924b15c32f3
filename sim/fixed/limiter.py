"""The limiter."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.limiter import GAIN_BITS, Limiter

from ..jit import jit
from ..probes import Probes
from .ops import bit_length, int16, int32, mul_high, round_shift

ONE = 1 << GAIN_BITS


class State(NamedTuple):
    wide_limit: int
    frac_bits: int
    hold_blocks: int
    rise_q32: int
    seed_q30: int
    gain_q30: Ints
    peaks: Ints  # of this hold period and of the one before
    blocks: Ints


def create(design: Limiter, probes: Probes) -> State:
    return State(
        design.wide_limit,
        design.frac_bits,
        design.hold_blocks,
        design.rise_q32,
        design.seed_q30,
        gain_q30=probes.scalar("limiter", "gain_q30"),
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
def process(state: State, wide: Ints, out: Ints) -> None:
    for value in wide:
        state.peaks[0] = max(state.peaks[0], int32(abs(value)))
    safe = _safe_gain_q30(state.wide_limit, max(state.peaks[0], state.peaks[1]))
    state.blocks[0] += 1
    if state.blocks[0] % state.hold_blocks == 0:
        state.peaks[0], state.peaks[1] = 0, state.peaks[0]

    gain = state.gain_q30[0]
    if gain > safe:
        slope = 0
        for n in range(len(wide)):
            slope = min(slope, (_safe_gain_q30(state.wide_limit, abs(wide[n])) - gain) // (n + 1))
    else:
        slope = mul_high(gain + state.seed_q30, state.rise_q32)
    low, high = min(gain, safe), max(gain, safe)
    for n in range(len(wide)):
        gain = min(max(int32(gain + slope), low), high)
        out[n] = int16(round_shift(mul_high(wide[n], gain), state.frac_bits - 2))
    state.gain_q30[0] = gain
