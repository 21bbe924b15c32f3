"""The decoder."""

import numpy as np

from stapes.generator.arrays import Floats, Ints
from stapes.generator.design.decoder import MAX_FRAMES, Decision, Decoder
from stapes.generator.design.frontend import DIMENSIONS
from stapes.generator.design.quasi_bayes import WEIGHT_BITS, QuasiBayes
from stapes.generator.design.regression import OPINION_FRAMES
from stapes.generator.words.model import WORD_STATES

from . import decoder_search, quasi_bayes
from .regression import Voice


class FixedDecoder:
    """`choices` holds the discrete choices made for the last utterance, for the reference to follow."""

    def __init__(self, design: Decoder) -> None:
        self._design, self._gate_q8 = design, design.gate_q8
        self._search = decoder_search.create(design)
        self._words = np.zeros(design.adapted_words, np.int64)
        if design.quasi_bayes:
            self._learner = quasi_bayes.create(design.quasi_bayes, design.gaussians)
            self._adapted = quasi_bayes.view(design.quasi_bayes, self._words)
        self.reset()

    def reset(self) -> None:
        self._table = decoder_search.trained_table(self._design)
        self._block: list[tuple[Ints, int]] = []
        self.choices: list[Ints] = []
        self._words[:] = 0
        self._voice = self._design.regression and Voice(self._design.regression, self._words, self._table)
        if self._design.quasi_bayes:
            self._adapted.weight[:] = 1 << WEIGHT_BITS

    def hear(self, frames: Ints, learn: bool, reject: bool, label: int = -1) -> Decision:
        """Decode the front end's frames. A label names the word, which is then always learned from."""
        design, frames, self.choices = self._design, np.ascontiguousarray(frames[:MAX_FRAMES], np.int16), []
        if (
            len(frames) < WORD_STATES
            or int(frames[:, -1].max()) - int(frames[:, -1].min()) < design.least_swing_q7
            or label >= design.words
        ):
            return Decision(-1, False, design.no_score_q4, np.full(design.words, design.no_score_q4))
        features = np.empty((len(frames), DIMENSIONS), np.int16)
        if self._voice:
            self._voice.observe(frames, features)
        else:
            decoder_search.normalise(frames, design.gaussians.gains_q6, features)
        word, path, confidence_q4 = self._judge(features, label)
        accepted = label >= 0 or not reject or confidence_q4 >= 0
        decision = Decision(word, accepted, confidence_q4, self._search.scores_q8 >> 4)
        self._chose(accepted)
        learns = learn or label >= 0
        if learns and (voice := self._voice):
            if label >= 0 or self._chose(accepted and voice.trusts(confidence_q4)):
                self.choices += voice.learn(features, word, path, confidence_q4, label >= 0, False)
            elif len(features) <= OPINION_FRAMES:
                self._ask_again(voice, features, confidence_q4)
        elif learns and accepted and (adaptation := design.quasi_bayes):
            if not self._block:
                quasi_bayes.forget(self._adapted, adaptation.forgetting_q15)
                self._before = self._words.copy()
            self._learn(features, word, path)
            self._block.append((features, label))
            room = adaptation.kept_frames - sum(len(kept) for kept, _ in self._block)
            if len(self._block) == adaptation.block_words or (adaptation.kept_frames and room < MAX_FRAMES):
                self._end_block(adaptation)
        return decision

    def parameters(self) -> tuple[Floats, Floats]:
        """The adapted means and inverse deviations, [gaussians, dimensions] in natural units."""
        if self._voice:
            self._voice.fit()
        inverses = self._table.inverses_q10.T / 1024 / self._design.gaussians.units
        return (self._table.centres_q6.T + 0.5) / 64 / inverses, inverses

    def export(self) -> Ints:
        return self._words.astype(np.int32)

    def restore(self, words: Ints) -> bool:
        """Take an exported state, and begin a block. One that is refused changes nothing."""
        if len(words) != len(self._words):
            return False
        for start, size, low, high in (
            self._design.adaptation.fields.values() if self._design.adaptation else ()
        ):
            if np.any((words[start : start + size] < low) | (words[start : start + size] > high)):
                return False
        self._words[:], self._block = words, []
        if self._voice:
            self._voice.rebuild()
        elif adaptation := self._design.quasi_bayes:
            quasi_bayes.adapt(self._learner, self._adapted, *adaptation.passes[-1], self._table)
        return True

    def _chose(self, choice: bool) -> bool:
        self.choices.append(np.array([choice], np.int64))
        return choice

    def _ask_again(self, voice: Voice, features: Ints, first_q4: int) -> None:
        voice.fit_as_trained()
        word, path, second_q4 = self._judge(features, -1)
        if self._chose(voice.prefers(second_q4, first_q4)):
            voice.fit()
            self.choices += voice.learn(features, word, path, second_q4, False, True)

    def _judge(self, features: Ints, label: int) -> tuple[int, Ints, int]:
        """The word, its path and its confidence in Q4."""
        word, path, silent_q8 = self._decode(features, label)
        evidence_q16 = decoder_search.weigh(self._search, self._table, word, path, silent_q8, self._gate_q8)
        return word, path, self._design.gate_offset_q16 + evidence_q16 >> 12

    def _decode(self, features: Ints, label: int) -> tuple[int, Ints, int]:
        silent_q8 = decoder_search.search(self._search, self._table, self._design.scored(features))
        word = label if label >= 0 else int(self._search.scores_q8.argmax())
        path = np.empty(len(features), np.int64)
        decoder_search.align(self._search, word, path)
        self.choices += [np.array([word]), path]
        return word, path, silent_q8

    def _learn(self, features: Ints, word: int, path: Ints) -> None:
        leads_q8 = np.zeros(len(path), np.int64)
        if len(self._adapted.leads):
            decoder_search.find_leads(self._search, word, path, leads_q8)
        quasi_bayes.learn(self._learner, self._adapted, features, path, leads_q8)

    def _end_block(self, adaptation: QuasiBayes) -> None:
        for index, (rule, deepest) in enumerate(adaptation.passes):
            if index:
                sums = adaptation.fields["frames"].start
                self._words[sums:] = self._before[sums:]
                for features, label in self._block:
                    self._learn(features, *self._decode(features, label)[:2])
            self.choices += quasi_bayes.adapt(self._learner, self._adapted, rule, deepest, self._table)
        self._block = []
