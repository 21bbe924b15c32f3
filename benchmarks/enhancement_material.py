"""Speech in noise at 16 kHz, in 16-bit steps: a set to score on, and a separate one to tune on."""

from functools import cache
from typing import NamedTuple

import numpy as np
import soundfile
from projects import data

from stapes.sim.learning.sounds import FRAME, RATE, coloured, excerpt, frame_powers, unit, unit_while_active

SPEECH = 6 * RATE
LEAD = 2 * RATE  # of noise alone, which is not scored
LEVEL_DBFS = -26
SNRS_DB = (0, 5, 10)
_CELL = 8  # utterances for each kind of noise and each SNR


class Mixture(NamedTuple):
    speech: np.ndarray
    noise: np.ndarray  # starts LEAD samples before the speech

    @property
    def noisy(self):
        return self.noise + np.pad(self.speech, (LEAD, 0))


def rms(level_dbfs):
    return 32768 * 10 ** (level_dbfs / 20)


@cache
def _recordings(pattern):
    return [soundfile.read(file)[0] for file in sorted(data().glob(pattern + ".flac"))]


@cache
def utterances(training=False):
    """Six seconds of each from its first loud frame, with an active level of 1."""
    result = []
    for signal in _recordings("training/speech/*" if training else "speech/*"):
        powers = frame_powers(signal)
        speech = signal[FRAME * np.argmax(powers >= powers.max() / 100) :][:SPEECH]
        if len(speech) == SPEECH:
            result.append(unit_while_active(speech))
    return result


def _recorded(pattern):
    return lambda random, turn: excerpt(
        random, LEAD + SPEECH, _recordings(pattern)[turn % len(_recordings(pattern))]
    )


def _white(random, _):
    return random.standard_normal(LEAD + SPEECH)


def _rumble(random, _):
    return coloured(random, LEAD + SPEECH, random.uniform(40, 200), random.uniform(1, 1.8), 0.7)


def _wash(random, _):
    return coloured(random, LEAD + SPEECH, random.uniform(100, 1500), random.uniform(0.5, 1.5), 2)


def _talkers(random, _):
    talkers = utterances(training=True)
    chosen = random.choice(len(talkers), random.integers(8, 40), replace=False)
    return sum(excerpt(random, LEAD + SPEECH, talkers[i]) * 10 ** (random.normal(0, 3) / 20) for i in chosen)


_SCORING = [*(_recorded(f"noise/{kind}_*") for kind in ("car", "babble", "street", "machine")), _white]
_TRAINING = [_rumble, _talkers, _wash, _recorded("training/noise/*"), _white]


def noises():
    """One of each kind that is scored on."""
    return [kind(np.random.default_rng(0), 0) for kind in _SCORING]


def mixtures(training=False, level_dbfs=LEVEL_DBFS, seed=0):
    """Five kinds of noise at three SNRs, with eight utterances each."""
    random, result = np.random.default_rng(seed), []
    talkers = utterances(training)
    if training:
        talkers = [talkers[i] for i in random.permutation(len(talkers))]
    for k, kind in enumerate(_TRAINING if training else _SCORING):
        for s, snr_db in enumerate(SNRS_DB):
            for i in range(_CELL):
                # With 24 utterances, each meets every kind of noise once, at changing SNRs.
                speech = talkers[(_CELL * (s + 4 * k) + i) % len(talkers)]
                noise = unit(kind(random, _CELL * s + i))
                result.append(Mixture(speech * rms(level_dbfs), noise * rms(level_dbfs - snr_db)))
    return result
