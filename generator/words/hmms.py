"""Word HMMs as a family for EM: their first guess, E-step and M-step."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..arrays import Floats
from .alignment import accumulate
from .model import WORD_STATES, Hmms

VARIANCE_FLOOR = 0.01  # of each feature's variance over all takes
LEAST_VARIANCE = 1e-4  # for a feature that never moves
PRIOR_FRAMES = 30  # keeps a Gaussian with few frames wide, near...
PRIOR_VARIANCE = 0.5  # ...this share of the variance over all takes
WEIGHT_RANGE = (0.01, 0.99)
STAY_RANGE = (0.05, 0.995)
SPLIT_DEVIATIONS = 0.2
_UNSEEN_FRAMES = 1e-3


@dataclass(frozen=True, eq=False)
class Take:
    word: int
    speaker: str
    features: Floats  # [frames, dimensions]; at least WORD_STATES frames
    endpoints: tuple[int, int]  # the word's first frame, and one past its last


class Block:
    """Takes, packed for `accumulate`."""

    def __init__(self, takes: Sequence[Take]) -> None:
        self.frames = np.concatenate([take.features for take in takes], dtype=np.float32)
        edges = pairwise(np.cumsum([0, *(len(take.features) for take in takes)]))
        self.takes = np.array(
            [
                (take.word, start, start + take.endpoints[0], start + take.endpoints[1], end)
                for take, (start, end) in zip(takes, edges, strict=True)
            ]
        )


class WordFamily:
    def __init__(self, words: int, blocks: Sequence[Block]) -> None:
        self.frames = sum(len(block.frames) for block in blocks)
        self._mean = np.sum([block.frames.sum(axis=0, dtype=float) for block in blocks], axis=0) / self.frames
        squares = sum(((block.frames - self._mean) ** 2).sum(axis=0) for block in blocks)
        self._variance = np.maximum(squares / self.frames, LEAST_VARIANCE / VARIANCE_FLOOR)
        self._states = words * WORD_STATES + 1
        inside = np.arange(self._states - 1).reshape(words, WORD_STATES)
        self._chains = np.pad(inside, [(0, 0), (1, 1)], constant_values=self._states - 1)

    def flat_start(self, blocks: Sequence[Block]) -> Hmms:
        """One Gaussian a state, from equal shares of each word's frames."""
        means, variances = (np.tile(row, (self._states, 1, 1)) for row in (self._mean, self._variance))
        flat = Hmms(means, variances, np.ones((self._states, 1)), np.full(self._states, 0.8))
        statistics = self._zeros(flat)
        moments = self.unpack(statistics)[0][:, 0]
        for block in blocks:
            states = np.full(len(block.frames), self._states - 1)
            for word, _, first, end, _ in block.takes:
                states[first:end] = word * WORD_STATES + np.arange(end - first) * WORD_STATES // (end - first)
            x = block.frames.T.astype(float)
            moments += np.transpose([np.bincount(states, row, self._states) for row in (None, *x, *x**2)])
        return self.maximise(flat, statistics)

    def unpack(self, statistics: Floats) -> tuple[Floats, Floats]:
        """Views of the moments and the transitions, as `accumulate` lays them out."""
        transitions, moments = np.split(statistics, [2 * self._states])
        return moments.reshape(self._states, -1, 1 + 2 * len(self._mean)), transitions.reshape(-1, 2)

    def residuals(self, means: Floats, statistics: Floats) -> tuple[Floats, Floats, Floats]:
        """Each Gaussian's count, and its sums of `x - mean` and of the square of that."""
        count, sums, squares = np.split(self.unpack(statistics)[0], [1, 1 + len(self._mean)], axis=2)
        return count, sums - count * means, squares - means * (2 * sums - count * means)

    def expect(self, model: Hmms, block: Block) -> tuple[Floats, float]:
        statistics = self._zeros(model)
        tables = model.means, 1 / model.variances, _log_constants(model), model.stay
        likelihood = accumulate(block.frames, block.takes, self._chains, *tables, *self.unpack(statistics))
        return statistics, likelihood

    def maximise(self, model: Hmms, statistics: Floats) -> Hmms:
        """Clipping gives the exact maximum under each bound. What no frame reached keeps its place."""
        count, errors, _ = self.residuals(model.means, statistics)
        means = model.means + _share(errors, count, 0)
        squares = self.residuals(means, statistics)[2]
        variances = (squares + PRIOR_FRAMES * PRIOR_VARIANCE * self._variance) / (count + PRIOR_FRAMES)
        weights = _share(count[..., 0], count.sum(axis=1), model.weights).clip(*WEIGHT_RANGE)
        transitions = self.unpack(statistics)[1]
        return Hmms(
            means,
            np.maximum(variances, VARIANCE_FLOOR * self._variance),
            weights / weights.sum(axis=1, keepdims=True),
            _share(transitions[:, 0], transitions.sum(axis=1), model.stay).clip(*STAY_RANGE),
        )

    def log_joint(self, model: Hmms, statistics: Floats) -> float:
        count, _, squares = self.residuals(model.means, statistics)
        stays, moves = self.unpack(statistics)[1].T
        emissions = (count[..., 0] * _log_constants(model)).sum() - (squares / model.variances).sum() / 2
        return float(emissions + stays @ np.log(model.stay) + moves @ np.log1p(-model.stay))

    def log_prior(self, model: Hmms) -> float:
        """Zero at its peak."""
        ratios = PRIOR_VARIANCE * self._variance / model.variances
        return float(PRIOR_FRAMES / 2 * (np.log(ratios) + 1 - ratios).sum())

    def _zeros(self, model: Hmms) -> Floats:
        return np.zeros(2 * model.stay.size + model.weights.size + 2 * model.means.size)


def split(model: Hmms) -> Hmms:
    """Two Gaussians for each one."""
    step = SPLIT_DEVIATIONS * np.sqrt(model.variances)
    means = np.concatenate([model.means - step, model.means + step], axis=1)
    return Hmms(means, np.tile(model.variances, (1, 2, 1)), np.tile(model.weights / 2, 2), model.stay)


def _log_constants(model: Hmms) -> Floats:
    return np.log(model.weights) - np.log(2 * np.pi * model.variances).sum(axis=2) / 2


def _share(part: Floats, whole: Floats, unseen: Floats | float) -> Floats:
    return np.where(whole > _UNSEEN_FRAMES, part / np.maximum(whole, _UNSEEN_FRAMES), unseen)
