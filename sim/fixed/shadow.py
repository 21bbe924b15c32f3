"""The shadow."""

from typing import Any, NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.shadow import LEAD_BITS, Shadow

from ..jit import jit
from ..probes import Probes
from . import canceller, shadow_spectrum
from .ops import int32, log2_q9, round_shift
from .records import constants, scalars
from .shadow_spectrum import Spectrum, clip16

_SCALARS = "step chance core_q9 tail_q9 plain since open actions howls hinted forget prior_q16 drift restarts"


class State(NamedTuple):
    design: Any
    now: Any
    start: Ints
    taper_q15: Ints
    direction_q15: Ints
    frames: Ints  # what was left and what was played: a sample, and then a frame of them
    spectrum: Spectrum
    core: Ints
    tail: Ints
    lead: Ints
    taps: Ints  # the canceller's, as the C holds them


def create(design: Shadow, probes: Probes) -> State:
    now, lead = scalars(probes, "shadow", _SCALARS), probes.array("shadow", "lead", design.taps)
    core, tail = (
        probes.array("shadow", "core", design.core_lags),
        probes.array("shadow", "tail", design.tail_lags),
    )
    now["open"], now["prior_q16"] = design.first_open_hops, design.prior_q16
    taps = probes.array("canceller", "fir.taps", design.taps + design.taps % 2)[design.taps % 2 :]
    taps[:] = design.start
    return State(
        constants(design),
        now,
        design.start.copy(),
        design.taper_q15,
        design.direction_q15,
        np.zeros((2, design.frame + 1), np.int64),
        shadow_spectrum.create(design),
        core,
        tail,
        lead,
        taps,
    )


@jit
def listen(state: State, guarding: Any, cancelling: canceller.State) -> None:
    """After the canceller's block, and before it is fed the next."""
    design, now, frames = state.design[0], state.now[0], state.frames
    if now.step == 0:
        shadow_spectrum.analyse(state.spectrum, design, now, frames[0, 1:], frames[1, 1:])
    if now.step == design.hop_blocks - 1:
        _decide(state, guarding.now[0])
        for k in range(design.taps):
            cancelling.model.reversed_taps[k] = state.taps[k]
    first = design.frame - (design.hop_blocks - now.step) * design.block
    for n in range(design.block):
        left, played = cancelling.out[n], cancelling.model.history[n + design.taps - 1 - design.centre]
        if first + n >= 0:
            frames[0, 1 + first + n] = clip16(left - frames[0, 0])
            frames[1, 1 + first + n] = clip16(played - frames[1, 0])
        frames[0, 0], frames[1, 0] = left, played
    now.step = (now.step + 1) % design.hop_blocks


@jit
def _power_q9(state: State, correlations: Ints, first_lag: int, outside: int) -> int:
    design, z, total = state.design[0], state.spectrum.z, 1
    for i in range(len(correlations)):
        new = round_shift(4 * z[-(first_lag + i) % len(z), 1], state.spectrum.found[0].spare + 1)
        correlation = clip16(correlations[i] + new - round_shift(correlations[i], design.evidence_shift))
        correlations[i] = 0 if outside else correlation
        total += correlation**2 >> design.square_shift
    return log2_q9(int32(total))


@jit
def _weigh(state: State, outside: int) -> None:
    design, now = state.design[0], state.now[0]
    now.chance += (state.spectrum.found[0].power - now.chance) >> (design.evidence_shift - 1)
    chance_q9 = log2_q9(now.chance + design.chance_floor)
    now.core_q9 = _power_q9(state, state.core, design.core_first, outside) - chance_q9 - design.core_chance_q9
    now.tail_q9 = _power_q9(state, state.tail, design.tail_first, outside) - chance_q9 - design.tail_chance_q9


@jit
def _stands_out(now: Any, least_q9: int, contrast_q9: int) -> bool:
    return bool(now.core_q9 > least_q9 and now.core_q9 - now.tail_q9 > contrast_q9)


@jit
def _decide(state: State, guard: Any) -> None:
    design, now = state.design[0], state.now[0]
    _weigh(state, guard.outside)
    held = guard.held_q17 < 0
    white = guard.loudness < design.white_loudness >> state.spectrum.found[0].played_up
    tonal = guard.purity_q16 > design.pure_q16 or (
        guard.tonality_q16 > design.held_plain_q16
        if held
        else guard.tonality_q16 > design.plain_q16 or guard.tilt_q9 < design.dull_q9
    )
    now.plain = 0 if tonal else min(now.plain + 1, design.long_hops)
    now.since = min(now.since + 1, design.again_hops)
    suspect = not held and guard.tonality_q16 > design.hint_tonal_q16
    now.hinted = suspect and _stands_out(now, design.hint_q9, design.hint_contrast_q9)
    in_core = now.plain >= design.plain_hops and _stands_out(now, design.found_q9, design.contrast_q9)
    anywhere = now.plain == design.long_hops and white and max(now.core_q9, now.tail_q9) > design.anywhere_q9
    found = design.covers != 0 and now.since == design.again_hops and (in_core or anywhere)
    howled, now.actions = guard.actions != now.actions, guard.actions
    now.howls = now.howls + howled if guard.alert or held else 0

    boost, halves, kept, now.forget = design.boost if now.open or tonal else 0, 0, 4, 0
    if now.howls == design.most_howls:
        _restart(state)
        now.howls, now.open, kept = 0, 0, 0
    elif guard.outside:
        kept = 0
    elif howled or found:
        halves = 2 if howled else 1
        now.open, now.since, now.forget = max(now.open, design.open_hops), 0, design.forget_shift
    elif now.open and tonal:
        kept = 3
    elif now.open:
        halves = 1
    if now.open and not held:
        now.open -= 1
    now.prior_q16 = design.alert_prior_q16 if guard.alert else design.prior_q16
    if white:
        now.drift = 0
    _correct(state, boost, halves, kept)


@jit
def _restart(state: State) -> None:
    for k in range(len(state.taps)):
        state.lead[k], state.taps[k] = 0, state.start[k]
    state.now[0].drift = 0
    state.now[0].restarts += 1


@jit
def _step(state: State, k: int) -> int:
    design, z = state.design[0], state.spectrum.z
    return int(z[(k + design.centre + 1 - design.taps) % len(z), 0])


@jit
def _correct(state: State, boost: int, halves: int, kept: int) -> None:
    design, now, lead, taps, along = state.design[0], state.now[0], state.lead, state.taps, 0
    for k in range(design.taps):
        along += _step(state, k) * state.direction_q15[k]
    along = clip16(round_shift(int32(along), 15) * boost)
    shift, total, peak = 29 - LEAD_BITS - design.scale_bits + state.spectrum.found[0].spare, 0, 0
    pull, now.drift = now.drift * design.drift_q8 >> 8, -design.start_sum
    for k in range(design.taps):
        step = int32(_step(state, k) * state.taper_q15[k] + along * state.direction_q15[k])
        ahead = lead[k] + round_shift(step, shift) - round_shift(lead[k], design.lead_shift) - pull
        moved = round_shift(int32(ahead * halves), LEAD_BITS + 1)
        lead[k] = (ahead >> 2) * kept - (moved << LEAD_BITS)
        taps[k] += moved
        now.drift += taps[k]
        total, peak = total + abs(taps[k]), max(peak, abs(taps[k]))
    if total > design.max_sum or peak > design.max_tap:
        _restart(state)
