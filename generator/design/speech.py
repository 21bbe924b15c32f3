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
        [-12.8, -22.2, -28.6, -32.2, -34.3, -37.6],
        [-4.9, -13.4, -20.8, -25.3, -27.9, -30.3],
        [0.6, -4.1, -10.5, -15.2, -18.2, -19.8],
        [3.7, 1.5, -0.8, -3.1, -5.2, -6.3],
        [6.5, 4.8, 3.4, 2.2, 1.2, 0.3],
        [8.4, 7.1, 6.0, 5.1, 4.3, 3.3],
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
