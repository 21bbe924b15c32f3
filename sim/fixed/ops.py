"""The integer operations. numba computes in 64 bits, so whatever the C holds in 32 is checked to fit."""

from stapes.generator.arrays import Ints

from ..jit import jit


@jit
def int32(x: int) -> int:
    if not -(2**31) <= x < 2**31:
        raise OverflowError("a value that was proved to fit 32 bits does not")
    return x


@jit
def int16(x: int) -> int:
    if not -32768 <= x <= 32767:
        raise OverflowError("a value that was proved to fit 16 bits does not")
    return x


@jit
def saturate16(x: int, count: Ints) -> int:
    if -32768 <= x <= 32767:
        return x
    count[0] += 1
    return 32767 if x > 0 else -32768


@jit
def round_shift(x: int, shift: int) -> int:
    return (x + (1 << (shift - 1))) >> shift


@jit
def mul_high(a: int, b: int) -> int:
    return (int32(a) * int32(b)) >> 32


@jit
def bit_length(x: int) -> int:
    bits = 0
    while x >> bits:
        bits += 1
    return bits


@jit
def log2_q9(x: int) -> int:
    whole = bit_length(x) - 1
    f_q15 = ((x << 15) >> whole) - 32768
    bow_q15 = (((f_q15 * (32768 - f_q15)) >> 15) * (13858 - ((5128 * f_q15) >> 15))) >> 15
    return 512 * whole + round_shift(f_q15 + bow_q15, 6)


@jit
def exp2_q14(x_q9: int) -> int:
    whole, f_q9 = x_q9 >> 9, x_q9 & 511
    bow_q15 = int32(f_q9 * (512 - f_q9) * (4984 + ((1281 * f_q9) >> 9))) >> 17
    return round_shift(32768 + 64 * f_q9 - bow_q15, min(1 - whole, 31))


@jit
def dot(a: Ints, b: Ints) -> int:
    """The exact sum of products over the length of `a`."""
    total = 0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
