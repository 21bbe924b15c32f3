"""The howl guard. Levels and gains are log2 of an amplitude."""

from dataclasses import dataclass

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.guard import DUCKING, NUDGING, WATCHING, WORD_SIGNS, Guard

from .fir import Fir


@dataclass(frozen=True)
class Sound:
    """What one tick held."""

    treble: float = 0  # the level of the second differences
    treble_pair: float = 0  # over this tick and the last
    bass: float = 0  # of the sound itself
    bass_pair: float = 0
    loudness: float = 0
    purity: float = 0
    tonality: float = 0

    @property
    def tilt(self) -> float:
        return self.treble - self.bass

    def levels(self, dull: bool) -> tuple[float, float]:
        """Of this tick, and of the pair."""
        return (self.bass, self.bass_pair) if dull else (self.treble, self.treble_pair)


@dataclass(frozen=True)
class Mood:
    """What the shadow asks of the guard."""

    sound: Sound
    outside: bool  # a steady tone is there, and it is no howl
    held: bool  # the gain is not yet back
    alert: bool  # a howl was lately
    actions: int


class ReferenceGuard:
    def __init__(self, design: Guard) -> None:
        self._design, self._differences = design, Fir(np.array([1.0, -2, 1]))
        self._skip, self._last_sums = 0, np.zeros(2)
        self._signs, self._correlations = np.ones(design.lags.max()), np.zeros(len(design.lags))
        self.phase, self.alert, self.outside, self.actions = WATCHING, 0, False, 0
        self._sound = Sound()
        self._count = self._wait = self._pause = self._ended = self._strikes = self._lasted = 0
        self._held = self._dip = self._before = self._anchor = 0.0
        self._rising = self._droned = self._overloaded = self._dull = False

    @property
    def ceiling(self) -> float:
        return 2.0 ** (self._held if self.phase == WATCHING else max(self._dip, self._design.least_q9 / 512))

    @property
    def mood(self) -> Mood:
        return Mood(self._sound, self.outside, self._held < 0, self.alert > 0, self.actions)

    def measure(self, cancelled: Floats, played: Floats) -> Sound:
        design, reach = self._design, self._design.lags.max()
        seen = slice(self._skip, None, design.stride)
        self._skip = (self._skip - len(played)) % design.stride
        differences = self._differences.process(cancelled[seen])
        signs = np.concatenate([self._signs, np.sign(differences)])
        count = (len(signs) - reach) // WORD_SIGNS * WORD_SIGNS
        self._signs = signs[count:]
        instant = (
            signs[reach - design.lags[:, None] + np.arange(count)] @ signs[reach : reach + count] / count
        )
        self._correlations += design.smoothing_q12 / 4096 * (instant - self._correlations)
        sums = np.abs([differences, cancelled[seen]]).sum(axis=1)
        (treble, bass), (treble_pair, bass_pair) = np.log2(1 + np.array([sums, (self._last_sums + sums) / 2]))
        self._last_sums, self._overloaded = sums, bool(sums[1] > design.overloaded)
        purity, tonality = np.mean(np.square([instant, self._correlations]), axis=1)
        return Sound(treble, treble_pair, bass, bass_pair, np.abs(played[seen]).sum(), purity, tonality)

    def decide(self, sound: Sound, gain: float, limiting: bool, clipped: bool, hinted: bool) -> None:
        design, gain = self._design, np.log2(max(gain, 2**-30))
        clipped |= self._overloaded
        self.alert, self._ended = max(self.alert - 1, 0), max(self._ended - 1, 0)
        if self.phase == WATCHING:
            self._dull = 512 * sound.tilt <= design.bright_q9
        level, pair = sound.levels(self._dull)
        lasts = self._dull and 512 * abs(pair - self._anchor) < design.drone_q9
        self._lasted, self._anchor = (self._lasted + 1, self._anchor) if lasts else (0, pair)
        if self.phase == WATCHING:
            self._watch(sound, pair, gain, limiting or clipped, hinted)
        elif self._count + 1 < (design.nudge_ticks if self.phase == NUDGING else design.duck_ticks):
            self._count += 1
        elif self.phase == NUDGING:
            self._end_nudge(level, pair, gain, clipped)
        elif clipped and 512 * self._dip > design.deepest_q9:
            self._count, self._dip = 0, self._dip - design.duck_q9 / 512
        elif 512 * (self._before - level) > design.answer_q9:
            self._convict()
        else:
            self._acquit(outside=False)
        self._sound = sound

    def _watch(self, sound: Sound, pair: float, gain: float, limiting: bool, hinted: bool) -> None:
        design = self._design
        rise = design.rise_q17 / 2 ** (17 + max(self._strikes - design.free_strikes, 0))
        self._held = min(self._held + rise, 0)
        if not self._held and not self.alert:
            self._strikes = 0
        self._wait = max(self._wait - 1, 0)
        tonality, droning = 65536 * sound.tonality, self._lasted >= design.drone_ticks
        if tonality < design.tonal_q16 / 2 and 65536 * sound.purity < design.pure_q16 and not droning:
            self._wait, self._pause, self.outside = 0, 0, False
        suspect = (tonality > design.tonal_q16 or hinted or droning) and sound.loudness > design.audible
        self._count = self._count + 1 if suspect else 0
        if self._count < (design.bright_ticks if hinted or not self._dull else design.dull_ticks):
            return
        slope, steady = pair - self._sound.levels(self._dull)[1], design.steady_q9 / 512
        if design.linear and not limiting and slope < steady / 2:
            self.outside |= slope > -steady / 2
        elif not self._wait:
            self.phase, self._count, self._droned = NUDGING, 0, droning
            self._before, self._rising, self._dip = (
                pair,
                slope > steady / 2,
                gain - design.nudge_q9 / 512,
            )

    def _end_nudge(self, level: float, pair: float, gain: float, clipped: bool) -> None:
        design, fall = self._design, 512 * (self._before - pair)
        steady = fall < design.drone_q9 if self._droned else not self._rising and abs(fall) < design.steady_q9
        if steady and not clipped:
            self._acquit(outside=True)
        elif 512 * (self._before - level) > design.ended_q9 and not self._ended:
            self._acquit(outside=False)
            self._ended = design.return_ticks
        else:
            self.phase, self._count, self.outside = DUCKING, 0, False
            self._before = max(min(level, pair), self._before - design.answer_q9 / 1024)
            self._dip = gain - design.duck_q9 / 512

    def _acquit(self, outside: bool) -> None:
        design = self._design
        self.phase, self._count, self.outside = WATCHING, 0, outside
        self._wait = self._pause = min(
            max(4 * self._pause, design.first_pause_ticks), design.last_pause_ticks
        )

    def _convict(self) -> None:
        design = self._design
        self.phase, self._count, self._pause, self.alert = WATCHING, 0, 0, design.alert_ticks
        self._held = max(self._dip + (design.duck_q9 - design.margin_q9) / 512, design.least_q9 / 512)
        self._strikes = min(self._strikes + 1, design.most_strikes)
        self._correlations[:] = 0
        self.actions += 1
