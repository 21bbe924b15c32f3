"""The shadow."""

from typing import Any, NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.guard import WATCHING
from stapes.generator.design.shadow import EMPHASIS_BITS, EXTRA_BITS, FRAME, Shadow

from ..jit import jit
from ..probes import Probes
from . import fir
from .ops import bit_length, dot, exp2_q14, int16, int32, log2_q9, mul_high, round_shift
from .records import constants, scalars

HEARD, CANCELLED, PLAYED = range(3)
_SCALARS = """filled muted power bass treble ratio_q17 cancelled_sum error_sum restarts
    tilt_q9 hint_q17 evidence_q17 open tonal flat along"""


class State(NamedTuple):
    design: Any
    now: Any
    start: Ints
    slowness: Ints
    direction_q15: Ints
    emphases: Ints  # last tap first: the usual one, and none
    recent: Ints  # a row a signal: what the emphasis needs of the past, then the frame
    scratch: Ints
    model: fir.Fir
    weights: Ints
    followed: Ints  # the canceller's


def create(design: Shadow, probes: Probes) -> State:
    now = scalars(probes, "shadow", _SCALARS)
    weights, followed = (probes.array("shadow", name, design.taps) for name in ("weights", "followed"))
    weights[:] = followed[:] = design.start << EXTRA_BITS
    now["ratio_q17"] = design.first_ratio_q9 << 8
    return State(
        constants(design),
        now,
        design.start.copy(),
        design.slowness,
        design.direction_q15,
        np.array([design.emphasis_q14[::-1], design.no_emphasis_q14[::-1]], np.int32),
        np.zeros((3, len(design.emphasis_q14) - 1 + FRAME), np.int32),
        np.zeros(FRAME, np.int32),
        fir.create(design.start[::-1], FRAME, design.delay_samples),
        weights,
        followed,
    )


@jit
def _clip(x: int, peak: int) -> int:
    return min(max(x, -peak), peak)


@jit
def _softplus_q9(x_q9: int) -> int:
    """log2(1 + 2^x)."""
    return max(x_q9, 0) + log2_q9(16384 + exp2_q14(-abs(x_q9))) - 14 * 512


@jit
def _along(state: State) -> int:
    total = 0
    for k in range(len(state.weights)):
        total += mul_high(state.weights[k] * 64, state.direction_q15[k] * 65536)
    return int32(total)


@jit
def _settle(state: State) -> None:
    """Bring the weights within the accumulator's proof, and make taps of them."""
    design, weights, taps, total = state.design[0], state.weights, state.model.reversed_taps, 0
    for k in range(len(weights)):
        weights[k] = _clip(weights[k], design.max_weight)
        taps[k] = int16(round_shift(weights[k], EXTRA_BITS))
        total += abs(taps[k])
    if total > design.max_sum:
        for k in range(len(weights)):
            weights[k], taps[k] = state.start[k] << EXTRA_BITS, state.start[k]
        state.now[0].along = _along(state)
        state.now[0].restarts += 1


@jit
def listen(state: State, guard: Any, heard: Ints, cancelled: Ints, played: Ints) -> None:
    now, recent = state.now[0], state.recent
    past = recent.shape[1] - FRAME
    for n in range(len(heard)):
        at = past + now.filled
        recent[HEARD, at], recent[CANCELLED, at], recent[PLAYED, at] = heard[n], cancelled[n], played[n]
        now.filled = (now.filled + 1) % FRAME
        if now.filled == 0:
            _frame(state, guard.now[0])
            for signal in range(3):
                for i in range(past):
                    recent[signal, i] = recent[signal, FRAME + i]


@jit
def _frame(state: State, guard: Any) -> None:
    design, now, errors = state.design[0], state.now[0], state.scratch
    heard, cancelled, played = state.recent[HEARD], state.recent[CANCELLED], state.recent[PLAYED]
    emphasis = state.emphases[int(now.flat == design.flat_ticks)]
    for n in range(FRAME):
        errors[n] = int16(round_shift(dot(emphasis, played[n:]), EMPHASIS_BITS))
    fir.push(state.model.history, errors)

    bass = treble = power = error_sum = peak = 0
    for n in range(FRAME):
        at = len(emphasis) - 1 + n
        bass += abs(heard[at])
        treble += abs(heard[at] - 2 * heard[at - design.lag] + heard[at - 2 * design.lag])
        power += round_shift(state.model.history[design.taps - 1 + n] ** 2, 4)
        wanted = round_shift(dot(emphasis, heard[n:]), EMPHASIS_BITS - 2)
        estimate = round_shift(fir.output(state.model, n), design.frac_bits - 2)
        errors[n] = min(max(int32(wanted - estimate), -32768), 32767)
        error_sum, peak = error_sum + abs(errors[n]), max(peak, abs(errors[n]))
        now.cancelled_sum += min(abs(round_shift(dot(emphasis, cancelled[n:]), EMPHASIS_BITS - 2)), 32767)
    now.error_sum += error_sum
    now.power += round_shift(int32(power) - now.power, design.power_shift)
    now.bass += round_shift(16 * bass - now.bass, design.tilt_shift)
    now.treble += round_shift(16 * treble - now.treble, design.tilt_shift)
    now.tilt_q9 = log2_q9(now.treble + 16) - log2_q9(now.bass + 16)
    if now.muted:
        now.muted -= 1
    elif peak:
        _update(
            state, min(_step_q9(design, now, guard, error_sum), design.most_push_q9 - log2_q9(peak)), peak
        )


