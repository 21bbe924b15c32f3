"""The limiter: y = g w, with g at most a ceiling and at most the limit over the held peak."""

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.limiter import Limiter


class ReferenceLimiter:
    def __init__(self, design: Limiter, block: int) -> None:
        self._design = design
        self._steps = np.arange(1, block + 1)
        self.limit = design.limit
        self.gain = 0.0
        self._peak = self._earlier_peak = 0.0
        self._blocks = 0

    def process(self, wide: Floats, ceilings: Floats | float = 1.0) -> Floats:
        """`ceilings` bounds the gain: one for each block, or one for all."""
        blocks = wide.reshape(-1, len(self._steps))
        peaks = np.abs(blocks).max(axis=1).tolist()
        rows = zip(blocks, peaks, np.broadcast_to(ceilings, len(blocks)).tolist(), strict=True)
        return wide * np.concatenate([self._gains(*row) for row in rows])

    def _gains(self, wide: Floats, peak: float, ceiling: float) -> Floats:
        design, gain = self._design, self.gain
        self._peak = max(self._peak, peak)
        aim = min(self.limit / max(self._peak, self._earlier_peak, self.limit), ceiling)
        self._blocks += 1
        if self._blocks % design.hold_blocks == 0:
            self._peak, self._earlier_peak = 0.0, self._peak

        if gain > aim:
            needed = self.limit / np.maximum(np.abs(wide), self.limit)
            fall = max(np.max((gain - needed) / self._steps), min(gain - ceiling, design.fall), 0)
            gains = np.maximum(gain - fall * self._steps, aim)
        else:
            gains = np.minimum(gain + design.rise * (gain + design.seed) * self._steps, aim)
        self.gain = gains[-1]
        return gains
