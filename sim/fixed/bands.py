"""The band filter."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.bands import GAIN_BITS, TABLE_BITS, Bands

from ..jit import jit
from ..probes import Probes
from . import fir
from .ops import dot, int16, int32, round_shift, saturate16

ONE = 1 << GAIN_BITS


class State(NamedTuple):
    step: int
    hop: int
    tap_bits: int
    absolute_sum: int
    in_shift: int  # 0 where the input is 16-bit samples
    peak: int
    out_shift: int
    table: Ints
    gains_q14: Ints  # the rules' product so far
    half: Ints  # the taps from the centre outwards
    taps: Ints
    history: Ints
    into_hop: Ints
    out: Ints
    saturations: Ints


def create(design: Bands, block: int, probes: Probes) -> State:
    wide, step = design.wide, design.framing.step
    return State(
        step,
        design.framing.hop,
        design.tap_bits,
        design.absolute_sum,
        wide.in_shift if wide else 0,
        wide.peak if wide else 0,
        wide.out_shift if wide else 0,
        design.matrix.table.astype(np.int32),
        gains_q14=np.full(design.count, ONE, np.int32),
        half=probes.array("bands", "taps", len(design.table), hopwise=True),
        taps=np.zeros(design.taps, np.int32),
        history=np.zeros(design.taps - 1 + design.wait_samples + step, np.int32),
        into_hop=np.zeros(1, np.int64),
        out=probes.array("bands", "out", block) if wide else np.zeros(block, np.int32),
        saturations=np.zeros(1, np.int64),
    )


@jit
def apply(state: State, gains_q14: Ints) -> None:
    for band in range(len(gains_q14)):
        if not 0 <= gains_q14[band] <= ONE:
            raise OverflowError("a band gain lies outside 0 to 1")
        state.gains_q14[band] = round_shift(state.gains_q14[band] * gains_q14[band], GAIN_BITS)


@jit
def synthesise(state: State) -> None:
    """Turn the gains that were applied since the last call into taps."""
    gains, centre, total = state.gains_q14, len(state.table) - 1, 0
    for band in range(len(gains)):
        gains[band] -= ONE // 2
    for k in range(centre + 1):
        tap = round_shift(int32(dot(state.table[k], gains)), GAIN_BITS + TABLE_BITS - state.tap_bits)
        state.half[k] = int16(tap + (k == 0) * (1 << state.tap_bits) // 2)
        state.taps[centre - k] = state.taps[centre + k] = state.half[k]
    for tap in state.taps:
        total += abs(tap)
    if total > state.absolute_sum:
        raise OverflowError("the band filter's taps sum to more than was proved")
    gains[:] = ONE


@jit
def process(state: State, samples: Ints, out: Ints) -> None:
    """Filter one step. The taps are symmetric, so their order does not matter."""
    fir.push(state.history, samples)
    if state.in_shift:
        for i in range(len(state.history) - len(samples), len(state.history)):
            sample = round_shift(state.history[i], state.in_shift)
            state.history[i] = min(max(sample, -state.peak), state.peak)
            state.saturations[0] += abs(sample) > state.peak
    for n in range(len(samples)):
        total = dot(state.taps, state.history[n:])
        if state.in_shift:
            out[n] = int32(total >> state.out_shift)
        else:
            out[n] = saturate16(round_shift(int32(total), state.tap_bits), state.saturations)
