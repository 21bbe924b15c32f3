"""Compression: a detector follows each band's level, and a curve gives the gain."""

import numpy as np

from stapes.generator.arrays import Floats, Ints
from stapes.generator.design.compression import Compression, Curves


class ReferenceCompression:
    def __init__(self, design: Compression) -> None:
        self._curves, self._attack, self._release = design.real, design.attack, design.release
        self._detected = np.zeros(len(design.real.knees))

    def fit(self, fitting: dict[str, Ints]) -> None:
        segments = fitting["segments"][0]
        knees, at_knee, corners = (fitting[f"{name}_q9"] / 2**9 for name in ("knees", "at_knee", "corners"))
        slopes = fitting["slopes_q12"].reshape(len(knees), -1)[:, :segments] / 2**12
        self._curves = Curves(knees, at_knee, corners[: segments + 1], slopes)
        self._attack, self._release = fitting["attack_q14"][0] / 2**14, fitting["release_q14"][0] / 2**14

    def process(self, levels: Floats) -> Floats:
        """From a row of levels a hop to a row of gains."""
        curves, detected = self._curves, np.empty_like(levels)
        for hop, level in enumerate(levels):
            rise = level - self._detected
            detected[hop] = self._detected = self._detected + rise * np.where(
                rise > 0, self._attack, self._release
            )
        starts, ends = curves.corners[:-1], curves.corners[1:]
        spans = np.clip((detected - curves.knees)[..., None], starts, ends) - starts
        return np.minimum(2 ** (curves.at_knee + (curves.slopes * spans).sum(axis=-1)), 1)
