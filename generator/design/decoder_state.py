"""The layout of what a decoder learns and saves."""

from typing import NamedTuple

import numpy as np


class Field(NamedTuple):
    """A run of the adapted state's words, and the values that each may take."""

    start: int
    size: int
    low: int
    high: int


def lay_out(runs: dict[str, tuple[int, int, int]]) -> dict[str, Field]:
    """Places runs of (size, low, high) one after another."""
    starts = np.cumsum([0, *(size for size, _, _ in runs.values())]).tolist()
    return {name: Field(start, *run) for start, (name, run) in zip(starts, runs.items(), strict=False)}
