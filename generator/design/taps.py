"""Integer FIR taps, scaled so that a 32-bit accumulator cannot overflow."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..errors import InputError

MAX_TAP = 32767
MAX_ABSOLUTE_SUM = 65535  # times the largest sample, 32768, this stays below 2^31
WIDE_BITS = 3  # fraction bits of the signal after Q: the limiter's product drops two, and rounding needs one
MAX_FRAC_BITS = 30


@dataclass(frozen=True)
class Taps:
    real: Floats  # as designed
    integers: Ints
    frac_bits: int

    @property
    def quantised(self) -> Floats:
        """The values that the integers stand for."""
        return self.integers / 2.0**self.frac_bits

    @property
    def absolute_sum(self) -> int:
        return int(np.abs(self.integers).sum())

    @property
    def accumulator_peak(self) -> int:
        """No sum of these taps times 16-bit samples, whole or partial, has a larger magnitude."""
        return 32768 * self.absolute_sum


def quantise(values: Floats | float, frac_bits: int) -> Ints:
    """Round to the nearest multiple of 2^-frac_bits, ties upwards, saturating at 32 bits."""
    from fxpmath import Fxp

    if not np.isfinite(values).all():
        raise ValueError("cannot quantise a value that is not finite")
    modes = {"rounding": "nearest_posinf", "overflow": "saturate"}
    return np.asarray(Fxp(values, signed=True, n_word=32, n_frac=frac_bits, **modes).val, np.int64)


def quantise_taps(real: Floats, growth: int = 1) -> Taps:
    """Quantise with as many fraction bits as the accumulator's range allows for `growth` times the taps."""
    room = MAX_ABSOLUTE_SUM / max(np.abs(real).sum(), 1e-12)
    for frac_bits in range(min(int(np.log2(room)) + 1, MAX_FRAC_BITS), WIDE_BITS - 1, -1):
        taps = Taps(real, quantise(real, frac_bits), frac_bits)
        if growth * taps.absolute_sum <= MAX_ABSOLUTE_SUM and growth * np.abs(taps.integers).max() <= MAX_TAP:
            return taps
    raise InputError("needs more gain than 16-bit taps hold (about 75 dB); check the levels and their units")
