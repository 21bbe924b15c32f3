"""Block floating point for `ecss`: arrays of mantissas that share a power of two."""

from stapes.generator.arrays import Ints

from ..jit import jit
from .ops import bit_length, int32, mul_high, round_shift

ONE = 1 << 30
LAG_BITS = 28


@jit
def scale_down(x: int, shift: int) -> int:
    """x / 2^shift, for a shift of either sign."""
    return round_shift(x, min(shift, 31)) if shift > 0 else int32(x << -shift)


@jit
def peak(values: Ints) -> int:
    largest = 0
    for value in values:
        largest = max(largest, abs(value))
    return largest


@jit
def to_16_bits(values: Ints, out: Ints) -> int:
    """Fill the 16 bits, and return the exponent that this takes out."""
    shift = bit_length(peak(values) | 1) - 15
    for i in range(len(values)):
        out[i] = min(scale_down(int32(values[i]), shift), 32767)
    return shift


@jit
def narrow_lags(lags: Ints, out: Ints) -> int:
    """Give the first and largest lag LAG_BITS bits, and return the exponent that this takes out."""
    shift = bit_length(lags[0]) - LAG_BITS
    for m in range(len(lags)):
        out[m] = int32(lags[m] >> shift if shift > 0 else lags[m] << -shift)
    return shift


@jit
def fraction_q30(part: int, whole: int) -> int:
    if not 0 <= part < whole:
        raise OverflowError("a fraction that was proved to be under 1 is not")
    return (part << 30) // int32(whole)


@jit
def blend(mean: Ints, mean_exponent: int, values: Ints, exponent: int, weight_q30: int) -> int:
    """Move the mean towards the values, and return its new exponent."""
    common = max(mean_exponent, exponent)
    for i in range(len(mean)):
        old = scale_down(mean[i], common - mean_exponent)
        mean[i] = old + mul_high(4 * (scale_down(values[i], common - exponent) - old), weight_q30)
    shift = bit_length(peak(mean) | 1) - LAG_BITS
    for i in range(len(mean)):
        mean[i] = min(scale_down(mean[i], shift), (1 << LAG_BITS) - 1)
    return common + shift
