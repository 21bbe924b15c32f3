"""The probe's samples."""

import numpy as np

from stapes.generator.arrays import Samples
from stapes.generator.design.probe import Probe


def probe_samples(design: Probe) -> Samples:
    register, signs = 1, []
    for _ in range(design.period):
        signs.append(1 if register & 1 else -1)
        register = (register >> 1) ^ (design.mask if register & 1 else 0)
    fade = np.minimum(np.arange(design.samples), 1 << design.fade_bits)
    return (np.resize(signs, design.samples) * ((design.amplitude * fade) >> design.fade_bits)).astype(
        np.int16
    )
