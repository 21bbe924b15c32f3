"""The insertion gain that a listener should get: NAL-R, NAL-RP, or a table from any other formula."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..readers.audiogram import Audiogram
from ..readers.curves import Curve

NAL_HZ = np.array([250.0, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000])
SPEECH_DB_SPL = 65.0

# Byrne and Dillon (1986).
_SHAPE_DB = np.array([-17, -8, -3, 1, 1, -1, -2, -2, -2])

# Byrne, Parkinson and Newall (1990, 1991): a row for each threshold at 2 kHz from 95 to 120 dB HL.
_PROFOUND_DB_HL = np.arange(95, 125, 5)
_PROFOUND_HZ = np.array([250.0, 500, 1000, 1500, 2000])
_PROFOUND_DB = np.array(
    [
        [4, 3, 0, -1, -2],
        [6, 4, 0, -2, -3],
        [8, 5, 0, -3, -5],
        [11, 7, 0, -3, -6],
        [13, 8, 0, -4, -8],
        [15, 9, 0, -5, -9],
    ]
)


@dataclass(frozen=True)
class Prescription:
    rule: str  # as the report names it
    gains_db: dict[float, Curve]  # by the level of speech in dB SPL; one entry for a linear rule
    audiogram: Audiogram | None

    def gain_db(self, frequencies_hz: Floats, level_db_spl: float = SPEECH_DB_SPL) -> Floats:
        """Interpolated between the given levels, and held beyond them."""
        levels = sorted(self.gains_db)
        shares = [np.interp(level_db_spl, levels, row) for row in np.eye(len(levels))]
        return np.array(shares) @ [self.gains_db[level].at(frequencies_hz) for level in levels]

    @property
    def frequencies_hz(self) -> Floats:
        return np.unique(np.concatenate([curve.frequencies_hz for curve in self.gains_db.values()]))

    @property
    def top_hz(self) -> float:
        return float(self.frequencies_hz[-1])

    def at_speech_level(self) -> "Prescription":
        hz = self.frequencies_hz
        return replace(self, gains_db={SPEECH_DB_SPL: Curve(hz, self.gain_db(hz))})


def nal(audiogram: Audiogram, rule: str) -> Prescription:
    loss = Curve(audiogram.frequencies_hz, audiogram.thresholds_db_hl)
    speech_band = loss.at(np.array([500.0, 1000, 2000]))
    gain = 0.05 * speech_band.sum() + 0.31 * loss.at(NAL_HZ) + _SHAPE_DB
    if rule == "nal-rp":
        gain += 0.2 * max(speech_band.mean() - 60, 0)
        if speech_band[2] >= _PROFOUND_DB_HL[0]:
            row = [np.interp(speech_band[2], _PROFOUND_DB_HL, column) for column in _PROFOUND_DB.T]
            gain += Curve(_PROFOUND_HZ, np.array(row)).at(NAL_HZ)
    name = {"nal-r": "NAL-R (1986, with no term for severe loss)", "nal-rp": "NAL-RP (1990)"}[rule]
    return Prescription(name, {SPEECH_DB_SPL: Curve(NAL_HZ, np.maximum(gain, 0))}, audiogram)
