"""Adaptation by regression."""

from collections import deque
from collections.abc import Callable

import numpy as np

from stapes.generator.arrays import Floats, Ints
from stapes.generator.design.frontend import DIMENSIONS, STATICS
from stapes.generator.design.masking import MOST_RESIDUAL
from stapes.generator.design.regression import (
    CHANGE_CEPSTRA,
    CHANGE_CONFIDENCE,
    CHANGE_FRAMES,
    CHANGE_SQUARE,
    CHANNEL_WORDS,
    FIRST_TRUST,
    HANDICAP,
    MOST_REPEATS,
    MOST_SURPRISE,
    MOST_TRUST,
    OWN_FRAMES,
    RIDGE_FRAMES,
    SCALE_BITS,
    SCALE_RANGE,
    STATE_FRAMES,
    TEACHING_BAR,
    TRUST_BITS,
    VISIT_FRAMES,
    Regression,
)
from stapes.generator.words.model import MIXTURES, WORD_STATES

from .masking import Scene


class Voice:
    """What is known of the wearer and the microphone, in standard units."""

    def __init__(self, design: Regression, choose: Callable[[Ints], Ints]) -> None:
        self._design, self._choose, self._scene = design, choose, Scene(design.masking)
        self._trust, self._words, self._heard = FIRST_TRUST * np.array([1.0, -1.0]), 0, 0
        self._recent: deque[int] = deque(maxlen=design.recent_words)
        self._repeats = 0
        self._channel, self._scales = np.zeros(STATICS - 1), np.ones(DIMENSIONS)
        self._frames: Floats = np.zeros(design.basis_q10.shape[1])
        self._residuals, self._offsets = np.zeros((2, len(self._frames), DIMENSIONS))

    def observe(self, frames: Floats) -> Floats:
        return self._scene.observe(frames, self._channel)

    def gaussians(self) -> tuple[Floats, Floats]:
        return self._scene.gaussians(self._offsets, self._scales)

    def handicaps(self) -> Floats:
        """Of each Gaussian, in nats. Silence has none."""
        return np.repeat(np.append(HANDICAP * self._frames, 0), MIXTURES)

    def trained_gaussians(self) -> tuple[Floats, Floats]:
        """The features have lost the channel, so the means lose it too."""
        offsets = np.zeros_like(self._offsets)
        offsets[:, 1:STATICS] = -self._channel
        return self._scene.gaussians(offsets, np.ones(DIMENSIONS))

    def trusts(self, confidence: float, accepted: bool) -> bool:
        return self._decide(accepted and self._is_trusted(0, confidence))

    def prefers(self, second: float, first: float) -> bool:
        return self._decide(self._is_trusted(1, second) and second > first)

    def _is_trusted(self, opinion: int, confidence: float) -> bool:
        news = np.clip(confidence, -MOST_TRUST, MOST_TRUST) - self._trust[opinion]
        self._trust[opinion] += news / 2**TRUST_BITS
        return confidence + float(self._trust[opinion]) >= TEACHING_BAR

    def learn(self, features: Floats, path: Ints, confidence: float, enrolled: bool, overruled: bool) -> None:
        if (word := int(path.min()) // MIXTURES // WORD_STATES) in self._recent:
            self._repeats += 1
        else:
            self._recent.append(word)
            self._repeats = 0
        if enrolled or self._repeats < MOST_REPEATS:
            spoken = path // MIXTURES < len(self._frames)
            self._add(features[spoken], path[spoken], confidence, overruled)
            self._words += 1
            if self._words % self._design.block_words == 0:
                self._regress()

    def _decide(self, own: bool) -> bool:
        return bool(self._choose(np.array([own], np.int64))[0])

    def _add(self, features: Floats, path: Ints, confidence: float, overruled: bool) -> None:
        means, inverses = self.gaussians()
        errors = _held(features - means[path])
        surprise = np.minimum((errors * inverses[path]) ** 2, MOST_SURPRISE**2).mean(0)
        self._scales = np.clip(self._scales * (1 + (surprise - 1) / 2**SCALE_BITS), *SCALE_RANGE)
        self._heard = min(self._heard + 1, CHANNEL_WORDS - 1)
        square = np.mean(errors[:, 1 : 1 + CHANGE_CEPSTRA].mean(0) ** 2)
        familiar = self._frames[np.unique(path // MIXTURES)].mean() >= CHANGE_FRAMES
        far_off = familiar and confidence >= CHANGE_CONFIDENCE and square > CHANGE_SQUARE
        if self._decide(not self._repeats and (overruled or far_off)):
            self._heard = max(self._heard // 2, 1)
            self._frames = self._frames // 2
        step = errors[:, 1:STATICS].mean(0) / (self._heard + 1)
        self._channel = _held(self._channel + step)
        errors[:, 1:STATICS] -= step
        for state in np.unique(path // MIXTURES):
            own = errors[path // MIXTURES == state]
            # What the noise hides is taken to be as the model has it.
            heard, weight = self._offsets[state] + own.mean(0), min(len(own), VISIT_FRAMES)
            frames, known = self._frames[state] + weight, self._residuals[state]
            self._residuals[state] = _held(known + (heard - known) * weight / frames)
            self._frames[state] = min(frames, STATE_FRAMES)

    def _regress(self) -> None:
        """Ridge regression on one component after another; then each state keeps a share of what is left."""
        own = self._frames / (self._frames + OWN_FRAMES)
        left = self._residuals
        for component in self._design.basis_q10 / 1024:
            weighted = OWN_FRAMES * own * component
            slopes = _held(weighted @ left / (weighted @ component + RIDGE_FRAMES))
            left = _held(left - np.outer(component, slopes))
        self._offsets = _held(self._residuals - (1 - own[:, None]) * left)


def _held(values: Floats) -> Floats:
    return np.clip(values, -MOST_RESIDUAL, MOST_RESIDUAL)
