"""`stapes train-enhancer`: from recordings to a file of weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.network import SAMPLE_RATE_HZ, SHIPPED, SIGNATURE, encode_weights, read_weights
from stapes.generator.errors import InputError, StapesError
from stapes.generator.output import check_replaceable, write_file
from stapes.generator.readers.audio import read_audio

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3", ".aiff", ".aif")
MAX_HOURS = 10
HELD_OUT = 10  # one file of speech in this many, and this part of each noise


@dataclass(frozen=True)
class TrainedEnhancer:
    file: Path
    scores: dict[str, tuple[float, float]]  # on held-out sound: the new weights', and the shipped ones'

    def __str__(self) -> str:
        rows = (f"{name:32}{new:8.3f}{shipped:9.3f}" for name, (new, shipped) in self.scores.items())
        heading = f"{'On held-out sound':32}{'new':>8}{'shipped':>9}"
        return "\n".join([heading, *rows, f"Wrote {self.file}. Name it as `weights` under [enhancement]."])


def train_enhancer(
    speech: Sequence[Path],
    output: Path,
    noise: Sequence[Path],
    steps: int,
    seed: int,
    credit: str,
    progress: Callable[[str], None],
) -> TrainedEnhancer:
    if steps < 1 or seed < 0:
        raise InputError("the steps must be at least 1, and the seed at least 0")
    if not find_spec("jax"):
        raise StapesError("training the enhancer needs JAX: install Stapes with its extra `train`")
    check_replaceable(output, SIGNATURE)
    progress("Reading the recordings")
    talkers, noises = _recordings(speech), _recordings(noise)
    if len(talkers) < 2:
        raise InputError("at least two files of speech are needed, as one is held out")
    from stapes.sim.learning.training import train, validate

    kept = [talker for i, talker in enumerate(talkers) if i % HELD_OUT]
    parts = [np.split(x, [len(x) - len(x) // HELD_OUT]) for x in noises]
    for step, latest in enumerate(train(kept, [part[0] for part in parts], steps, seed), 1):
        progress(f"Training: step {step} of {steps}")
        weights = latest
    write_file(output, encode_weights(weights, credit), SIGNATURE)

    progress("Validating")
    candidates = [read_weights(file)[0] for file in (output, SHIPPED)]
    held_out = candidates, talkers[::HELD_OUT], [part[1] for part in parts], min(steps, 8)
    (new, shipped), tonal = validate(*held_out, spoken=True), validate(*held_out, spoken=False)
    names = "Stand-in for PESQ", "Stand-in for STOI", "Signal to noise, dB"
    scores = {name: (new[i], shipped[i]) for i, name in enumerate(names)}
    scores["Gain of music and alarms, dB"] = tonal[0].kept_db, tonal[1].kept_db
    return TrainedEnhancer(output, scores)


def _recordings(sources: Sequence[Path]) -> list[Floats]:
    recordings, total = [], 0
    for source in sources:
        within = sorted(file for file in source.rglob("*") if file.suffix.lower() in AUDIO_SUFFIXES)
        if source.is_dir() and not within:
            raise InputError(f"{source}: holds no audio files ({', '.join(AUDIO_SUFFIXES)})")
        for file in within or [source]:
            samples = read_audio(file, SAMPLE_RATE_HZ)[0].astype(np.float32)
            if len(samples) < SAMPLE_RATE_HZ or not np.ptp(samples):
                raise InputError(f"{file}: is silent or shorter than a second, so it is no use for training")
            if (total := total + len(samples)) > MAX_HOURS * 3600 * SAMPLE_RATE_HZ:
                raise InputError(f"{source}: takes the recordings past the limit of {MAX_HOURS} hours")
            recordings.append(samples - samples.mean())
    return recordings
