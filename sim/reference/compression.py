"""Compression: a detector follows each band's level, and a curve gives the gain."""

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.compression import Compression


class ReferenceCompression:
    def __init__(self, design: Compression) -> None:
        self._design = design
        self._detected = np.zeros(len(design.real.knees))

    def process(self, levels: Floats) -> Floats:
        """From a row of levels a hop to a row of gains."""
        design, curves, detected = self._design, self._design.real, np.empty_like(levels)
        for hop, level in enumerate(levels):
            rise = level - self._detected
            detected[hop] = self._detected = self._detected + rise * np.where(
                rise > 0, design.attack, design.release
            )
        starts, ends = curves.corners[:-1], curves.corners[1:]
        spans = np.clip((detected - curves.knees)[..., None], starts, ends) - starts
        return np.minimum(2 ** (curves.at_knee + (curves.slopes * spans).sum(axis=-1)), 1)