@jit
def _step_q9(design: Any, now: Any, guard: Any, error_sum: int) -> int:
    power_q9 = log2_q9(now.power + design.power_floor)
    ratio_q9 = power_q9 - 2 * log2_q9(error_sum + FRAME) - design.least_ratio_q9
    change = 256 * max(ratio_q9, 0) - now.ratio_q17
    if not guard.outside:
        now.ratio_q17 += round_shift(change, design.rise_shift if change > 0 else design.fall_shift)
    step_q9 = (
        design.step_q9 - power_q9 - _softplus_q9(design.error_weight_q9 + (now.ratio_q17 >> 8) - ratio_q9)
    )
    if guard.phase == WATCHING:
        step_q9 -= _softplus_q9(design.bass_weight_q9 - 2 * now.tilt_q9)
    return int(step_q9 + 512 * (guard.alert > design.urgent_ticks))


@jit
def _update(state: State, step_q9: int, peak: int) -> None:
    errors, whole, bits = state.scratch, (step_q9 + 511) >> 9, bit_length(peak)
    shift = 11 - bits - whole
    if shift > 26:
        return
    for n in range(FRAME):
        errors[n] = round_shift(int32(errors[n] * exp2_q14(step_q9 - 512 * whole)), bits + 3)
    for k in range(len(state.weights)):
        gradient = int32(dot(errors, state.model.history[k:]))
        state.weights[k] = int32(state.weights[k] + round_shift(gradient, shift + state.slowness[k]))
    _settle(state)


@jit
def hinted(state: State) -> bool:
    return bool(state.now[0].hint_q17 > 256 * state.design[0].hint_q9)


@jit
def tick(state: State, guarding: Any, canceller_taps: Ints) -> None:
    design, now, guard, limits = state.design[0], state.now[0], guarding.now[0], guarding.design[0]
    weights, followed = state.weights, state.followed
    bright = 2 * now.tilt_q9 > design.bass_weight_q9
    plain = bright and guard.purity_q16 < limits.pure_q16 and guard.tonality_q16 < limits.plain_q16
    lead_q17 = 256 * _clip(log2_q9(now.cancelled_sum + 1) - log2_q9(now.error_sum + 1), design.lead_q9)
    now.cancelled_sum = now.error_sum = 0
    now.hint_q17 += round_shift(lead_q17 * bright - now.hint_q17, design.hint_shift)
    if plain:
        now.evidence_q17 += round_shift(lead_q17 - now.evidence_q17, design.evidence_shift)
    now.open = guard.alert > 0 or now.evidence_q17 > (0 if now.open else 256 * design.evidence_q9)
    misled = guard.outside or (plain and now.tonal == design.tonal_ticks)
    now.tonal = 0 if plain else min(now.tonal + 1, design.tonal_ticks)

    was_flat = now.flat == design.flat_ticks
    now.flat = min(now.flat + 1, design.flat_ticks) if now.tilt_q9 > design.flat_q9 else 0
    if was_flat != (now.flat == design.flat_ticks):
        now.muted = design.memory_frames

    moved = int32(_along(state) - now.along) if guard.alert > design.urgent_ticks else 0
    drift = 0
    for k in range(len(weights)):
        drift += weights[k] - (state.start[k] << EXTRA_BITS)
    for k in range(len(weights)):
        if misled:
            weights[k] = followed[k]
        else:
            weights[k] += mul_high(moved, state.direction_q15[k] * design.boost_q12)
            if not was_flat:
                weights[k] += round_shift((state.start[k] << EXTRA_BITS) - weights[k], design.leak_shift)
                weights[k] -= round_shift(int32(drift), design.drift_shift + state.slowness[k])
    _settle(state)
    now.along = _along(state)
    if guard.alert or (now.open and plain):
        shift = design.fast_shift if guard.alert else design.slow_shift
        for k in range(len(weights)):
            followed[k] += round_shift(weights[k] - followed[k], shift)
            canceller_taps[k] = int16(round_shift(followed[k], EXTRA_BITS))
