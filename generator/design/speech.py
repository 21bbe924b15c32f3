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

# How far above its mean the detector reads speech, by its rates a hop: attack down, release across.
EXCESS_RATES = 4.0 ** np.arange(-5, 1)
_EXCESS_DB = np.array(
    [
        [-12.6, -22.0, -28.6, -32.0, -33.9, -37.6],
        [-4.8, -13.1, -20.6, -25.1, -27.5, -29.8],
        [0.4, -3.9, -10.2, -14.8, -17.7, -19.1],
        [3.5, 1.4, -0.7, -2.6, -4.6, -5.5],
        [6.3, 4.6, 3.3, 2.3, 1.5, 1.0],
        [7.8, 6.4, 5.4, 4.7, 3.9, 3.2],
    ]
)


def speech_spectrum(sample_rate_hz: int) -> tuple[Floats, Floats]:
    """Frequencies in Hz, and the share of speech's power at each."""
    hz = np.arange(5.0, sample_rate_hz / 2, 10)
    density = 10 ** (Curve(SPECTRUM_HZ, _SPECTRUM_DB).at(hz) / 10)
    return hz, density / density.sum()


def detector_excess_db(attack: float, release: float) -> float:
    axis = np.log(EXCESS_RATES)
    return float(
        np.interp(np.log(attack), axis, [np.interp(np.log(release), axis, row) for row in _EXCESS_DB])
    )
