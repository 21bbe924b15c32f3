"""An endless supply of wanted sound in noise, made from recordings and random sounds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from stapes.generator.arrays import Floats
from stapes.generator.design.spectrum import amplitude

from . import sounds
from .sounds import RATE, between, excerpt, in_a_room, resampled, unit, unit_while_active

LENGTH = 5 * 2**15
_TONAL_SHARE = 0.25  # of scenes, in which the wanted sound is music or an alarm
_QUIET_SHARE = 0.16
_SCENES_A_SOUND = 12  # sounds cost more to make than to mix, so each serves about this many


class Scene(NamedTuple):
    wanted: Floats  # with an active level of 1
    heard: Floats  # in 16-bit steps
    scale: float  # from the first to the second
    is_speech: bool


class Scenes:
    def __init__(
        self, speech: Sequence[Floats], noise: Sequence[Floats], random: Generator, stock: int
    ) -> None:
        """`stock` sounds of each kind are kept at hand."""
        self._speech, self._noise, self._random, self._made = speech, noise, random, 0
        # A recording with noise in its pauses teaches the network to keep noise.
        spans = [np.percentile(10 * np.log10(sounds.frame_powers(x) + 1e-3), [5, 95]) for x in speech]
        merits = np.clip(np.diff(spans)[:, 0] - 22, 1, 16)
        self._chances = merits / merits.sum()
        self._talkers = [self._talker() for _ in range(stock)]
        self._noises = [self._background() for _ in range(stock)]
        self._tonal = [self._tones() for _ in range(1 + stock // 2)]

    def _talker(self) -> Floats:
        random = self._random
        speech = self._speech[random.choice(len(self._speech), p=self._chances)]
        speech = resampled(random, LENGTH, speech, between(random, 0.85, 1.18))
        echo_db = random.uniform(-25, -5) if random.random() < 0.25 else None
        return unit_while_active(in_a_room(random, speech, random.uniform(0, 4), echo_db)).astype(np.float32)

    def _tones(self) -> Floats:
        random = self._random
        kinds = [sounds.music, sounds.chords, sounds.alarm, sounds.bell]
        sound = kinds[random.choice(len(kinds), p=[0.33, 0.13, 0.49, 0.05])](random, LENGTH)
        echo_db = random.uniform(-15, 3) if random.random() < 0.6 else None
        return unit_while_active(in_a_room(random, sound, 3, echo_db)).astype(np.float32)

    def _pick(self, stock: Sequence[Floats]) -> Floats:
        return excerpt(self._random, LENGTH, stock[self._random.choice(len(stock))])

    def _babble(self, random: Generator, length: int) -> Floats:
        total = np.zeros(length, np.float32)
        for _ in range(round(between(random, 5, 40))):
            total += self._pick(self._talkers) * float(amplitude(random.normal(0, 3)))
        return total.astype(float)

    def _recorded(self, random: Generator, length: int) -> Floats:
        speed = between(random, 0.5, 1.6) if random.random() < 0.7 else 1
        return resampled(random, length, self._noise[random.choice(len(self._noise))], speed)

    def _background(self) -> Floats:
        random = self._random
        kinds = [sounds.wash, sounds.traffic, sounds.engine, sounds.clatter, self._babble, self._recorded]
        shares = np.array([20, 12, 12, 10, 26, 20 * bool(self._noise)])
        noise = kinds[random.choice(len(kinds), p=shares / shares.sum())](random, LENGTH)
        echo_db = random.uniform(-8, 12) if random.random() < 0.6 else None
        return unit(in_a_room(random, noise, random.uniform(0, 5), echo_db)).astype(np.float32)

    def _restock(self) -> None:
        turn, wait = divmod(self._made, _SCENES_A_SOUND)
        self._made += 1
        if not wait:
            self._talkers[turn % len(self._talkers)] = self._talker()
            self._noises[turn % len(self._noises)] = self._background()
            self._tonal[turn % len(self._tonal)] = self._tones()

    def _step(self, gain: float) -> Floats:
        """From this gain to 1, or back, at a random time."""
        ends = np.array([gain, 1], np.float32)[:: self._random.choice([-1, 1, 1])]
        at = self._random.integers(LENGTH)
        return np.repeat(ends, [at, LENGTH - at])

    def make(self) -> Scene:
        self._restock()
        random = self._random
        is_speech, quiet = random.random() >= _TONAL_SHARE, random.random() < _QUIET_SHARE
        wanted = self._pick(self._talkers if is_speech else self._tonal)
        if not is_speech and random.random() < 0.25:
            wanted = unit(wanted + self._pick(self._talkers) * between(random, 0.3, 2))
        if random.random() < 0.5:
            wanted[: random.integers(2 * RATE)] = 0
        if random.random() < 0.15:
            pause = random.integers(LENGTH)
            wanted[pause : pause + random.integers(6 * RATE)] = 0
        if random.random() < 0.15:
            wanted *= self._step(between(random, 0.4, 1))

        noise = self._pick(self._noises)
        if random.random() < 0.4:
            noise = unit(noise + self._pick(self._noises) * between(random, 0.1, 1))
        if random.random() < 0.2:
            noise *= self._step(between(random, 0.01, 0.7))
        share, usual, rare = (0.85, (-3, 14), (3, 30)) if is_speech else (0.8, (-6, 16), (16, 45))
        snr_db = random.uniform(*(usual if random.random() < share else rare))
        heard = wanted + noise * float(amplitude(-random.uniform(45, 80) if quiet else -snr_db))
        if random.random() < 0.05:  # a muted microphone
            muted = random.integers(RATE)
            heard[:muted] = wanted[:muted] = 0
        scale = 32768 * float(
            amplitude(random.uniform(-76, -45) if random.random() < 0.3 else random.uniform(-45, -18))
        )
        return Scene(wanted, np.round(heard * scale).clip(-32768, 32767), scale, is_speech)
