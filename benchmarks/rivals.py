"""What the hierarchical transform is compared with, in floating point and with the same search."""

import numpy as np

from stapes.generator.design.decoder import Decision
from stapes.generator.design.decoder_gaussians import MOST_FEATURE, Gaussians
from stapes.generator.design.frontend import DIMENSIONS, STATICS
from stapes.generator.words.model import MIXTURES
from stapes.sim.reference.decoder import normalise
from stapes.sim.reference.decoder_search import Search


class Rival:
    """Sums the frames that each Gaussian is aligned with, and moves the means after every block."""

    def __init__(self, hmms, block_words):
        self.trained, self.block_words = Gaussians.of(hmms), block_words
        self.reset()

    def reset(self):
        self.means, self.words = self.trained.means, 0
        self.counts, self.sums = np.zeros(len(self.means)), np.zeros_like(self.means)

    def hear(self, frames, learn, reject):
        features = self.features(frames)
        search = Search(self.trained, self.means, self.trained.inverses, features)
        word = int(search.scores.argmax())
        if learn:
            path = search.align(word)
            np.add.at(self.counts, path, 1)
            np.add.at(self.sums, path, features)
            self.words += 1
            if self.words % self.block_words == 0:
                self.means = self.estimate()
        return Decision(word, True, 0, search.scores)

    def features(self, frames):
        return normalise(frames, self.trained.units)

    def estimate(self):
        return self.means


class Unadapted(Rival):
    """The features as they come."""

    def features(self, frames):
        return np.clip(frames[:, :DIMENSIONS] / self.trained.units, -MOST_FEATURE, MOST_FEATURE)


class Olua(Rival):
    """Online unsupervised adaptation: the quasi-Bayes recursion on each Gaussian's own mean."""

    PRIOR_FRAMES = 5

    def estimate(self):
        return (self.PRIOR_FRAMES * self.trained.means + self.sums) / (
            self.PRIOR_FRAMES + self.counts[:, None]
        )


class Mllr(Rival):
    """Maximum-likelihood linear regression: an affine map of the speech means, and a bias for silence.

    The map has a block for the statics and one for the deltas. A ridge holds it near the identity at first.
    """

    RIDGE = 100  # the best of 1, 10, 100 and 400 on the tuning fold

    def estimate(self):
        trained = self.trained.means
        precisions = self.trained.inverses**2
        weights = self.counts[:, None] * precisions
        errors = (self.sums - self.counts[:, None] * trained) * precisions
        means, speech, silence = trained.copy(), slice(-MIXTURES), slice(-MIXTURES, None)
        for block in (slice(STATICS), slice(STATICS, None)):
            basis = np.pad(trained[speech, block], ((0, 0), (0, 1)), constant_values=1)
            gram = (weights[speech, block].T[:, None] * basis.T) @ basis + self.RIDGE * np.eye(STATICS + 1)
            rows = np.linalg.solve(gram, (errors[speech, block].T @ basis)[..., None])[..., 0]
            means[speech, block] += basis @ rows.T
        means[silence] += errors[silence].sum(0) / (weights[silence].sum(0) + self.RIDGE)
        return means
