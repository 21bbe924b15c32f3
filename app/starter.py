"""The starter project. Its audiogram, feedback paths and audio are all made up here."""

import io

import numpy as np
import soundfile

from stapes.generator.arrays import Floats
from stapes.generator.render import render
from stapes.generator.spec import FORMAT
from stapes.sim.signals import at_level, speech_like, to_samples

_RATE_HZ = 16000
_AUDIOGRAM = {250: 35, 500: 40, 1000: 45, 2000: 55, 3000: 60, 4000: 65, 6000: 70, 8000: 70}

# A leak's gain, and a reflection's gain and delay in samples.
_CONDITIONS = {
    "normal": (1.0, 0, 1),
    "jaw open": (1.15, 0.05, 3),
    "hat": (1.0, 0.2, 9),
    "phone": (1.1, 0.5, 4),
}
_RESONANCES = [(2600, 9.0, 0.010), (3900, 7.0, 0.022), (5400, 4.0, 0.008)]  # Hz, decay in samples, size


def starter_files() -> dict[str, bytes]:
    paths = np.array([_path(*condition) for condition in _CONDITIONS.values()]).T.round(6) + 0.0
    texts = {
        "stapes.toml": render("templates/starter.toml.j2", version=FORMAT),
        "audiogram.csv": "frequency_hz,threshold_db_hl\n"
        + "".join(f"{hz},{db}\n" for hz, db in _AUDIOGRAM.items()),
        "synthetic-paths.csv": "\n".join(
            [",".join(_CONDITIONS), *(",".join(f"{x:.6f}" for x in row) for row in paths), ""]
        ),
    }
    audio = io.BytesIO()
    soundfile.write(
        audio, to_samples(at_level(speech_like(2, _RATE_HZ, seed=5), 65, 115)), _RATE_HZ, format="WAV"
    )
    return {name: text.encode() for name, text in texts.items()} | {"synthetic-speech.wav": audio.getvalue()}


def _path(leak: float, reflection: float, lag: int) -> Floats:
    """A receiver's decaying resonances, heard through the vent and once more off something near the ear."""
    n = np.arange(64)
    ringing = np.sum(
        [
            size * np.exp(-n / decay) * np.sin(2 * np.pi * hz / _RATE_HZ * n)
            for hz, decay, size in _RESONANCES
        ],
        axis=0,
    )
    route = np.zeros(len(n))
    route[3], route[3 + lag] = leak, reflection
    return np.convolve(np.convolve(ringing, [1, -0.9]), route)[: len(n)]
