"""The noise model of `ecss`: A(z), and the power of the noise once A(z) has whitened it."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.ecss import ORDER, SETTLE_HOPS, WHITE_BITS, Ecss

from ..jit import jit
from ..probes import Probes
from .ecss_ops import ONE, blend, fraction_q30, narrow_lags, peak, scale_down, to_16_bits
from .ops import dot, int32, mul_high


class Noise(NamedTuple):
    start_hops: int
    follow_q30: int
    pause_top_q30: int
    pause_width_q30: int
    window_q15: Ints
    hops: Ints
    power: Ints
    power_exponent: Ints
    lags: Ints
    lags_exponent: Ints
    a_q28: Ints
    frame: Ints  # from here on, scratch
    sums: Ints
    fresh: Ints


def create(design: Ecss, probes: Probes) -> Noise:
    return Noise(
        design.start_hops,
        design.follow_q30,
        design.pause_top_q30,
        design.pause_width_q30,
        design.window_q15,
        hops=np.zeros(1, np.int64),
        power=probes.scalar("ecss", "noise.power"),
        power_exponent=probes.scalar("ecss", "noise.power_exponent"),
        lags=probes.array("ecss", "noise.lags", ORDER + 1),
        lags_exponent=np.zeros(1, np.int64),
        a_q28=probes.array("ecss", "noise.a_q28", ORDER),
        frame=np.zeros(2 * design.hop, np.int64),
        sums=np.zeros(ORDER + 1, np.int64),
        fresh=np.zeros(ORDER + 1, np.int64),
    )


@jit
def power_at(noise: Noise, exponent: int) -> int:
    """The noise's power in the format of lags with this exponent, or at least twice any such lag."""
    return scale_down(noise.power[0], max(exponent - noise.power_exponent[0], -2))


@jit
def fit(lags: Ints, a_q28: Ints) -> None:
    """Levinson's recursion, which ends early if rounding takes the error under half the white floor."""
    error = (lags[0] + (lags[0] >> WHITE_BITS)) >> 2
    least = lags[0] >> (WHITE_BITS + 3)
    for i in range(ORDER):
        a_q28[i] = 0
    for m in range(ORDER):
        miss = lags[m + 1] >> 2
        for i in range(m):
            miss = int32(miss + mul_high(a_q28[i], 4 * lags[m - i]))
        if abs(miss) >= error:
            return
        k_q30 = fraction_q30(abs(miss), error)
        error -= mul_high(4 * abs(miss), k_q30)
        if error <= least:
            return
        k_q30 = -k_q30 if miss > 0 else k_q30
        for i in range((m + 1) // 2):
            low, high = a_q28[i], a_q28[m - 1 - i]
            a_q28[i] = int32(low + 4 * mul_high(high, k_q30))
            a_q28[m - 1 - i] = int32(high + 4 * mul_high(low, k_q30))
        a_q28[m] = k_q30 >> 2


@jit
def _pause_weight_q30(noise: Noise, power: int, exponent: int) -> int:
    level = power_at(noise, exponent)
    room = mul_high(level, noise.pause_top_q30) - (power >> 2)
    width = mul_high(level, noise.pause_width_q30)
    if room <= 0:
        return 0
    return noise.follow_q30 if room >= width else mul_high(4 * noise.follow_q30, fraction_q30(room, width))


@jit
def learn(noise: Noise, heard: Ints, power: Ints, exponent: int) -> None:
    """`heard` is the frame, and `power` holds the whitened window's first lag."""
    if peak(heard) == 0:
        return
    noise.hops[0] += 1
    if noise.hops[0] <= noise.start_hops:
        weight_q30, power_weight_q30 = ONE // noise.hops[0], ONE // max(noise.hops[0] - SETTLE_HOPS, 1)
    else:
        weight_q30 = power_weight_q30 = _pause_weight_q30(noise, power[0], exponent)
    if weight_q30 == 0:
        return
    noise.power_exponent[0] = blend(noise.power, noise.power_exponent[0], power, exponent, power_weight_q30)

    frame, size = noise.frame, len(heard)
    for n in range(size):
        frame[n] = heard[n] * noise.window_q15[min(n, size - 1 - n)]
    exponent = 2 * to_16_bits(frame, frame)
    for m in range(ORDER + 1):
        noise.sums[m] = dot(frame[m:], frame)
    exponent += narrow_lags(noise.sums, noise.fresh)
    noise.lags_exponent[0] = blend(noise.lags, noise.lags_exponent[0], noise.fresh, exponent, weight_q30)
    fit(noise.lags, noise.a_q28)
