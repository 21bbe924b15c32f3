"""From takes' features to a word model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .em import Step, converge, steps
from .hmms import Block, Take, WordFamily, split
from .model import Hmms, WordModel
from .priors import estimate_priors
from .tree import grow_tree

BLOCKS = 10
TOLERANCE_NATS = 0.01  # a frame and pass
MOST_PASSES = 20  # before the split, and again after it


def train_model(
    labels: Sequence[str], takes: Sequence[Take], method: str, progress: Callable[[str], None]
) -> tuple[WordModel, int]:
    """The model, and the passes over the takes that its normalised HMMs took."""
    progress("Training on the features as they are")
    raw = train_hmms(len(labels), takes, method)[1].model
    progress("Training on the normalised features")
    takes = [normalise(take) for take in takes]
    family, last = train_hmms(len(labels), takes, method)
    progress("Comparing the speakers")
    hmms, tree, by_speaker = last.model, grow_tree(last.model), defaultdict(list)
    for take in takes:
        by_speaker[take.speaker].append(take)
    blocks = map(Block, sorted(by_speaker.values(), key=len, reverse=True))
    residuals = (family.residuals(hmms.means, family.expect(hmms, block)[0]) for block in blocks)
    return WordModel(tuple(labels), hmms, raw, tree, estimate_priors(hmms, tree, residuals)), int(last.passes)


def train_hmms(words: int, takes: Sequence[Take], method: str) -> tuple[WordFamily, Step[Hmms]]:
    blocks = deal(takes)
    family = WordFamily(words, blocks)

    def fit(start: Hmms) -> Step[Hmms]:
        return converge(steps(family, start, blocks, method), TOLERANCE_NATS * family.frames, MOST_PASSES)

    single = fit(family.flat_start(blocks))
    double = fit(split(single.model))
    return family, replace(double, passes=single.passes + double.passes)


def normalise(take: Take) -> Take:
    return replace(take, features=take.features - take.features.mean(axis=0))


def deal(takes: Sequence[Take]) -> list[Block]:
    """Blocks that each hold their share of every word, from speakers at random."""
    order = sorted(np.random.default_rng(0).permutation(len(takes)), key=lambda i: takes[i].word)
    return [Block([takes[i] for i in order[b::BLOCKS]]) for b in range(min(BLOCKS, len(takes)))]
