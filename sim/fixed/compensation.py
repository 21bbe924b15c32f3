"""The compensation filter."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.compensation import Compensation
from stapes.generator.design.taps import WIDE_BITS

from ..jit import jit
from ..probes import Probes
from . import fir


class State(NamedTuple):
    filter: fir.Fir
    frac_bits: Ints
    out: Ints


def create(design: Compensation, block: int, probes: Probes) -> State:
    taps = fir.create(0 * design.taps.integers, block)
    return State(taps, np.zeros(1, np.int32), probes.array("compensation", "out", block))


@jit
def fit(state: State, fitting: Ints) -> int:
    """Take its words from the front of a fitting, and return how many they were."""
    taps = state.filter.reversed_taps
    state.frac_bits[0] = fitting[0]
    for k in range(len(taps)):
        taps[-1 - k] = fitting[1 + k]
    return 1 + len(taps)


@jit
def process(state: State, samples: Ints) -> None:
    fir.push(state.filter.history, samples)
    for n in range(len(samples)):
        state.out[n] = fir.output(state.filter, n) >> (state.frac_bits[0] - WIDE_BITS)
