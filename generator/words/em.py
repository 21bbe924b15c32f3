"""Batch and incremental EM for any model with sufficient statistics.

An incremental step can lower the likelihood, so progress is measured by the free energy: the expected log
joint probability under each block's stored posterior, plus that posterior's entropy. It bounds the likelihood
from below, and neither step can lower it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from ..arrays import Floats

METHODS = ("incremental", "interpolated", "decay", "batch")
DECAY = 0.9

Model = TypeVar("Model")
Block = TypeVar("Block")
Data = TypeVar("Data", contravariant=True)


class Family(Protocol[Model, Data]):
    def expect(self, model: Model, block: Data) -> tuple[Floats, float]:
        """The block's statistics and log likelihood."""

    def maximise(self, model: Model, statistics: Floats) -> Model:
        """A model whose log joint plus log prior is no lower than this one's."""

    def log_joint(self, model: Model, statistics: Floats) -> float:
        """Linear in the statistics."""

    def log_prior(self, model: Model) -> float: ...


@dataclass(frozen=True)
class Step(Generic[Model]):
    model: Model
    free_energy: float
    passes: float  # over the data, so far


def steps(
    family: Family[Model, Block], model: Model, blocks: Sequence[Block], method: str, eager: bool = True
) -> Iterator[Step[Model]]:
    """Every M-step from the end of the first pass, when each block has statistics, without end.

    If `eager`, the incremental methods already learn during that pass, from the blocks seen so far.
    """

    def visit(block: Block) -> Floats:
        """The statistics, with the entropy after them: the two are stored and blended alike."""
        statistics, likelihood = family.expect(model, block)
        return np.append(statistics, likelihood - family.log_joint(model, statistics))

    stored = [visit(blocks[0])]
    for block in blocks[1:]:
        if eager and method != "batch":
            model = family.maximise(model, np.sum(stored, axis=0)[:-1])
        stored.append(visit(block))
    total = used = np.sum(stored, axis=0)
    visits = len(blocks)
    while True:
        model = family.maximise(model, used[:-1])
        energy = family.log_joint(model, total[:-1]) + total[-1] + family.log_prior(model)
        yield Step(model, float(energy), visits / len(blocks))
        for b in range(len(blocks)) if method == "batch" else [visits % len(blocks)]:
            fresh = visit(blocks[b])
            stored[b] = (stored[b] + fresh) / 2 if method == "interpolated" else fresh
            visits += 1
        total = np.sum(stored, axis=0)  # a running difference could leave a count just below zero
        used = DECAY * used + fresh if method == "decay" else total


def converge(run: Iterator[Step[Model]], tolerance: float, most_passes: int) -> Step[Model]:
    """Stop once a pass adds less than `tolerance` to the free energy.

    With decay, the M-step is not the free energy's own and can lower it, so the better last pass is kept.
    """
    passes = (step for step in run if step.passes % 1 == 0)
    best = next(passes)
    while best.passes < most_passes:
        last, step = best, next(passes)
        best = max(last, step, key=lambda each: each.free_energy)
        if not step.free_energy - last.free_energy >= tolerance:
            break
    return best
