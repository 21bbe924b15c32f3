"""The recogniser's front end: mel cepstra of the sound at 8 kHz, their deltas and its energy, every 10 ms.

A frame holds 13 statics, 13 deltas and the energy. The statics are the orthonormal DCT of ln(E + 1), where
E is a mel band's power in the emphasised, windowed sound, in int16 units. The energy is that of all the
bands, in dB: digital silence reads 13, and a full-scale sine at 1 kHz reads 125.

No frame sees a sample that was not heard. Frame i covers hops i to i + 2, and comes with hop i + 4, when
its deltas are known. At the edges of a clip, the deltas take the first or last statics as repeated. So a
clip ends with a flush, never with zeros: in C, call `<p>_frontend_flush(frontend, frame)` until it returns
0, which leaves the front end fresh. A clip of n whole hops gives n - 2 frames, or none.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..arrays import Floats, Ints
from ..errors import InputError
from ..kernels import FirShape
from ..products import Matrix
from .taps import MAX_ABSOLUTE_SUM, Taps, quantise

RATE_HZ = 8000
DEVICE_RATES_HZ = (8000, 16000, 24000, 32000, 48000)
HOP = 80
WINDOW = 200
WINDOW_HOPS = 3  # that a window reaches into
FFT_SIZE = 256
EMPHASIS = 0.97
BANDS = 20
BAND_RANGE_HZ = (100, 3800)
DELTA_REACH = 2  # frames on each side

STATICS = 13
DIMENSIONS = 2 * STATICS
FRAME_VALUES = DIMENSIONS + 1
STATIC_BITS = 7
DELTA_BITS = 9
ENERGY_BITS = 7
# integer = value * scale, for the 26 features and for a whole frame
FEATURE_SCALES = np.repeat([2.0**STATIC_BITS, 2.0**DELTA_BITS], STATICS)
FRAME_SCALES = np.append(FEATURE_SCALES, 2.0**ENERGY_BITS)
# No value of the fixed-point model is further from the reference's, in natural units, while every band is
# within RESOLVED_RANGE_DB of its window's whole power. Speech is; a loud pure tone that fades smoothly is
# not, and its weak bands then hold the rounding noise of the 16-bit window and twiddles.
FRAME_ERROR_BOUND = 0.25
RESOLVED_RANGE_DB = 85

PHASE_TAPS = 24  # of the decimator, for each sample that it drops
DECIMATOR_DELAY = PHASE_TAPS // 2 - 1  # at 8 kHz
_KAISER_BETA = 5.0
_DCT_SHIFT = 17
_LEVEL_PEAK_Q9 = 50 * 512  # log2(E + 1), for samples that overshoot twofold and are doubled by the emphasis


@dataclass(frozen=True)
class Frontend:
    sample_rate_hz: int
    decimator: Taps  # a low-pass in Q15; at 8 kHz, a delay that gives every rate the same timing
    window: Floats
    mel: Floats  # bands x bins
    dct: Floats  # statics x bands

    window_q15: Ints
    twiddles_q15: Ints  # cosine and sine of 2 pi k / FFT_SIZE, a row for each k
    positions: Ints  # where the complex FFT leaves each of its bins
    edges: Ints  # the first bin after each corner of the mel triangles; between two lies a segment
    rising_q15: (
        Ints  # each bin's weight in the band that rises over its segment; the one that falls has the rest
    )
    cepstrum: Matrix  # from log2(E + 1) in Q9 to the statics, with one bit to round

    lag_hops = WINDOW_HOPS - 1 + DELTA_REACH  # that go in before any frame comes out
    first_sample = 32  # of a window in its hops, which is after a fresh decimator has settled
    delay = DECIMATOR_DELAY
    leak_q16 = round((1 - EMPHASIS) * 2**16)
    delta_gain_q16 = round(2 ** (16 + DELTA_BITS - STATIC_BITS) / 10)
    decibel_gain_q14 = round(10 * np.log10(2) * 2 ** (14 + ENERGY_BITS - 9))  # from log2 in Q9
    sources = ("frontend",)
    headers = ("fft",)

    @property
    def ratio(self) -> int:
        return self.sample_rate_hz // RATE_HZ

    @property
    def hop_samples(self) -> int:
        return HOP * self.ratio

    @property
    def centre_tap(self) -> int:
        """Of the taps that meet the first sample in each group of `ratio`, only this one is not zero."""
        return int(self.decimator.integers[len(self.decimator.integers) // 2])

    @property
    def phase_taps(self) -> Ints:
        """A row of taps for each later sample of a group."""
        return np.append(self.decimator.integers, 0).reshape(PHASE_TAPS, self.ratio).T[-2::-1]

    @property
    def triples_q15(self) -> Ints:
        """The twiddles in the order that the first pass of radix 4 takes them."""
        return self.twiddles_q15[np.outer(np.arange(16), [4, 8, 12]).ravel()]

    @property
    def matrices(self) -> tuple[Matrix, ...]:
        return (self.cepstrum,)

    @property
    def firs(self) -> tuple[FirShape, ...]:
        return (FirShape("frontend", PHASE_TAPS, HOP),) if self.ratio > 1 else ()


@cache
def design_frontend(sample_rate_hz: int) -> Frontend:
    if sample_rate_hz not in DEVICE_RATES_HZ:
        rates = ", ".join(map(str, DEVICE_RATES_HZ))
        raise InputError(f"recognition needs a sample rate that is one of {rates} Hz, not {sample_rate_hz}")
    bins_hz = np.fft.rfftfreq(FFT_SIZE, 1 / RATE_HZ)
    low_hz, high_hz = BAND_RANGE_HZ
    corners_hz = np.geomspace(700 + low_hz, 700 + high_hz, BANDS + 2) - 700  # evenly spaced in mel
    corner = np.interp(bins_hz, corners_hz, np.arange(BANDS + 2))
    dct = np.cos(np.pi / BANDS * np.outer(np.arange(STATICS), np.arange(BANDS) + 0.5))
    dct /= np.linalg.norm(dct, axis=1, keepdims=True)
    window = np.hamming(WINDOW)
    angles = 2 * np.pi / FFT_SIZE * np.arange(FFT_SIZE)
    table = quantise(dct * np.log(2), _DCT_SHIFT + STATIC_BITS + 1 - 9)
    return Frontend(
        sample_rate_hz,
        _decimator(sample_rate_hz // RATE_HZ),
        window,
        mel=np.maximum(1 - np.abs(corner - np.arange(1, BANDS + 1)[:, None]), 0),
        dct=dct,
        window_q15=_q15(window),
        twiddles_q15=_q15(np.column_stack([np.cos(angles), np.sin(angles)])),
        positions=np.arange(FFT_SIZE // 2).reshape(2, 4, 4, 4).T.ravel(),
        edges=np.searchsorted(bins_hz, corners_hz),
        rising_q15=_q15(corner % 1),
        cepstrum=Matrix("frontend", table, _DCT_SHIFT, _LEVEL_PEAK_Q9),
    )


def _decimator(ratio: int) -> Taps:
    """A windowed sinc that is 6 dB down at 4 kHz, so that every `ratio`th tap is zero but the centre."""
    reach = PHASE_TAPS // 2 * ratio
    real = (np.sinc(np.arange(-reach, reach + 1) / ratio) * np.kaiser(2 * reach + 1, _KAISER_BETA))[1:-1]
    real /= real.sum()
    taps = Taps(real, quantise(real, 15), 15)
    if taps.absolute_sum > MAX_ABSOLUTE_SUM:
        raise ValueError("the decimator's sums can leave 32 bits")
    return taps


def _q15(values: Floats) -> Ints:
    return np.clip(quantise(values, 15), -32767, 32767)
