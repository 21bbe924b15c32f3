"""A sound before and after the device, to look at and to listen to."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from matplotlib.axes import Axes

from stapes.generator.arrays import Samples
from stapes.generator.design.chain import Design
from stapes.generator.readers.audio import AudioReader
from stapes.sim.measurements import play
from stapes.sim.signals import to_samples
from stapes.sim.trials import noisy_speech

from .plots import Plot, plot

_SECONDS = 8
_PLAYBACK_PEAK = 8192  # the device's own output may be far too loud for the reader's headphones
_RANGE_DB = 70


@dataclass(frozen=True)
class Clip:
    plot: Plot
    audio_uri: str


def before_and_after(design: Design, recording: Path | None) -> list[Clip]:
    """Of the start of the user's recording, or else of synthetic speech in noise."""
    rate = design.device.sample_rate_hz
    if recording:
        with AudioReader(recording, rate) as reader:
            name, sound = recording.name, next(reader.chunks(_SECONDS * rate))
    else:
        name, sound = "Synthetic speech-like sound in noise", noisy_speech(design)
    sound = np.pad(sound, (0, max(rate // 4 - len(sound), 0)))
    return [
        clip("Before", f"{name}.", sound, rate),
        clip("After", "Both are scaled to the same, moderate peak.", play(design, sound), rate),
    ]


def clip(title: str, caption: str, samples: Samples, rate: int) -> Clip:
    return Clip(plot(title, caption, _spectrogram, _moderate(samples), rate), audio_uri(samples, rate))


def audio_uri(samples: Samples, rate: int) -> str:
    soundfile.write(audio := io.BytesIO(), _moderate(samples), rate, format="FLAC")
    return "data:audio/flac;base64," + base64.b64encode(audio.getvalue()).decode()


def _moderate(samples: Samples) -> Samples:
    return to_samples(samples.astype(float) * _PLAYBACK_PEAK / max(np.abs(samples.astype(float)).max(), 1))


def _spectrogram(axes: Axes, samples: Samples, rate: int) -> None:
    window = np.hanning(rate // 50)
    frames = np.lib.stride_tricks.sliding_window_view(samples, len(window))[:: len(window) // 2]
    level_db = 20 * np.log10(np.abs(np.fft.rfft(frames * window)) / window.sum() / _PLAYBACK_PEAK + 1e-9)
    extent = (0, len(samples) / rate, 0, rate / 2000)
    axes.imshow(
        level_db.T, "magma", origin="lower", aspect="auto", extent=extent, vmin=-15 - _RANGE_DB, vmax=-15
    )
    axes.set(xlabel="Time, s", ylabel="Frequency, kHz")
    axes.grid(False)
