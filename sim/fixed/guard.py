"""The howl guard."""

from typing import Any, NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.guard import DUCKING, NUDGING, WATCHING, WORD_SIGNS, Guard

from ..jit import jit
from ..probes import Probes
from .ops import exp2_q14, int32, log2_q9, round_shift
from .records import constants, scalars

_SCALARS = """skip last slope noise signs words blocks sum last_sum bass_sum last_bass_sum out_sum
    treble_q9 treble_pair_q9 bass_q9 bass_pair_q9 tilt_q9 loudness purity_q16 tonality_q16
    clipped_samples clipped dull level_q9 pair_q9 anchor_q9 lasted phase count wait pause ended outside
    rising droned before_q9 dip_q9 held_q17 strikes alert actions ceiling_q30"""


class State(NamedTuple):
    design: Any
    now: Any
    lags: Ints
    history: Ints  # of signs, newest first
    agreements: Ints
    correlations_q12: Ints


def create(design: Guard, probes: Probes) -> State:
    now = scalars(probes, "guard", _SCALARS)
    now["ceiling_q30"] = 1 << 30
    sums = np.zeros((2, len(design.lags)), np.int64)
    return State(constants(design), now, design.lags, np.zeros(design.words, np.int64), sums[0], sums[1])


@jit
def listen(state: State, cancelled: Ints, played: Ints) -> bool:
    """Take in a block, and say whether it ends a tick."""
    now = state.now[0]
    for n in range(len(played)):
        if now.skip == 0:
            difference = cancelled[n] - now.last - now.slope
            now.last, now.slope = cancelled[n], cancelled[n] - now.last
            now.sum += abs(difference)
            now.bass_sum += abs(cancelled[n])
            now.out_sum += abs(played[n])
            noise = (1664525 * (now.noise & 0xFFFFFFFF) + 1013904223) & 0xFFFFFFFF
            now.noise = noise
            negative = difference < 0 or (difference == 0 and noise >= 1 << 31)
            state.history[0] = (2 * state.history[0] + negative) & 0xFFFFFFFF
            now.signs = (now.signs + 1) % WORD_SIGNS
            if now.signs == 0:
                _correlate(state)
        now.skip = (now.skip + 1) % state.design[0].stride
    now.blocks = (now.blocks + 1) % state.design[0].tick_blocks
    return bool(now.blocks == 0)


@jit
def _correlate(state: State) -> None:
    history = state.history
    for j, lag in enumerate(state.lags):
        word = lag // WORD_SIGNS
        differing = history[0] ^ ((history[word + 1] << WORD_SIGNS | history[word]) >> lag % WORD_SIGNS)
        for bit in range(WORD_SIGNS):
            state.agreements[j] += 1 - 2 * (differing >> bit & 1)
    for word in range(len(history) - 1, 0, -1):
        history[word] = history[word - 1]
    state.now[0].words += 1


