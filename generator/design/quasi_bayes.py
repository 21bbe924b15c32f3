"""Quasi-Bayes adaptation: a bias and a variance ratio at each node of a tree of Gaussians.

A normal-gamma posterior is its prior plus sums over the data, and a node's sums are those of its leaves.
So the adapted state is the leaves' sums and the weight that forgetting has left to the prior.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..spec import Recognition
from ..words.model import LAYERS, MIXTURES, RATIO_FRAMES, RATIO_RANGE, Tree, WordModel
from .decoder_gaussians import FEATURE_BITS, quantise
from .decoder_state import Field, lay_out
from .frontend import DIMENSIONS

LEAST_FRAMES = 100  # that a node must hold to be selected
LEAF_FRAMES = 512  # a leaf that holds more is scaled down to this
MOST_RESIDUAL = 16  # trained deviations
MOST_BIAS = 2  # standard units
MOST_TAU = 2**15
MOST_LEAD = 32  # nats a frame, of the aligned state over the other words' states
NEAREST_SPEAKERS = 3
MATCH_LAYER = 2  # whose biases say which speakers are nearest
KEPT_FRAMES_A_WORD = 100

SUM_BITS = 10
WEIGHT_BITS = 24
# A frame adds at most MOST_RESIDUAL^2 to a sum. A node adds up to 32 leaves and drops 5 bits, so it has the
# same limit, and its misfit c - b (2 s - b a) stays within 9 limits, which fit 31 bits.
SUM_LIMIT = LEAF_FRAMES * MOST_RESIDUAL**2 << SUM_BITS

# The rule of each pass over a block, and the deepest layer that it may select.
_DEEPEST = LAYERS - 1
_PASSES = {
    "two-pass": (("confidence", _DEEPEST), ("description-length", _DEEPEST)),
    "multi-pass": tuple(("bottom-up", layer) for layer in range(LAYERS)),
}


@dataclass(frozen=True, eq=False)
class QuasiBayes:
    prior: str
    passes: tuple[tuple[str, int], ...]
    block_words: int
    kept_frames: int  # room for a block's features, where it is decoded again
    forgetting_q15: int
    least_frames: int
    # The louder Gaussian of silence stays as trained. If a quiet room moved both, the words would take any
    # later noise for their own, and silence would never get the frames to move back.
    anchor: int
    # The tree. Leaves are numbered so that a node holds those from its first up to its end.
    leaf_of: Ints  # [gaussians]
    paths: Ints  # [leaves, LAYERS]: the node in each layer; a leaf stands for the layers below it
    first_leaves: Ints  # [nodes]
    end_leaves: Ints  # [nodes]
    children: Ints  # [nodes]: the first of two, or 0
    # The prior, in standard units. A static one has one row, and an adaptive one a row for each speaker.
    taus: Floats  # [nodes, dimensions]
    biases: Floats  # [rows, nodes, dimensions]
    ratios: Floats  # [rows, nodes, dimensions]

    @property
    def rules(self) -> set[str]:
        return {rule for rule, _ in self.passes}

    @property
    def nearest(self) -> int:
        """How many rows of the prior are averaged."""
        return min(NEAREST_SPEAKERS, len(self.biases))

    @property
    def match_nodes(self) -> Ints:
        return np.unique(self.paths[:, MATCH_LAYER])

    @property
    def share_q12(self) -> int:
        return 4096 // self.nearest

    @property
    def taus_q5(self) -> Ints:
        return quantise(self.taus, 5)

    @property
    def biases_q12(self) -> Ints:
        return quantise(self.biases, FEATURE_BITS)

    @property
    def ratios_q11(self) -> Ints:
        return quantise(self.ratios, 11)

    @property
    def forgets(self) -> bool:
        return self.forgetting_q15 < 2**15

    @property
    def integers(self) -> dict[str, int]:
        """The constants that this choice of prior and selection needs."""
        integers = {
            "anchor": self.anchor,
            "block_words": self.block_words,
            "least_frames": self.least_frames,
            "leaf_frames": LEAF_FRAMES,
            "most_residual": MOST_RESIDUAL,
            "sum_limit": SUM_LIMIT,
        }
        if self.forgets:
            integers["forgetting_q15"] = self.forgetting_q15
        if self.prior != "non-informative":
            integers["ratio_frames"] = RATIO_FRAMES
        if self.prior == "adaptive":
            integers |= {
                "known_speakers": len(self.biases),
                "nearest": self.nearest,
                "share_q12": self.share_q12,
            }
        if "confidence" in self.rules:
            integers["most_lead"] = MOST_LEAD
        if self.kept_frames:
            integers |= {"passes": len(self.passes), "kept_frames": self.kept_frames}
        return integers

    @property
    def fields(self) -> dict[str, Field]:
        """The layout of the adapted state. Any values within these ranges are safe together."""
        leaves, adaptive = len(self.paths), self.prior == "adaptive"
        runs = {
            "weight": (int(self.prior != "non-informative"), 0, 1 << WEIGHT_BITS),
            "matched": (int(adaptive), 0, 1),
            "speakers": (adaptive * self.nearest, 0, len(self.biases) - 1),
            "frames": (leaves, 0, LEAF_FRAMES << SUM_BITS),
            "leads": (leaves * ("confidence" in self.rules), -SUM_LIMIT, SUM_LIMIT),
            "precisions": (leaves * DIMENSIONS, 0, SUM_LIMIT),
            "shifts": (leaves * DIMENSIONS, -SUM_LIMIT, SUM_LIMIT),
            "squares": (leaves * DIMENSIONS, 0, SUM_LIMIT),
        }
        return lay_out(runs)


def design_quasi_bayes(model: WordModel, units: Floats, settings: Recognition, max_frames: int) -> QuasiBayes:
    priors, forgetting = model.priors, settings.forgetting
    passes = _PASSES.get(settings.selection, ((settings.selection, _DEEPEST),))
    if settings.prior == "adaptive":
        biases, ratios = priors.speaker_biases, priors.speaker_ratios
    else:
        biases, ratios = priors.bias[None], priors.ratio[None]
    # With a short memory no node would ever hold LEAST_FRAMES. Even a brief word has 20.
    remembered_frames = 20 * settings.block_words / max(1 - forgetting, 1e-9)
    return QuasiBayes(
        settings.prior,
        passes,
        settings.block_words,
        (KEPT_FRAMES_A_WORD * (settings.block_words - 1) + max_frames) * (len(passes) > 1),
        round(forgetting * 2**15),
        round(min(LEAST_FRAMES, remembered_frames)),
        len(model.tree.leaves) - MIXTURES + int(model.normalised.means[-1, :, 0].argmax()),
        *_number_leaves(model.tree),
        taus=np.minimum(priors.tau * units**2, MOST_TAU),
        biases=np.clip(biases / units, -MOST_BIAS, MOST_BIAS),
        ratios=np.clip(ratios, *RATIO_RANGE),
    )


def _number_leaves(tree: Tree) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    paths, leaf_of = np.unique(tree.paths.T, axis=0, return_inverse=True)
    nodes = np.arange(len(tree.parents))
    holds = (paths == nodes[:, None, None]).any(2)
    first = holds.argmax(1)
    return leaf_of.ravel(), paths, first, first + holds.sum(1), (tree.parents == nodes[:, None]).argmax(1)
