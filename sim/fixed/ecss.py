"""Subspace enhancement. It computes what the gains take away, so that gains of 1 change no bit."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.ecss import (
    BOOST_BITS,
    DELAY_HOPS,
    EIGENVALUE_BITS,
    ORDER,
    POWER_BITS,
    STATE_BITS,
    WINDOW_HOPS,
    Ecss,
)

from ..jit import jit
from ..probes import Probes
from . import ecss_noise
from .ecss_ops import LAG_BITS, ONE, fraction_q30, narrow_lags, peak, scale_down, to_16_bits
from .ops import dot, exp2_q14, int16, int32, log2_q9, mul_high, round_shift, saturate16


class State(NamedTuple):
    hop: int
    floor_q12: int
    steepness_log2_q9: int
    dct_bits: int
    window_q15: Ints
    eigenvalue_table: Ints
    even: Ints
    even_inverse: Ints
    odd: Ints
    noise: ecss_noise.Noise
    fill: Ints
    heard: Ints  # the window, oldest first
    whitened: Ints
    sums: Ints  # the window's autocorrelation
    frame_q9: Ints
    tail_q9: Ints
    restored_q13: Ints  # ORDER of the hop before, then this hop
    ready: Ints
    out: Ints
    saturations: Ints
    earlier_q28: Ints  # from here on, scratch
    lags: Ints
    vector: Ints
    eigenvalues: Ints
    cuts_q12: Ints
    work: Ints


def create(design: Ecss, block: int, probes: Probes) -> State:
    hop = design.hop

    def zeros(count: int) -> Ints:
        return np.zeros(count, np.int64)

    return State(
        hop,
        design.floor_q12,
        design.steepness_log2_q9,
        design.dct_bits,
        design.window_q15,
        eigenvalue_table=np.ascontiguousarray(design.eigenvalues.table),
        even=np.ascontiguousarray(design.even.table),
        even_inverse=np.ascontiguousarray(design.even_inverse.table),
        odd=np.ascontiguousarray(design.odd.table),
        noise=ecss_noise.create(design, probes),
        fill=zeros(1),
        heard=zeros(WINDOW_HOPS * hop),
        whitened=zeros(WINDOW_HOPS * hop),
        sums=zeros(2 * hop),
        frame_q9=zeros(2 * hop),
        tail_q9=zeros(hop),
        restored_q13=zeros(ORDER + hop),
        ready=zeros(hop),
        out=probes.array("ecss", "out", block),
        saturations=zeros(1),
        earlier_q28=zeros(ORDER),
        lags=zeros(2 * hop),
        vector=zeros(2 * hop),
        eigenvalues=zeros(2 * hop),
        cuts_q12=zeros(2 * hop),
        work=zeros(2 * hop),
    )


@jit
def _shift(values: Ints, by: int) -> None:
    for i in range(len(values) - by):
        values[i] = values[i + by]


@jit
def _rows(table: Ints, vector: Ints, shift: int, out: Ints) -> None:
    for k in range(len(table)):
        out[k] = int32(dot(table[k], vector) >> shift)


@jit
def _predict_q9(a_q28: Ints, signal: Ints, n: int, to_q13: int) -> int:
    total = ORDER // 2  # makes up for rounding each product down
    for i in range(ORDER):
        total += mul_high(a_q28[i], signal[n - 1 - i] << to_q13)
    return int32(total)


@jit
def _whiten_q9(a_q28: Ints, heard: Ints, n: int) -> int:
    return int32((heard[n] << 9) + _predict_q9(a_q28, heard, n, 13))


@jit
def _slide(state: State) -> int:
    """Move the window on by a hop. Returns the exponent of `state.lags`."""
    hop, whitened, sums = state.hop, state.whitened, state.sums
    newest = len(whitened) - hop
    for m in range(len(sums)):
        sums[m] -= dot(whitened[:hop], whitened[m:])
    _shift(whitened, hop)
    for n in range(newest, len(whitened)):
        value = round_shift(_whiten_q9(state.noise.a_q28, state.heard, n), 9)
        whitened[n] = saturate16(value, state.saturations)
    for m in range(len(sums)):
        sums[m] += dot(whitened[newest:], whitened[newest - m :])
    sums[0] += len(whitened) >> POWER_BITS
    exponent = narrow_lags(sums, state.lags)
    sums[0] -= len(whitened) >> POWER_BITS
    return exponent


@jit
def _weigh(state: State, exponent: int) -> None:
    """From the lags to `cuts_q12`, which is 1 less each gain."""
    eigenvalues, cuts_q12, size = state.eigenvalues, state.cuts_q12, len(state.lags)
    to_16_bits(state.lags, state.vector)
    _rows(state.eigenvalue_table, state.vector, 6, eigenvalues)
    power, noise = state.vector[0] << 8, ecss_noise.power_at(state.noise, exponent) >> (LAG_BITS - 23)
    steep_q9 = log2_q9(max(noise, 1)) + state.steepness_log2_q9
    kept = 1
    for k in range(size):
        eigenvalue = max(eigenvalues[k], power >> EIGENVALUE_BITS)
        ratio_q9 = steep_q9 - log2_q9(max(eigenvalue - noise, 1))
        cuts_q12[k] = gain_q14 = exp2_q14(-round_shift(exp2_q14(min(ratio_q9 - 4 * 512, 0)), 1))
        kept = int32(kept + mul_high(eigenvalue, 4 * gain_q14 * gain_q14))
    wanted = int32(size * max(power - noise, 0)) >> 2
    scale_q9 = (log2_q9(wanted) - log2_q9(kept)) >> 1 if wanted else -32 * 512
    scale_q12 = exp2_q14(min(scale_q9 - BOOST_BITS * 512, 0))
    for k in range(size):
        cuts_q12[k] = 4096 - max(round_shift(int32(cuts_q12[k] * scale_q12), 14), state.floor_q12)


@jit
def _to_q9(state: State, value: int, shift: int) -> int:
    """value / 2^shift, saturated at 2^28."""
    top = 1 << max(28 + min(shift, 2), 0)
    state.saturations[0] += abs(value) > top
    return scale_down(min(max(value, -top), top), max(shift, -28))


@jit
def _remove(state: State) -> None:
    """Take what the gains cut out of the frame's first hop, and keep that of its second for the next."""
    hop, work, vector, frame, window = state.hop, state.work, state.vector, state.frame_q9, state.window_q15
    for n in range(hop):
        first, last = mul_high(4 * frame[n], window[n] << 16), mul_high(4 * frame[-1 - n], window[n] << 16)
        work[n], work[hop + n] = first + last, first - last
    exponent = to_16_bits(work, vector) - 10
    _rows(state.even, vector, 0, work)
    _rows(state.odd, vector[hop:], 0, work[hop:])
    for k in range(hop):
        work[k] = mul_high(work[k], state.cuts_q12[2 * k] << 17)
        work[hop + k] = mul_high(work[hop + k], state.cuts_q12[2 * k + 1] << 17)
    exponent += to_16_bits(work, vector) + 3
    _rows(state.even_inverse, vector, 0, work)
    _rows(state.odd, vector[hop:], 0, work[hop:])
    shift = 2 * state.dct_bits - exponent - 2 - 9
    for n in range(hop):
        even, odd = work[n] >> 1, work[hop + n] >> 1
        frame[n] = int32(frame[n] - _to_q9(state, mul_high(even + odd, window[n] << 16), shift))
        frame[n] = int32(frame[n] - state.tail_q9[n])
        work[n] = _to_q9(state, mul_high(even - odd, window[n] << 16), shift)
    for n in range(hop):
        state.tail_q9[n] = work[hop - 1 - n]


