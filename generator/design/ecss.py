"""Energy-constrained signal subspace enhancement, with the DCT in place of the KLT."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.fft

from ..arrays import Floats, Ints
from ..products import COLUMN_GRAIN, ROW_GRAIN, Matrix
from .eigenvalues import eigenvalue_table
from .taps import MAX_ABSOLUTE_SUM, quantise

ORDER = 4  # of the noise model
WINDOW_HOPS = 16  # of the autocorrelation. A frame is the two hops in its middle
DELAY_HOPS = WINDOW_HOPS // 2 + 1
SETTLE_HOPS = 3 * WINDOW_HOPS // 2  # until the window holds only sound that a model has whitened
PAUSE_TOP, PAUSE_WIDTH = 1.3, 0.2  # a pause has less than 1.2 times the noise's power; a ramp, not an edge
STEEPNESS = 2  # g = exp(-STEEPNESS noise / speech)
BOOST_BITS = 2  # the energy constraint scales the gains by at most 4
STATE_BITS = 17  # 1/A(z) starts again from the input if it reaches four times full scale

# Floors, each 2^-bits of what it is relative to. They keep rounding from deciding anything.
WHITE_BITS = 10  # white noise in the model, relative to its power: bounds the gain of 1/A(z)
EIGENVALUE_BITS = 10  # relative to the mean eigenvalue
POWER_BITS = 2  # relative to one step squared

_HOP_MS = 2
_START_MS = 128  # are taken for noise
_FOLLOW_MS = 500  # time constant of the model in pauses


@dataclass(frozen=True)
class Ecss:
    hop: int
    start_hops: int
    follow: float  # the share of one hop of pause in the noise model
    floor: float  # of the gains
    window: Floats
    dct: Floats
    eigenvalue_table: Floats
    follow_q30: int
    floor_q12: int
    pause_top_q30: int
    pause_width_q30: int
    steepness_log2_q9: int  # of STEEPNESS / ln(2)
    window_q15: Ints  # its rising half
    dct_bits: int
    eigenvalues: Matrix  # from lags to eigenvalues, with eight more fraction bits
    even: Matrix  # from the sums of mirrored samples to the even coefficients
    even_inverse: Matrix
    odd: Matrix  # from their differences to the odd coefficients, and back: it is symmetric

    @property
    def matrices(self) -> tuple[Matrix, ...]:
        return self.eigenvalues, self.even, self.even_inverse, self.odd

    @property
    def delay_samples(self) -> int:
        return DELAY_HOPS * self.hop

    @property
    def order(self) -> int:
        return ORDER

    @property
    def window_hops(self) -> int:
        return WINDOW_HOPS

    @property
    def constants(self) -> dict[str, int]:
        """What the C shares with the models."""
        return {
            "SETTLE_HOPS": SETTLE_HOPS,
            "BOOST_BITS": BOOST_BITS,
            "STATE_BITS": STATE_BITS,
            "WHITE_BITS": WHITE_BITS,
            "EIGENVALUE_BITS": EIGENVALUE_BITS,
            "POWER_BITS": POWER_BITS,
        }

    @property
    def lag_peak(self) -> int:
        """No lag of 16-bit samples is larger, with its floor or part way through a hop."""
        return (WINDOW_HOPS + 1) * self.hop * 2**30

    @property
    def eigenvalue_peak(self) -> int:
        """Bounds each eigenvalue, and the sum of them all with their floors.

        Lags are at most 2^15. Exact eigenvalues are positive and sum to N r[0]; rounding the lags and the
        table moves each by at most 1.5 N.
        """
        size = 2 * self.hop
        return size * (2**15 + 2 * size + 2 ** (15 - EIGENVALUE_BITS)) << 8

    @property
    def dct_peak(self) -> int:
        """No sum of a row of the DCT times 16-bit values, whole or partial, is larger."""
        return 32768 * max(
            int(np.abs(m.table).sum(axis=1).max()) for m in (self.even, self.even_inverse, self.odd)
        )


def design_ecss(max_attenuation_db: float, sample_rate_hz: int, block: int) -> Ecss:
    """The stage buffers its own hops, so no number depends on `block`."""
    grain = math.lcm(ROW_GRAIN, COLUMN_GRAIN)
    hop = grain * round(_HOP_MS * sample_rate_hz / 1000 / grain)
    hop_ms, size = 1000 * hop / sample_rate_hz, 2 * hop
    follow, floor = -math.expm1(-hop_ms / _FOLLOW_MS), 10 ** (-max_attenuation_db / 20)
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size)
    dct, table = scipy.fft.dct(np.eye(size), norm="ortho", axis=0), eigenvalue_table(size)
    # A row of half the DCT has a norm of 1/sqrt(2), so its magnitudes sum to at most sqrt(hop / 2).
    dct_bits = math.floor(math.log2((MAX_ABSOLUTE_SUM - hop / 2) / math.sqrt(hop / 2)))
    halves = quantise(dct[:, :hop], dct_bits)
    design = Ecss(
        hop=hop,
        start_hops=round(_START_MS / hop_ms),
        follow=follow,
        floor=floor,
        window=window,
        dct=dct,
        eigenvalue_table=table,
        follow_q30=int(quantise(follow, 30)),
        floor_q12=math.ceil(floor * 2**12),
        pause_top_q30=int(quantise(PAUSE_TOP, 30)),
        pause_width_q30=int(quantise(PAUSE_WIDTH, 30)),
        steepness_log2_q9=int(quantise(math.log2(STEEPNESS / math.log(2)), 9)),
        window_q15=quantise(window[:hop], 15),
        dct_bits=dct_bits,
        eigenvalues=Matrix("ecss_eigenvalue", quantise(table, 14), 6),
        even=Matrix("ecss_even", halves[::2], 0),
        even_inverse=Matrix("ecss_even_inverse", halves[::2].T, 0),
        odd=Matrix("ecss_odd", halves[1::2], 0),
    )
    if max(design.eigenvalue_peak, design.dct_peak) >= 2**31 or design.window_q15.max() >= 2**15:
        raise ValueError(f"the sums of ecss do not fit 32 bits at {sample_rate_hz} Hz")
    return design
