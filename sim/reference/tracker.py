"""The tracker: gain = 2^(-2^-z), with z a weighted sum of the levels' excess over the noise."""

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.analysis import LEAST_LEVEL
from stapes.generator.design.tracker import Tracker


class ReferenceTracker:
    """It starts as if after silence, so speech at sample 0 is not taken for noise."""

    def __init__(self, design: Tracker) -> None:
        self._design = design
        self._smooth, self._noise, self._presence = np.zeros((3, design.count))
        self._minima = np.zeros((design.spans, design.count))
        self._hops = 0

    def process(self, levels: Floats) -> Floats:
        presence = np.empty_like(levels, float)
        for hop, level in enumerate(levels - LEAST_LEVEL):
            self._follow_noise(level)
            self._follow_speech(level - self._noise)
            presence[hop] = self._presence
        return self._design.floor + (1 - self._design.floor) * presence

    def _follow_noise(self, level: Floats) -> None:
        design, tuning = self._design, self._design.tuning
        self._smooth += design.smooth * (level - self._smooth)
        above = self._smooth - self._noise
        rise = design.rise * (1 - self._presence) * np.minimum(above, tuning.rise_cap)
        self._noise += np.where(above < 0, design.fall * above, rise)

        span, hop = divmod(self._hops, design.span_hops)
        least = self._minima[span % design.spans]
        least[:] = np.minimum(least, self._smooth) if hop else self._smooth
        if hop == design.span_hops - 1:
            self._noise = np.maximum(self._noise, self._minima.min(axis=0) + tuning.minimum_bias)
        self._hops += 1

    def _follow_speech(self, excess: Floats) -> None:
        design, tuning = self._design, self._design.tuning
        excess = excess.clip(tuning.least_excess, tuning.most_excess)
        edged = np.concatenate([excess[:1], excess, excess[-1:]])
        voice = excess[design.voice_bands.start : design.voice_bands.stop].mean()
        z = tuning.own * excess + tuning.beside * (edged[:-2] + edged[2:]) + tuning.voice * voice
        change = np.exp2(-np.exp2(-z - design.biases)) - self._presence
        self._presence += np.where(change > 0, design.open, design.close) * change
