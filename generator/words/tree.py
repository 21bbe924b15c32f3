"""The tree along which Gaussians share what they learn of a speaker."""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from .model import LAYERS, MIXTURES, Hmms, Tree

LEAST_TO_SPLIT = 4
_ROUNDS = 20


def grow_tree(hmms: Hmms) -> Tree:
    means, variances = (each.reshape(hmms.weights.size, -1) for each in (hmms.means, hmms.variances))
    parents, leaves = [-1, -1], np.repeat([0, 1], [len(means) - MIXTURES, MIXTURES])
    layer = range(1)
    for _ in range(LAYERS - 1):
        first_child = len(parents)
        for node in layer:
            held = np.flatnonzero(leaves == node)
            if len(held) >= LEAST_TO_SPLIT:
                leaves[held] = len(parents) + _halve(means[held], variances[held])
                parents += [node, node]
        layer = range(first_child, len(parents))
    return Tree(np.array(parents), leaves)


def _halve(means: Floats, variances: Floats) -> Ints:
    """2-means on the symmetric divergence; 0 or 1 for each Gaussian, and neither side is empty."""
    # Seeding with the furthest pair would split off single outliers, so cut across the principal axis.
    scaled = (means - means.mean(axis=0)) / np.sqrt(variances.mean(axis=0))
    axis = np.linalg.svd(scaled, full_matrices=False)[2][0]
    order = np.argsort(scaled @ axis * np.sign(axis[np.abs(axis).argmax()]), kind="stable")
    sides = np.zeros(len(means), np.int64)
    sides[order[len(means) // 2 :]] = 1
    for _ in range(_ROUNDS):
        nearer = np.argmin([_divergences(means, variances, sides == side) for side in (0, 1)], axis=0)
        if np.array_equal(nearer, sides) or np.ptp(nearer) == 0:
            break
        sides = nearer
    return sides


def _divergences(means: Floats, variances: Floats, chosen: NDArray[np.bool]) -> Floats:
    """From each Gaussian to the one with the moments of those chosen, but for a constant and a factor."""
    centre, spread = means[chosen].mean(axis=0), variances[chosen].mean(axis=0) + means[chosen].var(axis=0)
    gaps = (means - centre) ** 2
    return ((variances + gaps) / spread + (spread + gaps) / variances).sum(axis=1)
