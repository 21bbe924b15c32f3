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
