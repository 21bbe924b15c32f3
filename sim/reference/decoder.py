"""The decoder."""

from collections.abc import Iterator, Sequence

import numpy as np

from stapes.generator.arrays import Floats, Ints
from stapes.generator.design.decoder import (
    LEAST_SWING_DB,
    MAX_FRAMES,
    NO_SCORE,
    Decision,
    Decoder,
)
from stapes.generator.design.decoder_gaussians import MOST_FEATURE
from stapes.generator.design.frontend import DIMENSIONS
from stapes.generator.design.quasi_bayes import QuasiBayes
from stapes.generator.design.regression import OPINION_FRAMES
from stapes.generator.words.model import WORD_STATES

from .decoder_search import Search
from .quasi_bayes import Posterior
from .regression import Voice


def normalise(frames: Floats, units: Floats) -> Floats:
    """The features less their mean, in standard units."""
    features = frames[:, :DIMENSIONS]
    return np.clip((features - features.mean(0)) / units, -MOST_FEATURE, MOST_FEATURE)


class ReferenceDecoder:
    def __init__(self, design: Decoder) -> None:
        self._design = design
        self.reset()

    def reset(self) -> None:
        trained, adaptation = self._design.gaussians, self._design.quasi_bayes
        self._means, self._inverses = trained.means, trained.inverses
        self._posterior = adaptation and Posterior(adaptation, trained, self._choose)
        self._voice = self._design.regression and Voice(self._design.regression, self._choose)
        self._block: list[tuple[Floats, int]] = []
        self._guide: Iterator[Ints] = iter(())
        self.measures: dict[str, float] = {}
        self.regret = 0.0

    def hear(
        self, frames: Floats, learn: bool, reject: bool, label: int = -1, follow: Sequence[Ints] = ()
    ) -> Decision:
        """Decode frames in natural units. A label names the word, which is then always learned from.

        A near tie may fall the other way in fixed point, after which the two would rightly part. Pass the
        model's `choices` for the same utterance as `follow` to take its words, paths, acceptance and nodes.
        `regret` is then the most that one of its paths scores below the best, in nats a frame.
        """
        frames, self._guide, self.regret = frames[:MAX_FRAMES], iter(follow), 0.0
        if len(frames) < WORD_STATES or np.ptp(frames[:, -1]) < LEAST_SWING_DB or label >= self._design.words:
            return Decision(-1, False, NO_SCORE, np.full(self._design.words, float(NO_SCORE)))
        if self._voice:
            features = self._voice.observe(frames)
            self._means, self._inverses = self._voice.gaussians()
        else:
            features = normalise(frames, self._design.gaussians.units)
        search, word, path = self._decode(features, label, self._voice.handicaps() if self._voice else 0)
        self.measures = search.measures(word, path)
        confidence = self._confidence(self.measures)
        accepted = bool(self._choose(np.array([label >= 0 or not reject or confidence >= 0], np.int64))[0])
        learns = learn or label >= 0
        if learns and (voice := self._voice):
            if label >= 0 or voice.trusts(confidence, accepted):
                voice.learn(features, path, confidence, label >= 0, False)
            elif len(features) <= OPINION_FRAMES:
                self._ask_again(voice, features, confidence)
        elif (
            learns
            and accepted
            and (adaptation := self._design.quasi_bayes)
            and (posterior := self._posterior)
        ):
            if not self._block:
                posterior.forget()
                self._before = posterior.leaves
            posterior.learn(features, path, search.leads(word, path))
            self._block.append((features, label))
            room = adaptation.kept_frames - sum(len(kept) for kept, _ in self._block)
            if len(self._block) == adaptation.block_words or (adaptation.kept_frames and room < MAX_FRAMES):
                self._end_block(adaptation, posterior)
        return Decision(word, accepted, confidence, search.scores)

    def parameters(self) -> tuple[Floats, Floats]:
        """The adapted means and inverse deviations, [gaussians, dimensions] in natural units."""
        units = self._design.gaussians.units
        means, inverses = self._voice.gaussians() if self._voice else (self._means, self._inverses)
        return means * units, inverses / units

    def _confidence(self, measures: dict[str, float]) -> float:
        return self._design.gate.offset + sum(
            weight * min(max(measures[name], low), high)
            for name, (low, high, weight) in self._design.gate.measures.items()
        )

    def _ask_again(self, voice: Voice, features: Floats, first: float) -> None:
        self._means, self._inverses = voice.trained_gaussians()
        search, word, path = self._decode(features, -1)
        if voice.prefers(second := self._confidence(search.measures(word, path)), first):
            voice.learn(features, path, second, False, True)

    def _choose(self, own: Ints) -> Ints:
        return next(self._guide, own)

    def _decode(
        self, features: Floats, label: int, handicaps: Floats | float = 0
    ) -> tuple[Search, int, Ints]:
        scored = self._design.scored(features)
        search = Search(self._design.gaussians, self._means, self._inverses, scored, handicaps)
        best = label if label >= 0 else int(search.scores.argmax())
        word = int(self._choose(np.array([best]))[0])
        path = self._choose(search.align(word))
        self.regret = max(self.regret, abs(search.scores[best] - search.score(path)) / len(path))
        return search, word, path

    def _end_block(self, adaptation: QuasiBayes, posterior: Posterior) -> None:
        for index, (rule, deepest) in enumerate(adaptation.passes):
            if index:
                posterior.leaves = self._before
                for features, label in self._block:
                    search, word, path = self._decode(features, label)
                    posterior.learn(features, path, search.leads(word, path))
            self._means, self._inverses = posterior.adapt(rule, deepest)
        self._block = []
