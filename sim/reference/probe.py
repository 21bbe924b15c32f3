"""The probe: s[n] is the product of the earlier signs that the register's taps name."""

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.probe import Probe


def probe_signal(design: Probe) -> Floats:
    lags = [bit + 1 for bit in range(design.bits) if design.mask >> bit & 1]
    bits = [0] * (design.bits - 1) + [1]
    while len(bits) < design.bits - 1 + design.period:
        bits.append(sum(bits[-lag] for lag in lags) % 2)
    signs = 2.0 * np.resize(bits[design.bits - 1 :], design.samples) - 1
    return design.amplitude * signs * np.minimum(np.arange(design.samples) / 2**design.fade_bits, 1)
