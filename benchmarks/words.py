"""The word benchmarks' protocol: folds, conditions, and models and features cached under build/words.

The Arabic digits and commands are 20 words by 24 speakers. Fold i holds every third speaker from i, and its
model is trained on the other 16. Fold 0 is for tuning; folds 1 and 2 are scored. Takes 0 to 4 adapt,
shuffled, and takes 5 to 9 test. Needs STAPES_DATA; run this file to fill the cache.
"""

import hashlib
import os
import pickle
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import butter, fftconvolve, lfilter

from stapes.generator.design.frontend import ENERGY_BITS, HOP, RATE_HZ, design_frontend
from stapes.generator.readers.index import clip_samples, read_index
from stapes.generator.words.endpoints import find_endpoints
from stapes.generator.words.model import load_model, save_model
from stapes.generator.words.noise import excerpt
from stapes.generator.words.training import train_model
from stapes.sim.fixed.frontend import clip_features
from stapes.sim.signals import speech_like, to_samples
from stapes.training import make_takes, read_noise, vocabulary

ROOT = Path(__file__).parent.parent
CACHE = ROOT / "build" / "words"
TUNING_FOLD, SCORED_FOLDS = 0, (1, 2)
CONDITIONS = ("clean", "mic", "car", "babble")
SNR_DB = 10  # of the word between its endpoints, as in training
ADAPT_TAKES = 5


@dataclass(frozen=True)
class Session:
    """One speaker in one condition. Each item is (word, frames) or (word, samples), the word an index."""

    speaker: str
    adapt: list
    test: list


def data():
    return Path(os.environ["STAPES_DATA"])


@cache
def clips():
    sets = ("arabic_digits", "arabic_commands")
    return [clip for name in sets for clip in read_index(data() / "digits" / name / "index.csv")]


@cache
def labels():
    return vocabulary(clips())


def speakers(fold):
    return sorted({clip.speaker for clip in clips()})[fold::3]


@cache
def noises(*kinds):
    return [read_noise(file) for kind in kinds for file in sorted(data().glob(f"noise/{kind}_*.flac"))]


def training_takes(fold):
    held_out = speakers(fold)
    others = [clip for clip in clips() if clip.speaker not in held_out]
    return make_takes(others, labels(), noises("street", "machine", "home"), lambda _: None)[0]


def model_file(fold):
    """The fold's model, trained with the defaults; again if the features or the training have changed."""
    sources = [ROOT / "app/training.py", *sorted(ROOT.glob("generator/words/*.py"))]
    file = CACHE / f"fold{fold}-{_digest(*map(Path.read_bytes, sources))}.npz"
    if not file.exists():
        save_model(train_model(labels(), training_takes(fold), "incremental", lambda _: None)[0], file)
    return file


def model(fold):
    return load_model(model_file(fold))


def sounds(fold, condition):
    """A Session of samples at 8 kHz for each of the fold's speakers."""
    for speaker in speakers(fold):
        own = [clip for clip in clips() if clip.speaker == speaker]
        rng = np.random.default_rng(zlib.crc32(speaker.encode()))
        order, room = rng.permutation(len(own)), _room(rng)
        recorded, halves = clip_samples(own, RATE_HZ), ([], [])
        for i in order:
            half = int(int(own[i].row[own[i].header.index("take")]) >= ADAPT_TAKES)
            heard = _degrade(recorded[i].astype(float), condition, half, room, rng)
            halves[half].append((labels().index(own[i].label), to_samples(heard)))
        yield Session(speaker, *halves)


def sessions(fold, condition):
    """As `sounds`, with the integer front end's frames in place of the samples."""
    file = CACHE / f"fold{fold}-{condition}-{_digest(Path(__file__).read_bytes())}.pickle"
    if not file.exists():
        rows = [(each.speaker, _measure(each.adapt), _measure(each.test)) for each in sounds(fold, condition)]
        CACHE.mkdir(parents=True, exist_ok=True)
        (new := file.with_suffix(f".{os.getpid()}")).write_bytes(pickle.dumps(rows))
        new.replace(file)
    return [Session(*row) for row in pickle.loads(file.read_bytes())]


def _measure(items):
    return [(word, clip_features(design_frontend(RATE_HZ), samples)) for word, samples in items]


def _room(rng):
    """The direct sound, and 6 dB below it a tail that falls by 60 dB in 0.3 s."""
    tail = rng.standard_normal(int(0.3 * RATE_HZ)) * np.geomspace(1, 1e-3, int(0.3 * RATE_HZ))
    return np.append(1, tail / np.linalg.norm(tail) * 10 ** (-6 / 20))


def _degrade(sound, condition, half, room, rng):
    if condition == "clean":
        return sound
    if condition == "mic":
        band = butter(2, (500, 2500), "bandpass", fs=RATE_HZ)
        return lfilter(*band, fftconvolve(sound, room)[: len(sound)]) * 10 ** (-12 / 20)
    parts = [np.array_split(noise, 2)[half] for noise in noises(condition)]
    energy_db = clip_features(design_frontend(RATE_HZ), to_samples(sound))[:, -1] / 2**ENERGY_BITS
    first, end = find_endpoints(energy_db)
    return sound + excerpt(
        parts, len(sound), np.var(sound[HOP * first : HOP * end]) / 10 ** (SNR_DB / 10), rng
    )


def _digest(*sources):
    """Of the sources, and of what the front end makes of a probe."""
    probe = clip_features(design_frontend(RATE_HZ), to_samples(1000 * speech_like(1, RATE_HZ)))
    return hashlib.sha256(b"".join([*sources, probe.tobytes()])).hexdigest()[:10]


if __name__ == "__main__":
    for fold in (TUNING_FOLD, *SCORED_FOLDS):
        print(model_file(fold), *(len(sessions(fold, condition)) for condition in CONDITIONS))
