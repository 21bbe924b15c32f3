"""The shadow: block NLMS on emphasised signals. Weights are in the path's own units, and lie last first."""

import math

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.guard import WATCHING
from stapes.generator.design.shadow import EMPHASIS_BITS, EXTRA_BITS, FRAME, Shadow

from .guard import ReferenceGuard


class ReferenceShadow:
    def __init__(self, design: Shadow) -> None:
        self._design, self.unit = design, 2.0 ** -(design.frac_bits + EXTRA_BITS)
        self._start, self._direction = design.start / 2.0**design.frac_bits, design.direction_q15 / 2**15
        self.weights, self.followed, self.along = self._start.copy(), self._start.copy(), 0.0
        self._recent = np.zeros((3, len(design.emphasis_q14) - 1))
        self._outputs = np.zeros(design.taps - 1 + design.delay_samples + FRAME)
        self._power = self._bass = self._treble = self._cancelled_sum = self._error_sum = 0.0
        self.tilt = self.hint = self.evidence = 0.0  # each a log2, as is the ratio
        self.ratio = design.first_ratio_q9 / 512
        self._muted = self._flat = self._tonal = self.restarts = 0
        self._open = False

    @property
    def hinted(self) -> bool:
        return self.hint > self._design.hint_q9 / 512

    @property
    def _bright(self) -> bool:
        return 2 * self.tilt > self._design.bass_weight_q9 / 512

    def listen(self, guard: ReferenceGuard, signals: Floats) -> None:
        """`signals` has rows for the microphone, the canceller's output and the device's."""
        design, recent = self._design, np.hstack([self._recent, signals])
        emphasis = design.no_emphasis_q14 if self._flat == design.flat_ticks else design.emphasis_q14
        past = len(emphasis) - 1
        count = (recent.shape[1] - past) // FRAME * FRAME
        self._recent, recent = recent[:, count:], recent[:, : past + count]
        emphasised = np.array([np.convolve(row, 4 * emphasis / 2**EMPHASIS_BITS, "valid") for row in recent])
        now, last, before_last = (recent[0, past - k * design.lag :][:count] for k in range(3))
        sums = np.abs([now, now - 2 * last + before_last]).reshape(2, -1, FRAME).sum(axis=2)
        for i, (bass, treble) in enumerate(sums.T.tolist()):
            self._bass += (bass - self._bass) / 2**design.tilt_shift
            self._treble += (treble - self._treble) / 2**design.tilt_shift
            self.tilt = math.log2((self._treble + 1) / (self._bass + 1))
            self._learn(guard, *emphasised[:, i * FRAME : (i + 1) * FRAME])

    def _learn(self, guard: ReferenceGuard, heard: Floats, cancelled: Floats, played: Floats) -> None:
        design = self._design
        self._outputs = np.concatenate([self._outputs[FRAME:], played])
        window = self._outputs[: design.taps - 1 + FRAME]
        self._power += (window[-FRAME:] @ window[-FRAME:] / FRAME / 16 - self._power) / 2**design.power_shift
        errors = (heard - np.correlate(window, self.weights)).clip(-32768, 32767)
        error_sum, peak = np.abs(errors).sum(), np.abs(errors).max()
        self._error_sum += error_sum
        self._cancelled_sum += np.abs(cancelled).clip(max=32767).sum()
        if self._muted:
            self._muted -= 1
        elif peak >= 0.5:
            step = min(self._step(guard, error_sum), 2 ** (design.most_push_q9 / 512) / max(peak, 1))
            gradient = np.correlate(window, errors) / 4
            self._settle(self.weights + self.unit * step * gradient / 2**design.slowness)

    def _step(self, guard: ReferenceGuard, error_sum: float) -> float:
        design, power = self._design, self._power + self._design.power_floor
        error_power = (error_sum + FRAME) ** 2 * 2 ** (design.least_ratio_q9 / 512)
        change = max(math.log2(power / error_power), 0) - self.ratio
        if not guard.outside:
            self.ratio += change / 2 ** (design.rise_shift if change > 0 else design.fall_shift)
        step = 2 ** (design.step_q9 / 512) / (
            power + 2 ** (design.error_weight_q9 / 512 + self.ratio) * error_power
        )
        if guard.phase == WATCHING:
            step /= 1 + 2 ** (design.bass_weight_q9 / 512 - 2 * self.tilt)
        return float(2 * step if guard.alert > design.urgent_ticks else step)

    def _settle(self, weights: Floats) -> None:
        design = self._design
        self.weights = weights.clip(-design.max_weight * self.unit, design.max_weight * self.unit)
        if np.abs(self.weights).sum() > design.max_sum / 2**design.frac_bits:
            self.take(self._start, self.followed)
            self.restarts += 1

    def take(self, weights: Floats, followed: Floats) -> None:
        self.weights, self.followed, self.along = weights, followed, float(weights @ self._direction)

    def weigh(self, guard: ReferenceGuard) -> None:
        """How far it led the canceller in this tick."""
        design, most = self._design, self._design.lead_q9 / 512
        lead = min(max(math.log2((self._cancelled_sum + 1) / (self._error_sum + 1)), -most), most)
        self._cancelled_sum = self._error_sum = 0
        self.hint += (lead * self._bright - self.hint) / 2**design.hint_shift
        if guard.plain and self._bright:
            self.evidence += (lead - self.evidence) / 2**design.evidence_shift

    def follow(self, guard: ReferenceGuard) -> None:
        design, weights = self._design, self.weights
        plain = guard.plain and self._bright
        self._open = guard.alert > 0 or self.evidence > (0 if self._open else design.evidence_q9 / 512)
        misled = guard.outside or (plain and self._tonal >= design.tonal_ticks)
        self._tonal = 0 if plain else self._tonal + 1
        was_flat = self._flat == design.flat_ticks
        self._flat = min(self._flat + 1, design.flat_ticks) if self.tilt > design.flat_q9 / 512 else 0
        if was_flat != (self._flat == design.flat_ticks):
            self._muted = design.memory_frames

        if guard.alert > design.urgent_ticks:
            weights = (
                weights + design.boost_q12 / 4096 * (weights @ self._direction - self.along) * self._direction
            )
        if not was_flat:
            weights = weights + (self._start - weights) / 2**design.leak_shift
            weights -= (self.weights - self._start).sum() / 2 ** (design.drift_shift + design.slowness)
        self._settle(self.followed if misled else weights)
        share = 2.0**-design.fast_shift if guard.alert else (self._open and plain) / 2**design.slow_shift
        self.take(self.weights, self.followed + share * (self.weights - self.followed))
