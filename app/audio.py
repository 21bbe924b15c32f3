"""Audio through a design: from file to file, or from array to array."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import ArrayLike

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.chain import Design
from stapes.generator.errors import InputError
from stapes.generator.output import replacing
from stapes.generator.readers.audio import AudioReader
from stapes.sim.signals import to_samples
from stapes.sim.simulation import simulate
from stapes.sim.trials import chunk_samples

_SIGNATURE = "Stapes"  # in the file's software tag: how a later run knows that it may replace the file
_FORMATS = {".wav": "WAV", ".flac": "FLAC"}
_MAX_WAV_SAMPLES = 2**31 - 1024


def process_samples(design: Design, samples: ArrayLike, engine: str, path: int | None) -> Samples | Floats:
    sound = np.asarray(samples)
    if (
        sound.ndim != 1
        or sound.dtype.kind not in "iu"
        or not sound.size
        or sound.min() < -32768
        or sound.max() > 32767
    ):
        raise InputError("samples: must be a row of integers from -32768 to 32767")
    step = chunk_samples(design)
    chunks = np.split(sound.astype(np.int16), range(step, len(sound), step))
    return np.concatenate(list(simulate(design, chunks, engine, path)))


def process_file(
    design: Design,
    source: Path,
    output: Path,
    engine: str,
    path: int | None,
    channel: int | None,
    progress: Callable[[str], None],
) -> tuple[str, ...]:
    """The output appears only once it is whole."""
    rate = design.device.sample_rate_hz
    if not (kind := _FORMATS.get(output.suffix.lower())):
        raise InputError(f"{output}: the output must be a .wav or .flac file, so that every sample is kept")
    with AudioReader(source, rate, channel) as reader:
        _check_replaceable(output, source)
        if kind == "WAV" and reader.frames > _MAX_WAV_SAMPLES:
            raise InputError(f"{output}: a WAV file cannot hold this much sound; write .flac")
        outputs = simulate(design, reader.chunks(chunk_samples(design)), engine, path)
        try:
            with (
                replacing(output) as new,
                soundfile.SoundFile(new, "w", rate, 1, "PCM_16", format=kind) as sink,
            ):
                sink.software = _SIGNATURE
                for chunk in outputs:
                    sink.write(chunk if chunk.dtype == np.int16 else to_samples(chunk.astype(float)))
                    progress(f"Processing: {sink.frames / rate:.0f} of {reader.frames / rate:.0f} s")
        except soundfile.LibsndfileError as error:
            raise InputError(f"{output}: cannot be written: {error}") from None
        return tuple(reader.notes)


def _check_replaceable(output: Path, source: Path) -> None:
    if not output.exists() or (output.is_file() and not output.stat().st_size):
        return
    if output.samefile(source):
        raise InputError(f"{output}: is the input too; write elsewhere")
    try:
        with soundfile.SoundFile(output) as existing:
            ours = existing.software.startswith(_SIGNATURE)
    except soundfile.LibsndfileError:
        ours = False
    if not ours:
        raise InputError(
            f"{output}: will not be overwritten, as Stapes did not write it; move it, or write elsewhere"
        )
