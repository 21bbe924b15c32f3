"""Band analysis: levels = log2(T r), with r the autocorrelation of an emphasised, windowed frame."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stapes.generator.arrays import Floats
from stapes.generator.design.analysis import EMPHASIS_BITS, FLOOR_BITS, LEAST_LEVEL, Analysis

from .fir import Fir


class ReferenceAnalysis:
    def __init__(self, design: Analysis) -> None:
        self._design = design
        self._emphasis = Fir(np.array([1, -design.emphasis_q7 / 2**EMPHASIS_BITS]))
        self._pending = np.zeros(len(design.window) - design.framing.step)

    def process(self, samples: Floats) -> Floats:
        """A row of levels for each hop that ends in these samples. Its frame ends with its first step."""
        design, hop, length = self._design, self._design.framing.hop, len(self._design.window)
        signal = np.concatenate([self._pending, self._emphasis.process(samples)])
        hops = (len(signal) - length + design.framing.step) // hop
        self._pending = signal[hops * hop :]
        if not hops:
            return np.zeros((0, design.rows))
        frames = sliding_window_view(signal, length)[: hops * hop : hop] * design.window
        lags = np.fft.irfft(np.abs(np.fft.rfft(frames, 2 * length)) ** 2)[:, : design.lags]
        variances = design.scales * np.maximum(lags @ design.table.T, lags[:, :1] / 2**FLOOR_BITS)
        return np.log2(np.maximum(variances, 2.0**LEAST_LEVEL))
