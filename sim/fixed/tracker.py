"""The tracker."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.analysis import LEAST_LEVEL, LEVEL_BITS
from stapes.generator.design.tracker import Tracker

from ..jit import jit
from ..probes import Probes
from .ops import exp2_q14, int16, int32, round_shift

ONE = 1 << 14


class State(NamedTuple):
    span_hops: int
    first_voice_band: int
    end_voice_band: int
    biases_q9: Ints
    floor_q14: int
    smooth_q14: int
    fall_q14: int
    rise_q14: int
    open_q14: int
    close_q14: int
    rise_cap_q9: int
    minimum_bias_q9: int
    least_excess_q9: int
    most_excess_q9: int
    own_q14: int
    beside_q14: int
    voice_q14: int
    hops: Ints
    smooth_q9: Ints
    minima_q9: Ints  # spans x bands
    noise_q23: Ints
    excess_q9: Ints
    presence_q14: Ints
    gains_q14: Ints


def create(design: Tracker, probes: Probes) -> State:
    count = design.count
    return State(
        design.span_hops,
        design.voice_bands.start,
        design.voice_bands.stop,
        design.biases_q9,
        **design.integers,
        hops=np.zeros(1, np.int64),
        smooth_q9=np.zeros(count, np.int64),
        minima_q9=np.zeros((design.spans, count), np.int64),
        noise_q23=np.zeros(count, np.int64),
        excess_q9=np.zeros(count, np.int64),
        presence_q14=np.zeros(count, np.int64),
        gains_q14=probes.array("tracker", "gains_q14", count, hopwise=True),
    )


@jit
def _follow_noise(state: State, levels_q9: Ints) -> None:
    hop, span = state.hops[0] % state.span_hops, state.hops[0] // state.span_hops % len(state.minima_q9)
    for band in range(len(state.noise_q23)):
        level, smooth = levels_q9[band] - (LEAST_LEVEL << LEVEL_BITS), state.smooth_q9[band]
        smooth = int16(smooth + round_shift(int32(state.smooth_q14 * (level - smooth)), 14))
        noise = state.noise_q23[band]
        above = smooth - (noise >> 14)
        if above < 0:
            noise += state.fall_q14 * above
        else:
            noise += state.rise_q14 * (
                ((ONE - state.presence_q14[band]) * min(above, state.rise_cap_q9)) >> 14
            )

        least = min(state.minima_q9[span, band], smooth) if hop else smooth
        state.minima_q9[span, band] = least
        if hop == state.span_hops - 1:
            for other in range(len(state.minima_q9)):
                least = min(least, state.minima_q9[other, band])
            noise = max(noise, (least + state.minimum_bias_q9) << 14)
        state.smooth_q9[band], state.noise_q23[band] = smooth, int32(noise)
        state.excess_q9[band] = min(max(level - (noise >> 14), state.least_excess_q9), state.most_excess_q9)
    state.hops[0] += 1


@jit
def _follow_speech(state: State) -> None:
    excess, last, voice = state.excess_q9, len(state.excess_q9) - 1, 0
    for band in range(state.first_voice_band, state.end_voice_band):
        voice += state.voice_q14 * excess[band]
    for band in range(last + 1):
        beside = excess[max(band - 1, 0)] + excess[min(band + 1, last)]
        z_q9 = (
            int32(state.own_q14 * excess[band] + state.beside_q14 * beside + voice) >> 14
        ) + state.biases_q9[band]
        target = exp2_q14(-(exp2_q14(min(-z_q9 - (4 << 9), 0)) >> 1))
        change = target - state.presence_q14[band]
        state.presence_q14[band] += round_shift(
            change * (state.open_q14 if change > 0 else state.close_q14), 14
        )
        state.gains_q14[band] = state.floor_q14 + (((ONE - state.floor_q14) * state.presence_q14[band]) >> 14)


@jit
def process(state: State, levels_q9: Ints) -> None:
    _follow_noise(state, levels_q9)
    _follow_speech(state)
