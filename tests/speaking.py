"""A small vocabulary of made-up words, as sound, and projects that recognise it."""

import csv
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

import stapes
from stapes.generator.words.model import save_model
from stapes.sim.signals import speech_like, to_samples
from support import project

LABELS = ("left", "right", "stop")


def say(word, take=0, rate=8000, margin_s=0.25, noise=10):
    rng = np.random.default_rng([word, take])
    voice = speech_like(0.5, 8000, seed=10 + word) * np.hanning(4000) ** 0.2 * rng.uniform(1500, 3000)
    sound = np.pad(soxr.resample(voice, 8000 * rng.uniform(0.98, 1.02), rate), int(margin_s * rate))
    return to_samples(sound + noise * rng.standard_normal(len(sound)))


def write_index(file, rows):
    """Each row is a speaker, a label and sound at 8 kHz."""
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["file", "speaker", "label"])
        for n, (speaker, label, sound) in enumerate(rows):
            soundfile.write(file.with_name(f"{file.stem}{n}.wav"), sound, 8000)
            writer.writerow([f"{file.stem}{n}.wav", speaker, label])
    return file


@cache
def _model():
    rows = [
        (take % 3, label, say(word, 100 + take)) for word, label in enumerate(LABELS) for take in range(9)
    ]
    with tempfile.TemporaryDirectory() as folder:
        return stapes.train([write_index(Path(folder, "index.csv"), rows)], Path(folder, "words.npz")).model


def word_project(folder, labels=LABELS, recognition=None, **sections):
    """A recogniser alone at 8 kHz, unless `sections` say otherwise."""
    alone = {"device": {"sample_rate_hz": 8000}, "fitting": None, "feedback": None, "compression": None}
    project(folder, recognition={"model": "words.npz"} | (recognition or {}), **(alone | sections))
    save_model(replace(_model(), labels=tuple(labels)), folder / "words.npz")
    return folder
