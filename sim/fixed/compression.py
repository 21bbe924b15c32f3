"""Compression."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.compression import RATE_BITS, SLOPE_BITS, Compression

from ..jit import jit
from ..probes import Probes
from .ops import exp2_q14, int32, round_shift


class State(NamedTuple):
    attack_q14: int
    release_q14: int
    knees_q9: Ints
    at_knee_q9: Ints
    corners_q9: Ints
    slopes_q12: Ints
    levels_q23: Ints
    gains_q14: Ints


def create(design: Compression, probes: Probes) -> State:
    curves, bands = design.integers, len(design.integers.knees)
    return State(
        design.attack_q14,
        design.release_q14,
        curves.knees.astype(np.int32),
        curves.at_knee.astype(np.int32),
        curves.corners.astype(np.int32),
        np.ascontiguousarray(curves.slopes, np.int32),
        levels_q23=np.zeros(bands, np.int32),
        gains_q14=probes.array("compression", "gains_q14", bands, hopwise=True),
    )


@jit
def process(state: State, levels_q9: Ints) -> None:
    corners = state.corners_q9
    for band in range(len(state.gains_q14)):
        rise = levels_q9[band] - (state.levels_q23[band] >> RATE_BITS)
        level_q23 = state.levels_q23[band] + rise * (state.attack_q14 if rise > 0 else state.release_q14)
        state.levels_q23[band] = int32(level_q23)
        above, change = (level_q23 >> RATE_BITS) - state.knees_q9[band], 0
        for i in range(len(corners) - 1):
            change += state.slopes_q12[band, i] * (min(max(above, corners[i]), corners[i + 1]) - corners[i])
        state.gains_q14[band] = exp2_q14(
            min(state.at_knee_q9[band] + round_shift(int32(change), SLOPE_BITS), 0)
        )
