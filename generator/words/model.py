"""A trained vocabulary, in the features' natural units (integer feature / its scale).

State `word * WORD_STATES + i` is the ith of that word, and the last state is silence. Gaussian
`state * MIXTURES + m` is the mth of that state. A path through a word is: optional silence, each of the
word's states in turn, optional silence. Starting and ending cost nothing.
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..readers.files import reading

WORD_STATES = 8
MIXTURES = 2
LAYERS = 6  # of the tree; layer 0 is speech and silence
MAX_WORDS = 64
MAX_PRIOR_SPEAKERS = 32
RATIO_RANGE = (0.25, 8.0)  # of an adapted variance to the trained one
RATIO_FRAMES = 100  # the weight of the prior on that ratio


@dataclass(frozen=True, eq=False)
class Hmms:
    means: Floats  # [states, MIXTURES, dimensions]
    variances: Floats  # [states, MIXTURES, dimensions]
    weights: Floats  # [states, MIXTURES]; positive, and each row sums to 1
    stay: Floats  # [states]: the probability of the self-loop, inside (0, 1); the rest moves on


@dataclass(frozen=True, eq=False)
class Tree:
    """Clusters of Gaussians, numbered layer by layer: node 0 is speech and node 1 silence.

    A node has two children, numbered one after the other, or none. There are at most 2 ** LAYERS nodes.
    """

    parents: Ints  # [nodes]; -1 in layer 0
    leaves: Ints  # [gaussians]: the deepest node that holds each

    @property
    def layers(self) -> Ints:
        """[nodes]: the layer of each."""
        layers = np.zeros(len(self.parents), np.int64)
        for node in range(2, len(layers)):
            layers[node] = layers[self.parents[node]] + 1
        return layers

    @property
    def paths(self) -> Ints:
        """[LAYERS, gaussians]: each Gaussian's node in each layer. A leaf stands for the layers below it."""
        layers, rows = self.layers, [self.leaves]
        for layer in reversed(range(LAYERS - 1)):
            rows.append(np.where(layers[rows[-1]] > layer, self.parents[rows[-1]], rows[-1]))
        return np.array(rows[::-1])

    @property
    def members(self) -> Floats:
        """[nodes, gaussians]: 1 where the node holds the Gaussian, else 0."""
        members = np.zeros((len(self.parents), len(self.leaves)))
        members[self.paths, np.arange(len(self.leaves))] = 1
        return members


@dataclass(frozen=True, eq=False)
class Priors:
    """How speakers differ at each node: mean' = mean + bias, variance' = ratio * variance.

    The static normal-gamma prior is m = bias, tau, alpha = 1 + RATIO_FRAMES, u = RATIO_FRAMES * ratio.
    tau is in units of summed precisions: a frame of variance v adds 1 / v to it.
    """

    bias: Floats  # [nodes, dimensions]
    ratio: Floats  # [nodes, dimensions], within RATIO_RANGE
    tau: Floats  # [nodes, dimensions], positive
    speaker_biases: Floats  # [speakers, nodes, dimensions]; 1 to MAX_PRIOR_SPEAKERS speakers
    speaker_ratios: Floats  # [speakers, nodes, dimensions], within RATIO_RANGE


@dataclass(frozen=True, eq=False)
class WordModel:
    labels: tuple[str, ...]
    normalised: Hmms  # for features less their mean over all of the utterance's frames, deltas included
    raw: Hmms  # for features as they come
    tree: Tree  # of `normalised`
    priors: Priors  # of `normalised`


FORMAT = "stapes-words"
VERSION = 1
_PARTS: dict[str, Any] = {"normalised": Hmms, "raw": Hmms, "tree": Tree, "priors": Priors}


def save_model(model: WordModel, path: Path) -> None:
    arrays = {"format": FORMAT, "version": VERSION, "labels": model.labels}
    for part in _PARTS:
        arrays |= {f"{part}.{name}": value for name, value in vars(getattr(model, part)).items()}
    np.savez(path, **arrays)


def load_model(path: Path) -> WordModel:
    with reading(path, "a word model"), np.load(path) as arrays:
        parts = {p: kind(*(arrays[f"{p}.{f.name}"] for f in fields(kind))) for p, kind in _PARTS.items()}
        return WordModel(tuple(arrays["labels"].tolist()), **parts)
