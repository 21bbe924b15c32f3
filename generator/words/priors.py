"""How the training speakers differ from the model, node by node."""

from collections.abc import Iterable

import numpy as np

from ..arrays import Floats
from .model import MAX_PRIOR_SPEAKERS, RATIO_RANGE, Hmms, Priors, Tree

PARENT_FRAMES = 10  # a node that a speaker hardly reached follows its parent
# A handful of speakers says little about how far the next one lies, and one says nothing. So the spread of
# their biases is pooled with one more opinion: this share of the node's own variance.
ASSUMED_SPREAD = 0.1
TRUST = 0.5  # the prior's weight, relative to what the speakers' spread implies

Residuals = tuple[Floats, Floats, Floats]  # as `WordFamily.residuals` gives them


def estimate_priors(hmms: Hmms, tree: Tree, speakers: Iterable[Residuals]) -> Priors:
    """Every speaker shapes the static prior; the first MAX_PRIOR_SPEAKERS are also kept one by one."""
    members, precisions = tree.members, 1 / hmms.variances.reshape(len(tree.leaves), -1)
    typical = members @ precisions / members.sum(axis=1, keepdims=True)

    def transform(residuals: Residuals) -> tuple[Floats, Floats]:
        counts, errors, squares = (each.reshape(len(precisions), -1) for each in residuals)
        n, a, b, c = (members @ x for x in (counts, *(precisions * y for y in (counts, errors, squares))))
        # The extra row, which a parent of -1 reaches, is no change.
        bias, ratio = np.zeros((len(n) + 1, a.shape[1])), np.ones((len(n) + 1, a.shape[1]))
        for node, parent in enumerate(tree.parents):
            pull = PARENT_FRAMES * typical[node]
            bias[node] = (b[node] + pull * bias[parent]) / (a[node] + pull)
            left = c[node] - bias[node] * (2 * b[node] - bias[node] * a[node])
            ratio[node] = (left + PARENT_FRAMES * ratio[parent]) / (n[node] + PARENT_FRAMES)
        return bias[:-1], ratio[:-1].clip(*RATIO_RANGE)

    biases, ratios = map(np.array, zip(*map(transform, speakers), strict=True))
    spread = biases.var(axis=0) + ASSUMED_SPREAD / typical / len(biases)
    ratio = ratios.mean(axis=0)
    kept = slice(MAX_PRIOR_SPEAKERS)
    return Priors(biases.mean(axis=0), ratio, TRUST * ratio / spread, biases[kept], ratios[kept])
