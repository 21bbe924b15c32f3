"""The shadow: a second model of the path that always adapts, and that the canceller follows only on evidence.

It is a block NLMS filter on emphasised signals. The emphasis takes out the bass, which makes speech
predictable, and stresses where the path is strong, since there the gain is low and learning would be slow.
Its weights have more fraction bits than the canceller's taps, and lie last first.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from .canceller import Canceller
from .guard import Guard, log2_q9
from .paths import FeedbackPath
from .taps import MAX_ABSOLUTE_SUM, MAX_TAP, quantise

FRAME = 16  # samples to an update, whatever the block
EXTRA_BITS = 8
EMPHASIS_BITS = 14
ROOM = 4  # the weights may grow to so many times the designed ones
_STEP = 0.05


@dataclass(frozen=True)
class Shadow:
    start: Ints  # the canceller's taps, last first
    frac_bits: int  # of those
    delay_samples: int
    lag: int  # of the second differences that measure the treble
    emphasis_q14: Ints  # its magnitudes sum to under 1
    step_q9: int  # log2 of the step, in the units of weights and samples
    slowness: Ints  # each weight's step is halved so many times: a path changes most where it is strong
    direction_q15: Ints  # the start, at unit length
    boost_q12: int  # after a howl, a change in that direction counts so many times more
    least_ratio_q9: int  # of the output's power to the error's; with less gain there is little to learn from
    # Time constants, as shifts: of frames,
    power_shift: int
    tilt_shift: int
    rise_shift: int  # of the usual ratio
    fall_shift: int
    # and of ticks.
    hint_shift: int
    evidence_shift: int
    fast_shift: int
    slow_shift: int
    leak_shift: int
    drift_shift: int  # of the sum of the weights, which the emphasis hides, back to that of the start
    urgent_ticks: int  # the step is doubled while the guard's alert has more than this to run
    tonal_ticks: int  # what so long a tonal sound taught is dropped at its end
    flat_ticks: int  # after so long with no bass at the microphone, the emphasis is left out

    frame, extra_bits = FRAME, EXTRA_BITS
    power_floor = 8
    first_ratio_q9 = 4 * 512  # above the least
    error_weight_q9 = round(512 * math.log2(3))  # in the normaliser, against the output at the usual ratio
    bass_weight_q9 = -2 * 512  # the step halves where the differences have this share of the power
    flat_q9 = log2_q9(3)  # the differences of white noise are 7.8 dB stronger than it
    lead_q9 = log2_q9(6)  # the most that one tick counts
    hint_q9 = log2_q9(2.7)  # a brief lead over the canceller that makes the guard suspicious
    evidence_q9 = log2_q9(0.9)  # a lasting one, in noise-like sound, that shows a changed path
    most_push_q9 = 8 * 512  # log2 of the step times the largest error: leaves a shift to round in
    max_weight = MAX_TAP << EXTRA_BITS

    @property
    def taps(self) -> int:
        return len(self.start)

    @property
    def no_emphasis_q14(self) -> Ints:
        return np.pad([1 << EMPHASIS_BITS], (0, len(self.emphasis_q14) - 1))

    @property
    def max_sum(self) -> int:
        """Of the taps' magnitudes. The canceller's are averages of these; rounding adds under 2 to each."""
        return MAX_ABSOLUTE_SUM - 2 * self.taps

    @property
    def memory_frames(self) -> int:
        """Until a sample has left the filter."""
        return (self.delay_samples + self.taps) // FRAME + 1


def design_shadow(canceller: Canceller, paths: tuple[FeedbackPath, ...], guard: Guard, rate: int) -> Shadow:
    def frames(time_ms: float) -> int:
        return round(math.log2(time_ms * rate / 1000 / FRAME))

    def ticks(time_ms: float) -> int:
        return max(round(math.log2(time_ms / guard.tick_ms)), 1)

    start, frac_bits = canceller.taps.integers[::-1], canceller.taps.frac_bits
    slowness = _slowness(np.abs(start) + 1.0, guard.stride)
    # Errors are kept at four times the output's scale.
    step = _STEP / np.sum(0.5**slowness) * 2.0 ** (frac_bits + EXTRA_BITS) / 4
    path_power = np.mean([np.sum(path.taps**2) for path in paths])
    tick_frames = guard.tick_ms * rate / 1000 / FRAME
    return Shadow(
        start,
        frac_bits,
        canceller.delay_samples,
        guard.stride,
        _emphasis(canceller.taps.real, guard.stride),
        step_q9=round(512 * math.log2(step)),
        slowness=slowness,
        direction_q15=quantise(start / max(float(np.linalg.norm(start)), 1), 15).clip(-MAX_TAP, MAX_TAP),
        # A short filter converges within a tick, and a boost would make it overshoot.
        boost_q12=round(4096 * min(6, len(start) ** 2 / 48 / tick_frames)),
        # A loop gain of 1/2, against an error's power that is taken as its sum of magnitudes, squared.
        least_ratio_q9=round(512 * math.log2(0.25 / path_power / 16 * (math.pi / 2) / FRAME**2)),
        power_shift=max(round(math.log2(len(start) / FRAME + 1)), 1),
        tilt_shift=frames(4),
        rise_shift=frames(1000),
        fall_shift=frames(4000),
        hint_shift=ticks(32),
        evidence_shift=ticks(250),
        fast_shift=ticks(32),
        slow_shift=ticks(250),
        leak_shift=ticks(64_000),
        # A filter under a millisecond long has no freedom to spare for that.
        drift_shift=math.ceil(math.log2(2 * np.sum(0.5**slowness))) if 1000 * len(start) >= rate else 26,
        urgent_ticks=guard.alert_ticks - guard.ticks(3000),
        tonal_ticks=guard.ticks(400),
        flat_ticks=guard.ticks(1000),
    )


def _emphasis(path: Floats, stride: int, order: int = 4) -> Ints:
    """A second difference, times a short minimum-phase filter with roughly the path's magnitude."""
    from scipy.linalg import solve_toeplitz

    power = np.abs(np.fft.rfft(path, 512 * stride)) ** 2
    power = np.convolve(np.pad(power, 8, "reflect"), np.ones(17), "valid")[:257] + 1e-20
    lags = np.fft.irfft(1 / ((power / power.max()) ** 0.75 + 0.1))
    shape, difference = np.append(1, -solve_toeplitz(lags[:order], lags[1 : order + 1])), [1, -2, 1]
    shape *= (1 - 2**-10) / np.abs(np.convolve(shape, difference)).sum()  # rounding adds at most 10 steps
    emphasis = np.zeros((order + 2) * stride + 1, np.int64)
    emphasis[::stride] = np.convolve(quantise(shape, EMPHASIS_BITS), difference)
    return emphasis


def _slowness(magnitudes: Floats, stride: int) -> Ints:
    reach = 3 * stride
    envelope = np.convolve(np.pad(magnitudes, reach), np.ones(2 * reach + 1), "valid")
    share = 0.2 + 0.8 * envelope / envelope.mean()
    return np.round(np.log2(share.max() / share)).clip(0, 4).astype(np.int64)
