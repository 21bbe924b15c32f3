"""The tracker."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.tracker import Tracker

from ..jit import jit
from ..probes import Probes
from .ops import exp2_q14, int16, int32, round_shift

ONE = 1 << 14


class State(NamedTuple):
    silence_q9: int
    span_hops: int
    first_voice_band: int
    end_voice_band: int
    voice_weights_q12: Ints
    biases_q9: Ints
    floor_q14: int
    smooth_q14: int
    fall_q14: int
    rise_q14: int
    lasting_q14: int
    open_q14: int
    close_q14: int
    rise_cap_q9: int
    minimum_bias_q9: int
    excess_cap_q9: int
    own_weight_q12: int
    lasting_weight_q12: int
    voice_share_q14: int
    hops: Ints
    smooth_q9: Ints
    minima_q9: Ints  # bands x spans
    noise_q23: Ints
    excess_q9: Ints
    lasting_q23: Ints
    presence_q14: Ints
    gains_q14: Ints


def create(design: Tracker, probes: Probes) -> State:
    count = design.count
    return State(
        design.silence_q9,
        design.span_hops,
        design.voice_bands.start,
        design.voice_bands.stop,
        design.voice_weights_q12,
        design.biases_q9,
        **design.integers,
        hops=np.zeros(1, np.int64),
        smooth_q9=np.zeros(count, np.int64),
        minima_q9=np.zeros((count, design.spans), np.int64),
        noise_q23=probes.array("tracker", "noise_q23", count, hopwise=True),
        excess_q9=np.zeros(count, np.int64),
        lasting_q23=np.zeros(count, np.int64),
        presence_q14=np.zeros(count, np.int64),
        gains_q14=probes.array("tracker", "gains_q14", count, hopwise=True),
    )


@jit
def _follow_noise(state: State, band: int, level: int) -> None:
    smooth, noise, minima = state.smooth_q9[band], state.noise_q23[band], state.minima_q9[band]
    smooth = int16(smooth + round_shift(int32(state.smooth_q14 * (level - smooth)), 14))
    above = smooth - (noise >> 14)
    if above < 0:
        noise += state.fall_q14 * above
    else:
        noise += state.rise_q14 * (((ONE - state.presence_q14[band]) * min(above, state.rise_cap_q9)) >> 14)

    hop = state.hops[0] % state.span_hops
    minima[0] = min(minima[0], smooth) if hop else smooth
    if hop == state.span_hops - 1:
        least = min(minima[0], minima[-1])
        for span in range(len(minima) - 1, 0, -1):
            minima[span] = min(minima[span - 1], minima[0])
        missed = max(int32((least + state.minimum_bias_q9) << 14) - noise, 0)
        noise += missed
        state.lasting_q23[band] = max(state.lasting_q23[band] - missed, 0)
    state.smooth_q9[band], state.noise_q23[band] = smooth, int32(noise)
    state.excess_q9[band] = int16(max(((level + smooth) >> 1) - (noise >> 14), 0))


@jit
def _follow_speech(state: State, band: int, voice: int) -> None:
    excess, lasting, presence = state.excess_q9[band], state.lasting_q23[band], state.presence_q14[band]
    lasting += state.lasting_q14 * (min(excess, state.excess_cap_q9) - (lasting >> 14))
    sum_q21 = state.own_weight_q12 * excess + state.lasting_weight_q12 * (lasting >> 14)
    z_q9 = (int32(sum_q21 + state.voice_weights_q12[band] * voice) >> 12) + state.biases_q9[band]
    depth_q9 = exp2_q14(min(-z_q9 - (4 << 9), 0)) >> 1
    change = exp2_q14(-depth_q9) - presence
    presence += round_shift(change * (state.open_q14 if change > 0 else state.close_q14), 14)
    state.lasting_q23[band], state.presence_q14[band] = int32(lasting), int16(presence)
    state.gains_q14[band] = state.floor_q14 + (((ONE - state.floor_q14) * presence) >> 14)


@jit
def process(state: State, levels_q9: Ints) -> None:
    bands, total = len(state.gains_q14), 0
    for band in range(bands):
        _follow_noise(state, band, levels_q9[band] - state.silence_q9)
    for band in range(state.first_voice_band, state.end_voice_band):
        total += min(state.excess_q9[band], state.excess_cap_q9)
    for band in range(bands):
        _follow_speech(state, band, int32(total * state.voice_share_q14) >> 14)
    state.hops[0] += 1
