"""What speech looks like to the compressor, since targets are given for speech at an overall level.

`benchmarks/speech_statistics.py` measures these tables on LibriSpeech (Panayotov, Chen, Povey and Khudanpur,
2015; CC BY 4.0).
"""

import numpy as np

from ..arrays import Floats
from ..readers.curves import Curve

# The long-term spectrum's density. The recordings end at 8 kHz, so the last point continues their slope.
SPECTRUM_HZ = np.array([50.0, 80, 125, 200, 315, 500, 800, 1250, 2000, 3150, 5000, 7000, 24000])
_SPECTRUM_DB = np.array(
    [-37.6, -33.8, -28.9, -26.9, -29.7, -29.6, -34.9, -39.8, -43.4, -46.4, -48.1, -52.2, -67]
)

# How far above its mean the detector reads speech, by its rates in a hop of 4 ms: attack down, release across.
EXCESS_RATES = 4.0 ** np.arange(-5, 1)
_EXCESS_DB = np.array(
    [
        [-13.1, -22.5, -29.1, -32.5, -34.4, -38.1],
        [-5.3, -13.6, -21.1, -25.6, -28.0, -30.3],
        [0.3, -4.4, -10.7, -15.3, -18.2, -19.6],
        [3.9, 1.5, -0.9, -3.1, -5.1, -6.0],
        [6.8, 5.1, 3.7, 2.6, 1.8, 1.3],
        [8.3, 6.9, 5.9, 5.1, 4.4, 3.7],
    ]
)
EXCESS_HZ = np.array([250.0, 500, 1000, 2000, 4000, 6000])
_EXCESS_TILT_DB = np.array([-1.1, -0.7, 0.0, -0.5, 0.5, 1.7])


def speech_spectrum(sample_rate_hz: int) -> tuple[Floats, Floats]:
    """Frequencies in Hz, and the share of speech's power at each."""
    hz = np.arange(5.0, sample_rate_hz / 2, 10)
    density = 10 ** (Curve(SPECTRUM_HZ, _SPECTRUM_DB).at(hz) / 10)
    return hz, density / density.sum()


def detector_excess_db(frequencies_hz: Floats, attack: float, release: float) -> Floats:
    axis = np.log(EXCESS_RATES)
    by_attack = [np.interp(np.log(release), axis, row) for row in _EXCESS_DB]
    return np.interp(np.log(attack), axis, by_attack) + Curve(EXCESS_HZ, _EXCESS_TILT_DB).at(frequencies_hz)
