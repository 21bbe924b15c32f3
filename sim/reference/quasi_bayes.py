"""Quasi-Bayes adaptation of a tree of biases and variance ratios."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Floats, Ints
from stapes.generator.design.decoder_gaussians import Gaussians
from stapes.generator.design.frontend import DIMENSIONS
from stapes.generator.design.quasi_bayes import LEAF_FRAMES, MOST_BIAS, MOST_LEAD, MOST_RESIDUAL, QuasiBayes
from stapes.generator.words.model import RATIO_FRAMES, RATIO_RANGE


class Sums(NamedTuple):
    """Over frames of residual e and trained precision r. The first two are the same in every dimension."""

    n: Floats  # of 1
    lead: Floats
    a: Floats  # of r
    b: Floats  # of r e
    c: Floats  # of r e^2

    def misfit(self, bias: Floats) -> Floats:
        return self.c - 2 * bias * self.b + bias**2 * self.a


class Posterior:
    """`choose` is given each discrete choice, and returns the one to act on."""

    def __init__(self, design: QuasiBayes, trained: Gaussians, choose: Callable[[Ints], Ints]) -> None:
        self._design, self._trained, self._choose = design, trained, choose
        leaves = np.arange(len(design.paths))
        self._holds = 1.0 * ((design.first_leaves[:, None] <= leaves) & (leaves < design.end_leaves[:, None]))
        self._weight = float(design.prior != "non-informative")
        self._rows: Ints | None = None if design.prior == "adaptive" else np.zeros(1, np.int64)
        self.leaves = np.zeros((len(Sums._fields), len(leaves), DIMENSIONS))

    def forget(self) -> None:
        rho = self._design.forgetting_q15 / 2**15
        self._weight *= rho
        self.leaves = rho * self.leaves

    def learn(self, features: Floats, path: Ints, leads: Floats) -> None:
        inverses = self._trained.inverses[path]
        y = np.clip((features - self._trained.means[path]) * inverses, -MOST_RESIDUAL, MOST_RESIDUAL)
        lead = np.clip(leads, -MOST_LEAD, MOST_LEAD)[:, None]
        terms = np.stack(np.broadcast_arrays(1.0, lead, inverses**2, inverses * y, y**2))
        leaves = self.leaves + np.eye(self.leaves.shape[1])[:, self._design.leaf_of[path]] @ terms
        self.leaves = leaves * LEAF_FRAMES / np.maximum(Sums(*leaves).n, LEAF_FRAMES)

    def adapt(self, rule: str, deepest: int) -> tuple[Floats, Floats]:
        """The means and inverse deviations, each transformed by the node that the rule selects."""
        sums = Sums(*(self._holds @ self.leaves))
        if self._rows is None:
            self._rows = self._choose(self._nearest_speakers(sums))
        bias, ratio = self._estimate(sums, self._rows)
        nodes = self._choose(self._select(rule, deepest, sums, bias, ratio))[self._design.leaf_of]
        nodes[self._design.anchor] = -1
        adapted = nodes[:, None] >= 0
        return (
            self._trained.means + np.where(adapted, bias[nodes], 0),
            self._trained.inverses / np.sqrt(np.where(adapted, ratio[nodes], 1)),
        )

    def _nearest_speakers(self, sums: Sums) -> Ints:
        design = self._design
        misfits = sums.misfit(design.biases)[:, design.match_nodes].sum((1, 2))
        return np.argsort(misfits, kind="stable")[: design.nearest]

    def _estimate(self, sums: Sums, rows: Ints) -> tuple[Floats, Floats]:
        design, frames = self._design, self._weight * RATIO_FRAMES
        tau, m, u = (
            self._weight * design.taus,
            design.biases[rows].mean(0),
            frames * design.ratios[rows].mean(0),
        )
        bias = np.clip((tau * m + sums.b) / np.maximum(tau + sums.a, 1e-9), -MOST_BIAS, MOST_BIAS)
        u = u + sums.misfit(bias) + tau * (bias - m) ** 2
        return bias, np.clip(u / np.maximum(frames + sums.n, 1e-9), *RATIO_RANGE)

    def _select(self, rule: str, deepest: int, sums: Sums, bias: Floats, ratio: Floats) -> Ints:
        """Each leaf's node, or -1 where none above it holds enough frames."""
        frames = sums.n[:, 0]
        enough = (frames >= self._design.least_frames).astype(np.int64)
        split = self._splits(sums, bias, ratio, enough) if rule == "description-length" else enough
        chosen = []
        for path in self._design.paths.tolist():
            nodes = [node for node in path[: deepest + 1] if enough[node]]
            if not nodes:
                chosen.append(-1)
            elif rule == "confidence":
                chosen.append(max(nodes, key=lambda node: sums.lead[node, 0] / frames[node]))
            else:
                chosen.append(next((node for node in nodes if not split[node]), nodes[-1]))
        return np.array(chosen)

    def _splits(self, sums: Sums, bias: Floats, ratio: Floats, enough: Ints) -> Ints:
        """Whether each node is described more briefly by its children. One with too few frames borrows."""
        penalty = DIMENSIONS * np.log(sums.n[:2, 0].sum())

        def length(node: int, by: int) -> float:
            own = Sums(*(part[node] for part in sums))
            return float(np.sum(own.n * np.log(ratio[by]) + own.misfit(bias[by]) / ratio[by]) / 2 + penalty)

        shortest, split = np.zeros(len(enough)), np.zeros(len(enough), np.int64)
        for node in np.flatnonzero(enough)[::-1].tolist():
            shortest[node] = length(node, node)
            if first := int(self._design.children[node]):
                parts = sum(shortest[c] if enough[c] else length(c, node) for c in (first, first + 1))
                split[node], shortest[node] = parts < shortest[node], min(parts, shortest[node])
        return split
