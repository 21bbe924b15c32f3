"""An FIR filter that carries on from call to call."""

import numpy as np

from stapes.generator.arrays import Floats


class Fir:
    def __init__(self, taps: Floats) -> None:
        self.taps = taps
        self._past = np.zeros(len(taps) - 1)

    def process(self, samples: Floats) -> Floats:
        signal = np.concatenate([self._past, samples])
        self._past = signal[len(samples) :]
        return np.convolve(signal, self.taps, "valid")
