"""Volume, trim, counters, and the fitting that waits to take over."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.controls import Controls
from stapes.generator.fitting import Status, check_fitting, fitting_words

from ..events import Control, Refit, Volume
from ..jit import jit
from ..probes import Probes
from .ops import exp2_q14, int16, round_shift

VOLUME, INPUT_TRIM, OUTPUT_TRIM = range(3)


class State(NamedTuple):
    gains_q14: Ints
    fitting: Ints
    refitting: Ints
    clipped_samples: Ints
    ceiling_q30: Ints
    out: Ints


def create(design: Controls, block: int, probes: Probes) -> State:
    """The built-in fitting takes over at the first block, while the gain is still 0."""
    return State(
        np.full(3, 1 << 14),
        design.words.astype(np.int32),
        refitting=np.ones(1, np.int32),
        clipped_samples=probes.scalar("controls", "clipped_samples"),
        ceiling_q30=probes.scalar("controls", "ceiling_q30"),
        out=probes.array("controls", "out", block),
    )


def control(state: State, design: Controls, event: Control) -> Status:
    if isinstance(event, Refit):
        if (status := check_fitting(design, event.fitting)) is Status.OK:
            state.fitting[:], state.refitting[0] = fitting_words(event.fitting), 1
        return status
    if isinstance(event, Volume):
        levels, least = {VOLUME: event.gain_db10}, design.least_volume_db10
    else:
        levels, least = {INPUT_TRIM: event.input_db10, OUTPUT_TRIM: event.output_db10}, design.least_trim_db10
    if not all(least <= level <= 0 for level in levels.values()):
        return Status.OUT_OF_RANGE
    for i, level in levels.items():
        state.gains_q14[i] = exp2_q14(round_shift(level * design.log2_per_db10_q21, 12))
    return Status.OK


@jit
def process(state: State, heard: Ints) -> None:
    for n in range(len(heard)):
        state.clipped_samples[0] += heard[n] == 32767 or heard[n] == -32768
        state.out[n] = int16(round_shift(heard[n] * state.gains_q14[INPUT_TRIM], 14))
    state.ceiling_q30[0] = 0 if state.refitting[0] else state.gains_q14[VOLUME] << 16


@jit
def finish(state: State, out: Ints) -> None:
    for n in range(len(out)):
        out[n] = int16(round_shift(out[n] * state.gains_q14[OUTPUT_TRIM], 14))
