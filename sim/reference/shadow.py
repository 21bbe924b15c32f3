"""The shadow. Taps are in the path's own units, and lie last first. Evidence is a log2."""

import math

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.shadow import Shadow

from .guard import Mood


class ReferenceShadow:
    def __init__(self, design: Shadow) -> None:
        self._design, self.unit = design, 2.0**-design.frac_bits
        self._scale = design.scale_q15 * 2.0 ** (design.scale_bits - 15) * self.unit
        self._start = design.start.astype(float) * self.unit
        self.taps, self.lead = self._start, np.zeros(design.taps)
        self._left = np.zeros(design.frame + 1)
        self._played = np.zeros(design.frame + 1 + design.delay_samples + design.centre)
        self._blocks: list[tuple[Floats, Floats]] = []
        self._heard, self._prior = np.zeros(len(self._scale)), design.prior_q16 / 65536
        self._correction = np.zeros(design.taps)
        self.correlations, self.chance = np.zeros(design.core_lags + design.tail_lags), 0.0
        self.clear = False  # few of the last frame's bins were near the rounding of 16 bits
        self._plain = self._since = self._actions = self._howls = 0
        self._played_peak = 0.0  # of the last frame's differences, rounded down to a power of two
        self.fullness = 0.0  # of the taps' range, if the last hop corrected them
        self._open, self.hinted = design.first_open_hops, False

    def listen(self, mood: Mood, cancelled: Floats, played: Floats) -> None:
        """To a block. It works on the last hop's frame as this hop ends."""
        self._blocks.append((cancelled, played))
        if len(self._blocks) == self._design.hop_blocks:
            self.decide(mood, *self.weigh(mood))
            self.hear(*np.hstack(self._blocks))
            self._blocks.clear()

    def hear(self, cancelled: Floats, played: Floats) -> None:
        """A whole hop."""
        self._left = np.concatenate([self._left, cancelled])[len(cancelled) :]
        self._played = np.concatenate([self._played, played])[len(played) :]

    def _products(self) -> Floats:
        """Of what was left and what was played, bin by bin, each over the bin's level."""
        design = self._design
        frames = np.diff([self._left, self._played[: design.frame + 1]]).clip(-32768, 32767)
        self._played_peak = 2 ** math.floor(math.log2(max(frames[1].max(), -1 - frames[1].min(), 0.5)))
        left, played = np.fft.rfft(frames * design.window_q16 / 65536) * 2 / design.frame
        played *= self._scale
        own = np.abs([left.real, left.imag, played.real / 16, played.imag / 16]).sum(axis=0)
        # A bin so far under the frame's peak holds only rounding.
        peak = max(np.abs(frames[0]).max(), np.abs(frames[1]).max() * 2.0**-design.most_apart, 1)
        rounding = design.rounding_level * 2.0 ** (math.floor(math.log2(peak)) - 19)
        level = (
            np.maximum(own, np.convolve(own, [0.25, 0.5, 0.25], "same"))
            + design.noise_floor_q4 / 512
            + rounding
        )
        blur = np.maximum(
            rounding, np.abs(frames[1]).max() * 2.0**-13 * self._scale
        )  # the played signal's too
        self.clear = bool(np.average(level < 8 * blur, weights=self._scale) < 0.2)
        self._heard += np.abs(played / level) ** 2 - self._heard / 2**design.heard_shift
        return left * played.conj() / level**2

    def weigh(self, mood: Mood) -> tuple[float, float]:
        """The evidence in the core of the correlations, and in their tail."""
        design, products = self._design, self._products()
        correction = np.fft.irfft(self._scale * products / (self._heard + self._prior))
        self._correction = correction[np.arange(design.taps)[::-1] - design.centre]

        products = products.view(float).clip(-1, 1).view(complex)
        power = 2**20 * np.vdot(products, products).real
        self.chance += (power - self.chance) / 2 ** (design.evidence_shift - 1)
        lags = np.r_[
            design.core_first + np.arange(design.core_lags), design.tail_first + np.arange(design.tail_lags)
        ]
        new = self.correlations * (1 - 2.0**-design.evidence_shift) + 2**11 * np.fft.irfft(products)[lags]
        self.correlations = new * (not mood.outside)
        chance = (self.chance + design.chance_floor) * design.chance_gain * 2**design.square_shift
        core, tail = (
            np.mean(part**2) / chance for part in np.split(new.clip(-32768, 32767), [design.core_lags])
        )
        return math.log2(core + 1e-9), math.log2(tail + 1e-9)

    def decide(self, mood: Mood, core: float, tail: float) -> None:
        design, sound, tonality = self._design, mood.sound, 65536 * mood.sound.tonality
        self.fullness = 0.0
        white = sound.loudness < design.white_loudness * self._played_peak // 2**14
        tonal = 65536 * sound.purity > design.pure_q16 or (
            tonality > design.held_plain_q16
            if mood.held
            else tonality > design.plain_q16 or 512 * sound.tilt < design.dull_q9
        )
        self._plain, self._since = 0 if tonal else self._plain + 1, self._since + 1
        suspect = not mood.held and tonality > design.hint_tonal_q16
        self.hinted = suspect and _stands_out(core, tail, design.hint_q9, design.hint_contrast_q9)
        in_core = self._plain >= design.plain_hops and _stands_out(
            core, tail, design.found_q9, design.contrast_q9
        )
        anywhere = self._plain >= design.long_hops and white and 512 * max(core, tail) > design.anywhere_q9
        found = design.covers and self._since >= design.again_hops and (in_core or anywhere)
        howled, self._actions = mood.actions != self._actions, mood.actions
        self._howls = self._howls + howled if mood.alert or mood.held else 0

        self._gather(boosted=bool(self._open or tonal), hold_sum=not white)
        if self._howls == design.most_howls:
            self._restart()
            self._howls = self._open = 0
        elif mood.outside:
            self.lead *= 0
        elif howled or found:
            self._apply(1 if howled else 0.5)
            self._open, self._since = max(self._open, design.open_hops), 0
            self._heard /= 2**design.forget_shift
        elif self._open and tonal:
            self.lead *= 0.75
        elif self._open:
            self._apply(0.5)
        self._open -= bool(self._open and not mood.held)
        self._prior = (design.alert_prior_q16 if mood.alert else design.prior_q16) / 65536

    def _gather(self, boosted: bool, hold_sum: bool) -> None:
        design, direction = self._design, self._design.direction_q15 / 2**15
        step = self._correction * design.taper_q15 / 2**15
        step += boosted * design.boost * (self._correction @ direction) * direction
        drift = hold_sum * np.mean(self.taps - self._start)
        self.lead = self.lead + step - (self.lead + drift) / 2**design.lead_shift

    def _apply(self, share: float) -> None:
        """Taps move by whole steps; the rest waits in the lead."""
        design, moved = self._design, self.unit * np.floor(self.lead * share / self.unit + 0.5)
        self.taps, self.lead = self.taps + moved, self.lead - moved
        steps = np.abs(self.taps) / self.unit
        self.fullness = max(steps.sum() / design.max_sum, steps.max() / design.max_tap)
        if self.fullness > 1:
            self._restart()

    def _restart(self) -> None:
        self.taps, self.lead = self._start, 0 * self.lead


def _stands_out(core: float, tail: float, least_q9: int, contrast_q9: int) -> bool:
    return bool(512 * core > least_q9 and 512 * (core - tail) > contrast_q9)
