"""The feedback canceller."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.canceller import Canceller

from ..jit import jit
from ..probes import Probes
from . import fir
from .ops import round_shift, saturate16


class State(NamedTuple):
    model: fir.Fir
    frac_bits: int
    out: Ints
    saturations: Ints


def create(design: Canceller, block: int, probes: Probes) -> State:
    model = fir.create(design.taps.integers, block, design.delay_samples - block)
    return State(model, design.taps.frac_bits, probes.array("canceller", "out", block), np.zeros(1, np.int64))


@jit
def process(state: State, heard: Ints) -> None:
    for n in range(len(heard)):
        estimate = saturate16(round_shift(fir.output(state.model, n), state.frac_bits), state.saturations)
        state.out[n] = saturate16(heard[n] - estimate, state.saturations)


@jit
def feed(state: State, played: Ints) -> None:
    fir.push(state.model.history, played)
