"""Words to test a recogniser on: a user's clips, or sounds made from the model's own spectra."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.frontend import EMPHASIS, FFT_SIZE, RATE_HZ, STATICS
from stapes.generator.design.recogniser import Recogniser
from stapes.generator.readers.index import clip_samples, read_index
from stapes.generator.words.model import WORD_STATES

from .listener import NO_WORD
from .signals import to_samples

MOST_CLIPS, MOST_A_SPEAKER = 200, 50
_SILENT_FRAMES = 22
_WARP, _TILT = 1.07, 0.3  # the new voice: its formants' ratio, and its power's slope against frequency


@dataclass(frozen=True)
class Take:
    sound: Samples
    word: int  # NO_WORD if it has no label, or one that is no command


def recorded_takes(recogniser: Recogniser, index: Path) -> tuple[list[list[Take]], int]:
    """Takes of the first speakers, each one's in a shuffled order; and how many clips the index has."""
    clips, rng = read_index(index), np.random.default_rng(0)
    speakers = defaultdict(list)
    for clip in clips:
        speakers[clip.speaker].append(clip)
    shuffled = [own[i] for own in speakers.values() for i in rng.permutation(len(own))[:MOST_A_SPEAKER]]
    chosen, words = shuffled[:MOST_CLIPS], {label: i for i, label in enumerate(recogniser.labels)}
    takes = defaultdict(list)
    for clip, sound in zip(chosen, clip_samples(chosen, recogniser.frontend.sample_rate_hz), strict=True):
        takes[clip.speaker].append(Take(sound, words.get(clip.label, NO_WORD)))
    return list(takes.values()), len(clips)


def synthetic_takes(recogniser: Recogniser, count: int, seed: int = 0) -> list[Take]:
    """Rounds of all the words, whispered in a voice that the model has not heard."""
    rng, words = np.random.default_rng(seed), len(recogniser.labels)
    order = np.concatenate([rng.permutation(words) for _ in range(-(-count // words))])[:count]
    return [Take(_whisper(recogniser, _cepstra(recogniser, word, rng), rng), word) for word in order.tolist()]


def _cepstra(recogniser: Recogniser, word: int, rng: np.random.Generator) -> Floats:
    """A walk through the word's states, between silences."""
    hmms = recogniser.model.raw
    states = np.array([-1, *range(word * WORD_STATES, (word + 1) * WORD_STATES), -1])
    frames = np.clip(rng.uniform(0.7, 1.3, len(states)) / (1 - hmms.stay[states]), 2, 15).astype(int)
    frames[[0, -1]] = _SILENT_FRAMES
    means = (hmms.weights[states, :, None] * hmms.means[states, :, :STATICS]).sum(axis=1)
    means[[0, -1]] = min(hmms.means[-1, :, :STATICS], key=lambda mean: mean[0])
    steps = np.repeat(means, frames, axis=0)
    return (steps[:-2] + steps[1:-1] + steps[2:]) / 3


def _whisper(recogniser: Recogniser, cepstra: Floats, rng: np.random.Generator) -> Samples:
    """Noise, shaped in overlapping frames so that the front end would measure these cepstra."""
    frontend, hop = recogniser.frontend, recogniser.frontend.hop_samples
    centres_hz = frontend.mel @ np.fft.rfftfreq(FFT_SIZE, 1 / RATE_HZ) / frontend.mel.sum(axis=1)
    emphasis = np.abs(1 - EMPHASIS * np.exp(2j * np.pi * centres_hz / RATE_HZ)) ** 2
    band_gain = frontend.mel.sum(axis=1) * (frontend.window**2).sum() * emphasis / frontend.ratio
    log_power = cepstra @ frontend.dct - np.log(band_gain) + _TILT * np.log(centres_hz / 1000)
    hz = np.fft.rfftfreq(2 * hop, 1 / frontend.sample_rate_hz)
    shapes = np.exp([np.interp(hz, _WARP * centres_hz, row) / 2 for row in log_power])
    frames = np.fft.irfft(shapes * np.fft.rfft(rng.standard_normal((len(shapes), 2 * hop))))
    frames *= np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop))
    return to_samples((frames[1:, :hop] + frames[:-1, hop:]).ravel())
