"""Named integers for compiled code, as arrays of one record. They are cheaper to pass than an array each."""

from typing import Any

import numpy as np

from ..probes import Probes


def constants(design: object) -> Any:
    """Every whole number of a stage's design."""
    values = {name: getattr(design, name) for name in dir(design) if not name.startswith("_")}
    whole = {name: value for name, value in values.items() if isinstance(value, int)}
    return np.array([tuple(whole.values())], [(name, np.int64) for name in whole])


def scalars(probes: Probes, stage: str, names: str) -> Any:
    """Zeroed members of the stage's C struct, each of 32 bits and probed."""
    start = len(probes.block.values)
    for name in names.split():
        probes.scalar(stage, name)
    return probes.block.values[start:].view([(name, np.int32) for name in names.split()])
