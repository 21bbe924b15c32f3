"""The band filter: an FIR whose taps change in the last step of each hop."""

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.bands import Bands


class ReferenceBands:
    def __init__(self, design: Bands) -> None:
        self._design = design
        self._taps = np.zeros(design.taps)
        self._past = np.zeros(design.taps - 1 + design.wait_samples)
        self._done = 0

    def process(self, samples: Floats, gains: Floats) -> Floats:
        """`gains` has a row for each hop that ends in these samples."""
        design, hop = self._design, self._design.framing.hop
        if design.wide:
            samples = samples.clip(-design.wide.peak / 2, design.wide.peak / 2)
        signal = np.concatenate([self._past, samples])
        changes = hop - self._done % hop - design.framing.step + hop * np.arange(len(gains))
        filters = [self._taps, *(design.response(row) for row in gains)]
        out = np.zeros(len(samples))
        for taps, start, end in zip(filters, [0, *changes], [*changes, len(samples)], strict=True):
            if start < end:
                out[start:end] = np.convolve(signal[start : end + len(taps) - 1], taps, "valid")
        self._taps, self._past, self._done = filters[-1], signal[len(samples) :], self._done + len(samples)
        return out if design.wide else out.clip(-32768, 32767)
