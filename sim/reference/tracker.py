"""The tracker: a band's gain follows 2^(-2^-z), where z weighs how far the levels stand above the noise."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.analysis import LEAST_LEVEL
from stapes.generator.design.tracker import Tracker


class Memory(NamedTuple):
    """Levels count from silence. Starting there, the rule never takes speech at sample 0 for noise."""

    hops: int
    minima: Floats  # row k: the least smoothed level in this span and the k before it
    smooth: Floats
    noise: Floats
    lasting: Floats  # a slow mean of the excess over the noise
    presence: Floats  # of speech, from 0 to 1


def silence(design: Tracker) -> Memory:
    return Memory(0, np.zeros((design.spans, design.count)), *np.zeros((4, design.count)))


class Rule:
    """A pure function of arrays from `xp`, so that tuning can differentiate it."""

    def __init__(self, design: Tracker, xp: ModuleType = np) -> None:
        self._design, self._xp, self._voice_bands = design, xp, design.voice_bands
        self._voice_weights = design.by_band(design.tuning.voice_weights)
        self._biases = design.by_band(design.tuning.biases)

    def step(self, memory: Memory, levels: Floats) -> tuple[Memory, Floats]:
        """One hop, and its gains."""
        design, xp, tuning, rate = self._design, self._xp, self._design.tuning, self._design.rate
        hops, minima, smooth, noise, lasting, presence = memory
        levels, hop = levels - LEAST_LEVEL, hops % design.span_hops

        smooth = smooth + rate(tuning.smooth_ms) * (levels - smooth)
        above = smooth - noise
        rise = rate(tuning.rise_ms) * (1 - presence) * xp.minimum(above, tuning.rise_cap)
        noise = noise + xp.where(above < 0, rate(tuning.fall_ms) * above, rise)

        minima = xp.minimum(xp.where(hop == 0, xp.concatenate([smooth[None], minima[:-1]]), minima), smooth)
        missed = xp.maximum(minima[-1] + tuning.minimum_bias - noise, 0) * (hop == design.span_hops - 1)
        noise, lasting = noise + missed, xp.maximum(lasting - missed, 0)

        excess = xp.maximum((levels + smooth) / 2 - noise, 0)
        capped = xp.minimum(excess, tuning.excess_cap)
        lasting = lasting + rate(tuning.lasting_ms) * (capped - lasting)
        voice = capped[self._voice_bands].mean()
        z = tuning.own_weight * excess + tuning.lasting_weight * lasting + self._voice_weights * voice
        change = xp.exp2(-xp.exp2(-z - self._biases)) - presence
        presence = presence + xp.where(change > 0, rate(tuning.open_ms), rate(tuning.close_ms)) * change
        gains = design.floor + (1 - design.floor) * presence
        return Memory(hops + 1, minima, smooth, noise, lasting, presence), gains


class ReferenceTracker:
    def __init__(self, design: Tracker) -> None:
        self._rule, self._memory = Rule(design), silence(design)

    def process(self, levels: Floats) -> Floats:
        gains = np.empty(levels.shape)
        for hop, row in enumerate(levels):
            self._memory, gains[hop] = self._rule.step(self._memory, row)
        return gains
