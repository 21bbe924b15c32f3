"""The limiter: y = g w, with g at most 1 and at most the limit over the held peak."""

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.limiter import Limiter


class ReferenceLimiter:
    def __init__(self, design: Limiter, block: int) -> None:
        self._design = design
        self._steps = np.arange(1, block + 1)
        self._gain = 0.0
        self._peak = self._earlier_peak = 0.0
        self._blocks = 0

    def process(self, wide: Floats) -> Floats:
        blocks = wide.reshape(-1, len(self._steps))
        peaks = np.abs(blocks).max(axis=1).tolist()
        return wide * np.concatenate([self._gains(*pair) for pair in zip(blocks, peaks, strict=True)])

    def _gains(self, wide: Floats, peak: float) -> Floats:
        design, gain = self._design, self._gain
        self._peak = max(self._peak, peak)
        safe = design.limit / max(self._peak, self._earlier_peak, design.limit)
        self._blocks += 1
        if self._blocks % design.hold_blocks == 0:
            self._peak, self._earlier_peak = 0.0, self._peak

        if gain > safe:
            needed = design.limit / np.maximum(np.abs(wide), design.limit)
            gains = np.maximum(gain - np.max((gain - needed) / self._steps, initial=0) * self._steps, safe)
        else:
            gains = np.minimum(gain + design.rise * (gain + design.seed) * self._steps, safe)
        self._gain = gains[-1]
        return gains