@jit
def _restore(state: State) -> None:
    hop, restored, top_q9 = state.hop, state.restored_q13, 1 << (STATE_BITS + 9)
    _shift(restored, hop)
    for n in range(hop):
        value_q9 = int32(state.frame_q9[n] - _predict_q9(state.earlier_q28, restored, ORDER + n, 0))
        restored[ORDER + n] = min(max(value_q9, -top_q9), top_q9) << 4
    if peak(restored[ORDER:]) == top_q9 << 4:
        state.saturations[0] += 1
        for n in range(hop):
            restored[ORDER + n] = state.heard[(DELAY_HOPS - 2) * hop + n] << 13


@jit
def _guard(state: State) -> None:
    restored = state.restored_q13[ORDER:]
    limit_q13, peak_q13 = min(peak(state.heard), 32767) << 13, peak(restored)
    gain_q30 = fraction_q30(limit_q13, peak_q13) if peak_q13 > limit_q13 else ONE
    for n in range(state.hop):
        state.ready[n] = int16(round_shift(mul_high(restored[n], gain_q30), 11))


@jit
def _hop(state: State) -> None:
    hop, noise = state.hop, state.noise
    end = DELAY_HOPS * hop
    exponent = _slide(state)
    for i in range(ORDER):
        state.earlier_q28[i] = noise.a_q28[i]
    ecss_noise.learn(noise, state.heard[end - 2 * hop : end], state.lags, exponent)
    _weigh(state, exponent)
    _shift(state.frame_q9, hop)
    for n in range(hop):
        state.frame_q9[hop + n] = _whiten_q9(noise.a_q28, state.heard, end - hop + n)
    _remove(state)
    _restore(state)
    _guard(state)
    _shift(state.heard, hop)


@jit
def process(state: State, samples: Ints) -> None:
    for n in range(len(samples)):
        fill = state.fill[0]
        state.heard[fill - state.hop] = samples[n]
        state.out[n] = state.ready[fill]
        state.fill[0] = (fill + 1) % state.hop
        if state.fill[0] == 0:
            _hop(state)
