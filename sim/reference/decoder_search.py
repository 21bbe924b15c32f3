"""Scores an utterance under every word, and aligns it with one."""

import numpy as np

from stapes.generator.arrays import Floats, Ints
from stapes.generator.design.decoder_gaussians import MOST_Z, Gaussians
from stapes.generator.words.model import MIXTURES, WORD_STATES

from ..jit import jit_with


class Search:
    """Viterbi on each state's best Gaussian. Features, means and inverse deviations are in standard units."""

    def __init__(
        self,
        trained: Gaussians,
        means: Floats,
        inverses: Floats,
        features: Floats,
        handicaps: Floats | float = 0,
    ) -> None:
        self._distances = _squares(features, means.T.copy(), inverses.T.copy()) / 2
        densities = trained.log_weights - handicaps + np.log(inverses).sum(1) - self._distances
        self._trained = trained
        self._mixtures = densities.reshape(len(features), -1, MIXTURES)
        self.emissions: Floats = np.maximum.reduce([self._mixtures[..., m] for m in range(MIXTURES)])
        self.silence = self.emissions.shape[1] - 1
        chains = np.arange(self.silence).reshape(-1, WORD_STATES)
        self._chains = np.pad(chains, ((0, 0), (1, 1)), constant_values=self.silence)
        self._ends, self._moves = _viterbi(self.emissions, self._chains, trained.log_stay, trained.log_leave)
        self.scores: Floats = self._ends[:, -2:].max(1)

    def align(self, word: int) -> Ints:
        """The Gaussian of each frame, on the word's best path."""
        place = WORD_STATES + int(self._ends[word, -1] > self._ends[word, -2])
        places = []
        for moved in self._moves[::-1, word].tolist():
            places.append(place)
            place -= moved[place]
        states = self._chains[word, places[::-1]]
        path: Ints = states * MIXTURES + self._mixtures[np.arange(len(states)), states].argmax(1)
        return path

    def score(self, path: Ints) -> float:
        """The log likelihood of any sequence of Gaussians."""
        states, trained = path // MIXTURES, self._trained
        steps = np.where(np.diff(states), trained.log_leave[states[:-1]], trained.log_stay[states[:-1]])
        return float(self._mixtures[np.arange(len(path)), states, path % MIXTURES].sum() + steps.sum())

    def leads(self, word: int, path: Ints) -> Floats:
        """By how much each frame's state beats every state of the other words; 0 if there are none."""
        others = np.delete(self.emissions, self._chains[word], 1)
        own = self.emissions[np.arange(len(path)), path // MIXTURES]
        leads: Floats = own - others.max(1) if others.size else np.zeros(len(path))
        return leads

    def measures(self, word: int, path: Ints) -> dict[str, float]:
        """The evidence that the utterance is this word."""
        held = np.bincount(path // MIXTURES, minlength=self.silence)[self._chains[word, 1:-1]]
        score, frames = self.scores[word], held.sum()
        silent = self.emissions[:, -1].sum() + (len(path) - 1) * self._trained.log_stay[-1]
        return {
            "distance": self._distances[np.arange(len(path)), path][path // MIXTURES < self.silence].mean(),
            "fit": (score - self.emissions.max(1).sum()) / frames,
            "margin": (score - np.delete(self.scores, word).max(initial=silent)) / frames,
            "dwell": held.max() / frames,
            "skips": np.sum(held == 1),
            "contrast": (score - silent) / frames,
        }


@jit_with(fastmath=True)
def _squares(features: Floats, means: Floats, inverses: Floats) -> Floats:
    squares = np.zeros((len(features), means.shape[1]))
    for t in range(len(features)):
        for d in range(len(means)):
            x, row, mean, inverse = features[t, d], squares[t], means[d], inverses[d]
            for g in range(len(row)):
                row[g] += min(((x - mean[g]) * inverse[g]) ** 2, MOST_Z**2)
    return squares


@jit_with()
def _viterbi(emissions: Floats, chains: Ints, log_stay: Floats, log_leave: Floats) -> tuple[Floats, Ints]:
    """The last frame's scores [words, places], and whether each place was entered [frames, words, places]."""
    scores = np.full(chains.shape, -np.inf)
    moves = np.zeros((len(emissions), *chains.shape), np.int8)
    for word, chain in enumerate(chains):
        score = scores[word]
        score[0], score[1] = emissions[0, chain[0]], emissions[0, chain[1]]
        for t in range(1, len(emissions)):
            for place in range(len(chain) - 1, -1, -1):
                stay = score[place] + log_stay[chain[place]]
                move = score[place - 1] + log_leave[chain[place - 1]] if place else -np.inf
                moves[t, word, place] = move > stay
                score[place] = max(stay, move) + emissions[t, chain[place]]
    return scores, moves