@jit
def _measure(state: State) -> None:
    now, purity, tonality = state.now[0], 0, 0
    for j in range(len(state.lags)):
        instant_q12 = round_shift(state.agreements[j] * (32768 // now.words), 8)
        change = (instant_q12 - state.correlations_q12[j]) * state.design[0].smoothing_q12
        state.correlations_q12[j] += round_shift(int32(change), 12)
        state.agreements[j] = 0
        purity += instant_q12**2
        tonality += state.correlations_q12[j] ** 2
    now.purity_q16, now.tonality_q16 = int32(purity) >> 12, int32(tonality) >> 12
    now.treble_q9, now.bass_q9 = log2_q9(now.sum + 1), log2_q9(now.bass_sum + 1)
    now.treble_pair_q9 = log2_q9(int32(now.sum + now.last_sum + 2)) - 512
    now.bass_pair_q9 = log2_q9(now.bass_sum + now.last_bass_sum + 2) - 512
    now.tilt_q9 = now.treble_q9 - now.bass_q9
    now.loudness, now.last_sum, now.last_bass_sum = now.out_sum, now.sum, now.bass_sum
    now.sum = now.bass_sum = now.out_sum = now.words = 0


@jit
def _follow_level(state: State) -> int:
    """Measure the tick, and return how far the level moved."""
    design, now = state.design[0], state.now[0]
    treble_pair_q9, bass_pair_q9 = now.treble_pair_q9, now.bass_pair_q9
    _measure(state)
    if now.phase == WATCHING:
        now.dull = now.tilt_q9 <= design.bright_q9
    now.level_q9 = now.bass_q9 if now.dull else now.treble_q9
    now.pair_q9 = now.bass_pair_q9 if now.dull else now.treble_pair_q9
    if now.dull and abs(now.pair_q9 - now.anchor_q9) < design.drone_q9:
        now.lasted = min(now.lasted + 1, design.drone_ticks)
    else:
        now.lasted, now.anchor_q9 = 0, now.pair_q9
    return int(now.pair_q9 - (bass_pair_q9 if now.dull else treble_pair_q9))


@jit
def _acquit(design: Any, now: Any, outside: bool) -> None:
    now.phase, now.count, now.outside = WATCHING, 0, outside
    now.wait = now.pause = min(max(4 * now.pause, design.first_pause_ticks), design.last_pause_ticks)


@jit
def _watch(design: Any, now: Any, gain_q9: int, slope_q9: int, limiting: bool, hinted: bool) -> None:
    now.held_q17 = min(now.held_q17 + (design.rise_q17 >> max(now.strikes - design.free_strikes, 0)), 0)
    if now.held_q17 == 0 and now.alert == 0:
        now.strikes = 0
    now.wait = max(now.wait - 1, 0)
    droning = now.lasted == design.drone_ticks
    if 2 * now.tonality_q16 < design.tonal_q16 and now.purity_q16 < design.pure_q16 and not droning:
        now.wait = now.pause = now.outside = 0
    suspect = (now.tonality_q16 > design.tonal_q16 or hinted or droning) and now.loudness > design.audible
    now.count = min(now.count + 1, design.dull_ticks) if suspect else 0
    if now.count < (design.bright_ticks if hinted or not now.dull else design.dull_ticks):
        return
    if design.linear and not limiting and 2 * slope_q9 < design.steady_q9:
        now.outside |= 2 * slope_q9 > -design.steady_q9
    elif now.wait == 0:
        now.phase, now.count = NUDGING, 0
        now.before_q9, now.rising = now.pair_q9, 2 * slope_q9 > design.steady_q9
        now.droned, now.dip_q9 = droning, gain_q9 - design.nudge_q9


@jit
def tick(state: State, gain_q30: int, limiting: bool, clipped_samples: int, hinted: bool) -> None:
    design, now = state.design[0], state.now[0]
    now.clipped = clipped_samples != now.clipped_samples or now.bass_sum > design.overloaded
    now.clipped_samples = clipped_samples
    slope_q9 = _follow_level(state)
    gain_q9 = log2_q9(max(gain_q30, 1)) - 30 * 512
    now.alert, now.ended = max(now.alert - 1, 0), max(now.ended - 1, 0)
    if now.phase == WATCHING:
        _watch(design, now, gain_q9, slope_q9, limiting or now.clipped != 0, hinted)
    elif now.count + 1 < (design.nudge_ticks if now.phase == NUDGING else design.duck_ticks):
        now.count += 1
    elif now.phase == NUDGING:
        fall_q9 = now.before_q9 - now.pair_q9
        steady = (
            fall_q9 < design.drone_q9 if now.droned else not now.rising and abs(fall_q9) < design.steady_q9
        )
        if steady and not now.clipped:
            _acquit(design, now, True)
        elif now.level_q9 < now.before_q9 - design.ended_q9 and not now.ended:
            _acquit(design, now, False)
            now.ended = design.return_ticks
        else:
            now.phase, now.count, now.outside = DUCKING, 0, 0
            now.before_q9 = max(min(now.level_q9, now.pair_q9), now.before_q9 - design.answer_q9 // 2)
            now.dip_q9 = gain_q9 - design.duck_q9
    elif now.clipped and now.dip_q9 > design.deepest_q9:
        now.count, now.dip_q9 = 0, now.dip_q9 - design.duck_q9
    elif now.level_q9 < now.before_q9 - design.answer_q9:
        now.phase, now.count, now.pause, now.alert = WATCHING, 0, 0, design.alert_ticks
        now.held_q17 = 256 * max(now.dip_q9 + design.duck_q9 - design.margin_q9, design.least_q9)
        now.strikes = min(now.strikes + 1, design.most_strikes)
        now.actions += 1
        state.correlations_q12[:] = 0
    else:
        _acquit(design, now, False)
    ceiling_q9 = now.held_q17 >> 8 if now.phase == WATCHING else max(now.dip_q9, design.least_q9)
    now.ceiling_q30 = exp2_q14(ceiling_q9) << 16
