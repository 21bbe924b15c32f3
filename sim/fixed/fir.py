"""An FIR filter with an exact accumulator."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints

from ..jit import jit
from .ops import dot, int32


class Fir(NamedTuple):
    reversed_taps: Ints
    history: Ints  # oldest first


def create(taps: Ints, block: int, delay: int = 0) -> Fir:
    return Fir(taps[::-1].astype(np.int32), np.zeros(len(taps) - 1 + delay + block, np.int32))


@jit
def push(history: Ints, samples: Ints) -> None:
    later, newest = history[len(samples) :], history[len(history) - len(samples) :]
    for i in range(len(later)):
        history[i] = later[i]
    for n in range(len(samples)):
        newest[n] = samples[n]


@jit
def output(fir: Fir, n: int) -> int:
    """The sum for sample n of the block last pushed."""
    return int32(dot(fir.reversed_taps, fir.history[n:]))
