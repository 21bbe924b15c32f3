"""Band analysis. The C spreads this over the hop; the model does it all in the hop's last step."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.analysis import Analysis

from ..jit import jit
from ..probes import Probes
from .ops import bit_length, dot, int16, int32, log2_q9, round_shift


class State(NamedTuple):
    emphasis_q7: int
    table_shift: int
    floor_shift: int
    least_level_q9: int
    window: Ints
    table: Ints
    offsets_q9: Ints
    history: Ints  # from one sample before the frame, to the end of the hop
    frame: Ints
    lags: Ints
    levels_q9: Ints


def create(design: Analysis, probes: Probes) -> State:
    length, framing = len(design.window), design.framing
    return State(
        design.emphasis_q7,
        design.matrix.shift,
        design.floor_shift,
        design.least_level_q9,
        design.window_ints.astype(np.int32),
        design.matrix.table.astype(np.int32),
        design.offsets_q9.astype(np.int32),
        history=np.zeros(1 + length + framing.hop - framing.step, np.int32),
        frame=np.zeros(length, np.int32),
        lags=np.zeros(design.lags, np.int32),
        levels_q9=probes.array("analysis", "levels_q9", design.rows, hopwise=True),
    )


@jit
def process(state: State) -> None:
    frame, lags, peak = state.frame, state.lags, 1
    for n in range(len(frame)):
        frame[n] = 128 * state.history[n + 1] - state.emphasis_q7 * state.history[n]
        peak = max(peak, frame[n], -1 - frame[n])
    frame_shift = 31 - bit_length(peak)
    for n in range(len(frame)):
        frame[n] = round_shift((int32(frame[n] << frame_shift) >> 16) * state.window[n], 15)

    lag_shift = 31 - bit_length(max(int32(dot(frame, frame)), 1))
    for m in range(len(lags)):
        lags[m] = min(round_shift(int32(dot(frame[m:], frame) << lag_shift), 16), 32767)

    least = max(lags[0] >> state.floor_shift, 1)
    for i in range(len(state.levels_q9)):
        product = max(int32(dot(state.table[i], lags) >> state.table_shift), least)
        level_q9 = log2_q9(product) + state.offsets_q9[i] - 512 * (2 * frame_shift + lag_shift)
        state.levels_q9[i] = int16(max(level_q9, state.least_level_q9))
