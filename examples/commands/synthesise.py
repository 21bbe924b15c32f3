"""Writes synthetic takes of four made-up words, and three indexes of them, into `clips` or the folder given.

Nobody spoke these: each is a buzz through three moving resonances, with bursts of hiss for consonants.
"""

import csv
import sys
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import butter, lfilter

RATE_HZ = 16000
FORMANTS_HZ = {
    "a": (730, 1090, 2440),
    "e": (530, 1840, 2480),
    "i": (270, 2290, 3010),
    "o": (570, 840, 2410),
    "u": (300, 870, 2240),
    "m": (250, 1100, 2200),
    "l": (350, 1300, 2800),
}
HISS = {"s": (3000, 7000, 0.12), "f": (1000, 6000, 0.1), "k": (1400, 2400, 0.04)}  # band in Hz, seconds
WORDS = ("falu", "kemo", "misa", "sulei")
SPEAKERS, TRAINING_SPEAKERS, TAKES = 8, 6, 10


def say(word, pitch_hz, tract, rng):
    """`tract` scales the three resonances."""
    pace = rng.uniform(0.85, 1.2)
    seconds = [HISS[c][2] if c in HISS else 0.08 if c in "ml" else 0.16 for c in word]
    lengths = (np.array(seconds) * pace * rng.uniform(0.85, 1.15, len(word)) * RATE_HZ).astype(int)
    n, centres = np.arange(lengths.sum()), np.cumsum(lengths) - lengths / 2

    def loudness(levels):
        return np.convolve(np.repeat(levels, lengths), np.hanning(320) / 160, "same")

    voiced = [i for i, c in enumerate(word) if c in FORMANTS_HZ]
    targets_hz = (
        np.array([FORMANTS_HZ[word[i]] for i in voiced]) * tract * rng.normal(1, 0.03, (len(voiced), 3))
    )
    pitches_hz = pitch_hz * rng.uniform(0.92, 1.08) * np.linspace(1.08, 0.92, len(n))
    harmonics = np.arange(1, int(4000 / pitch_hz))[:, None]
    hz = harmonics * pitches_hz
    strengths = sum(
        1 / np.hypot(1, (hz - np.interp(n, centres[voiced], track)) / 80) for track in targets_hz.T
    )
    buzz = (strengths / np.hypot(1, hz / 900) * np.sin(2 * np.pi * np.cumsum(hz, axis=1) / RATE_HZ)).sum(
        axis=0
    )
    sound = buzz / buzz.std() * loudness([0 if c in HISS else 0.4 if c in "ml" else 1 for c in word])
    for consonant in sorted(HISS.keys() & set(word)):
        hiss = lfilter(*butter(2, HISS[consonant][:2], "bandpass", fs=RATE_HZ), rng.standard_normal(len(n)))
        sound += 0.25 * hiss / hiss.std() * loudness([c == consonant for c in word])
    sound = np.pad(sound, rng.integers(RATE_HZ // 8, RATE_HZ // 3, 2))
    return 0.05 * rng.uniform(0.5, 1.5) * sound + 3e-4 * rng.standard_normal(len(sound))


def main(folder):
    rng, indexes = np.random.default_rng(0), {"train": [], "adapt": [], "test": []}
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(SPEAKERS):
        speaker, takes, start = f"synthetic-{number + 1}", [], 0
        pitch_hz, tract = rng.uniform(95, 230), rng.uniform(0.88, 1.18) * rng.normal(1, 0.03, 3)
        for take in range(TAKES):
            index = "train" if number < TRAINING_SPEAKERS else "adapt" if take < TAKES // 2 else "test"
            for word in WORDS:
                takes.append(say(word, pitch_hz, tract, rng))
                indexes[index].append((f"{speaker}.wav", speaker, word, start, start + len(takes[-1])))
                start += len(takes[-1])
        soundfile.write(folder / f"{speaker}.wav", np.concatenate(takes), RATE_HZ)
    for name, rows in indexes.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("file", "speaker", "label", "start", "end"), *rows])


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "clips")
