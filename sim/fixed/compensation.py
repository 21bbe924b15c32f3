"""The compensation filter."""

from typing import NamedTuple

from stapes.generator.arrays import Ints
from stapes.generator.design.compensation import Compensation

from ..jit import jit
from ..probes import Probes
from . import fir


class State(NamedTuple):
    filter: fir.Fir
    out: Ints


def create(design: Compensation, block: int, probes: Probes) -> State:
    return State(fir.create(design.taps.integers, block), probes.array("compensation", "out", block))


@jit
def process(state: State, samples: Ints) -> None:
    fir.push(state.filter.history, samples)
    for n in range(len(samples)):
        state.out[n] = fir.output(state.filter, n)
