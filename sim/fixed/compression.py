"""Compression."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.compression import RATE_BITS, SLOPE_BITS, Compression

from ..jit import jit
from ..probes import Probes
from .ops import exp2_q14, int32, round_shift


class State(NamedTuple):
    fitting: Ints  # the five that follow are parts of it
    settings: Ints  # attack, release, and the number of segments
    corners_q9: Ints
    knees_q9: Ints
    at_knee_q9: Ints
    slopes_q12: Ints
    levels_q23: Ints
    gains_q14: Ints


def create(design: Compression, probes: Probes) -> State:
    bands, room = len(design.integers.knees), design.max_segments
    ends = np.cumsum([3, room + 1, bands, bands, bands * room])
    fitting = np.zeros(ends[-1], np.int32)
    settings, corners, knees, at_knee, slopes = np.split(fitting, ends[:-1])
    levels, gains = np.zeros(bands, np.int32), probes.array("compression", "gains_q14", bands, hopwise=True)
    return State(fitting, settings, corners, knees, at_knee, slopes.reshape(bands, room), levels, gains)


@jit
def fit(state: State, fitting: Ints) -> None:
    for i in range(len(state.fitting)):
        state.fitting[i] = fitting[i]


@jit
def process(state: State, levels_q9: Ints) -> None:
    attack_q14, release_q14, segments = state.settings
    corners = state.corners_q9
    for band in range(len(state.gains_q14)):
        rise = levels_q9[band] - (state.levels_q23[band] >> RATE_BITS)
        level_q23 = state.levels_q23[band] + rise * (attack_q14 if rise > 0 else release_q14)
        state.levels_q23[band] = int32(level_q23)
        above, change = (level_q23 >> RATE_BITS) - state.knees_q9[band], 0
        for i in range(segments):
            change += state.slopes_q12[band, i] * max(min(above, corners[i + 1]) - corners[i], 0)
        gain_q9 = state.at_knee_q9[band] + round_shift(int32(change), SLOPE_BITS)
        state.gains_q14[band] = exp2_q14(min(gain_q9, 0))
