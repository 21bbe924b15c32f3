"""The learned rule: three inputs a band, a layer of rectified units, gated recurrent cells, and a sigmoid.

It is written for any array module and its `scan`, so that training differentiates this very code.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design import learned
from stapes.generator.design.network import BANDS, CELLS, UNITS, Weights


class Averages(NamedTuple):
    hops: Floats
    smooth: Floats
    mean: Floats
    noise: Floats  # falls fast and rises slowly


class Memory(NamedTuple):
    averages: Averages
    cells: Floats


def at_rest() -> Memory:
    return Memory(Averages(np.zeros(1), *np.zeros((3, BANDS))), np.zeros(CELLS))


def _scan(
    step: Callable[[Any, Floats], tuple[Any, Floats]], carried: Any, rows: Floats
) -> tuple[Any, Floats]:
    results = []
    for row in rows:
        carried, result = step(carried, row)
        results.append(result)
    return carried, np.array(results)


def presences(
    weights: Weights, memory: Memory, levels: Floats, xp: ModuleType = np, scan: Callable[..., Any] = _scan
) -> tuple[Memory, Floats]:
    """From 0 to 1, for levels with hops along the first axis and bands along the last."""

    def sigmoid(x: Floats) -> Floats:
        return 0.5 + 0.5 * xp.tanh(xp.clip(x, -learned.SIGMOID_RANGE, learned.SIGMOID_RANGE) / 2)

    def follow(averages: Averages, level: Floats) -> tuple[Averages, Floats]:
        smooth, mean, noise = (xp.where(averages.hops < learned.START_HOPS, level, x) for x in averages[1:])
        smooth = smooth + (level - smooth) / 2**learned.SMOOTH_SHIFT
        mean = mean + (level - mean) / 2**learned.MEAN_SHIFT
        noise = noise + (smooth - noise) / xp.where(
            smooth < noise, 2**learned.FALL_SHIFT, 2**learned.RISE_SHIFT
        )
        return Averages(averages.hops + 1, smooth, mean, noise), xp.concatenate([mean, noise], -1)

    def recur(cells: Floats, driven: Floats) -> tuple[Floats, Floats]:
        sums = driven + cells @ feedback
        cells = cells + sigmoid(sums[..., :CELLS]) * (2 * sigmoid(2 * sums[..., CELLS:]) - 1 - cells)
        return cells, cells

    averages, both = scan(follow, memory.averages, levels)
    mean, noise = both[..., :BANDS], both[..., BANDS:]
    colour = noise - noise[..., learned.MIDDLE_BANDS].mean(-1, keepdims=True)
    inputs = xp.concatenate([levels - noise, mean - noise, colour], -1) / 4

    units = xp.clip(inputs @ weights.units[:, :-1].T + weights.units[:, -1], 0, learned.UNIT_PEAK)
    feedback = weights.cells[:, UNITS:-1].T
    last, cells = scan(recur, memory.cells, units @ weights.cells[:, :UNITS].T + weights.cells[:, -1])
    sums = (
        units @ weights.outputs[:, :UNITS].T + cells @ weights.outputs[:, UNITS:-1].T + weights.outputs[:, -1]
    )
    return Memory(averages, last), sigmoid(sums + weights.direct[0] * inputs[..., :BANDS])


class ReferenceLearned:
    def __init__(self, design: learned.Learned) -> None:
        self._design, self._memory = design, at_rest()

    def process(self, levels: Floats) -> Floats:
        if not len(levels):
            return levels
        self._memory, presence = presences(self._design.weights, self._memory, levels)
        return self._design.floor + (1 - self._design.floor) * presence
