"""Measures, on the training speech, the constants of generator/design/speech.py."""

import numpy as np
import soundfile
from projects import data
from scipy.signal import welch

from stapes.generator.design.analysis import design_analysis
from stapes.generator.design.compression import DB_PER_LEVEL
from stapes.generator.design.framing import design_framing
from stapes.generator.design.speech import EXCESS_RATES, SPECTRUM_HZ
from stapes.sim.reference.analysis import ReferenceAnalysis
from stapes.sim.signals import speech_noise

EXCESS_HZ = [250, 500, 1000, 2000, 4000, 6000]


def excess_db(levels, attack, release):
    """How far above its mean level to read a sound, for a 2:1 compressor to give it the target's gain.

    `levels` is hops x talkers x bands. The knee is 15 dB down, as by default.
    """
    power, detected = 2**levels, np.empty_like(levels)
    state = mean = np.log2(power.mean(axis=0))
    for hop, level in [*enumerate(levels)] * 2:  # the first pass lets the detector settle
        detected[hop] = state = state + (level - state) * np.where(level > state, attack, release)
    excess = np.zeros(levels.shape[2], np.float32)
    for _ in range(5):
        gains = 2 ** (-np.maximum(detected - mean - excess, np.float32(-15 / DB_PER_LEVEL)) / 2)
        excess -= 2 * np.log2((power * gains).sum(axis=0) / power.sum(axis=0)).mean(axis=0)
    return DB_PER_LEVEL * excess.astype(float)


def excess_table(analysis, sounds):
    """Attack x release x frequency."""
    levels = np.stack(
        [ReferenceAnalysis(analysis).process(sound) for sound in sounds], axis=1, dtype=np.float32
    )
    rates = EXCESS_RATES.astype(np.float32)
    return np.array(
        [[np.interp(EXCESS_HZ, analysis.centres_hz, excess_db(levels, a, r)) for r in rates] for a in rates]
    )


def main():
    talks = [soundfile.read(file)[0] for file in sorted((data() / "training/speech").glob("*.flac"))]
    talks = [1000 * talk / talk.std() for talk in talks]
    hz, density = welch(np.concatenate(talks) / 1000, 16000, nperseg=1024)
    near = np.abs(np.log2(np.maximum(hz, 1) / SPECTRUM_HZ[:-1, None])) <= 1 / 6
    print("Spectrum, dB:", (10 * np.log10(near @ density / near.sum(axis=1))).round(1).tolist())

    analysis = design_analysis(design_framing(16000, 16), narrow=False, wide=True)
    speech = [talk[:160000] for talk in talks if len(talk) >= 160000][::2]
    spoken, steady = (excess_table(analysis, sounds) for sounds in (speech, [speech_noise(60, 16000) * 1e6]))
    # Targets are for speech, but test boxes also use noise with its spectrum: meet it halfway.
    table = spoken - (0.5 * (spoken - steady)).clip(-2.5, 2.5)
    print("Excess, dB, by attack and release:", table.mean(axis=2).round(1).tolist())


if __name__ == "__main__":
    main()
