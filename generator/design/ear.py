"""How the digital filter's gain becomes gain at the ear: calibration, transducers and the vent."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..readers.curves import Curve
from .prescription import SPEECH_DB_SPL, Prescription
from .spectrum import amplitude, db

FIT_BAND_HZ = (250.0, 6000.0)
_ROLL_OFF_FROM_HZ = 8000.0
_ROLL_OFF_DB_PER_OCTAVE = 24
_LEAST_SHARE = 0.05  # of the target's power that the aid supplies where the vent alone would do


@dataclass(frozen=True)
class Ear:
    calibration_db: float  # output full scale less input full scale
    microphone: Curve | None = None  # in dB, relative to the calibration
    receiver: Curve | None = None
    vent: Curve | None = None  # in dB: the sound that reaches the ear past the aid

    @property
    def resonance_db(self) -> float:
        """How much louder than the calibration the receiver can be."""
        return max(float(self.receiver.values.max()), 0) if self.receiver else 0

    def gain_db(self, frequencies_hz: Floats, filter_gain: Floats) -> Floats:
        """The aid's delay turns the phase between its sound and the vent's quickly, so their powers add."""
        aided = filter_gain * self._transducers(frequencies_hz)
        return db(np.hypot(aided, self._direct(frequencies_hz)))

    def filter_gain(
        self, frequencies_hz: Floats, prescription: Prescription, level_db_spl: float = SPEECH_DB_SPL
    ) -> Floats:
        """The |Q| that meets the prescription."""
        # Outside the prescribed band, a transducer's roll-off is not worth undoing.
        inside = np.clip(frequencies_hz, FIT_BAND_HZ[0], max(prescription.top_hz, FIT_BAND_HZ[1]))
        gain_db = prescription.gain_db(frequencies_hz, level_db_spl)
        octaves = np.log2(np.maximum(frequencies_hz / max(prescription.top_hz, _ROLL_OFF_FROM_HZ), 1))
        power = amplitude(gain_db - np.clip(gain_db, 0, _ROLL_OFF_DB_PER_OCTAVE * octaves)) ** 2
        aided = np.maximum(power - self._direct(inside) ** 2, _LEAST_SHARE * power)
        return np.sqrt(aided) / self._transducers(inside)

    def _transducers(self, frequencies_hz: Floats) -> Floats:
        curves = [curve.at(frequencies_hz) for curve in (self.microphone, self.receiver) if curve]
        return amplitude(self.calibration_db + sum(curves, np.zeros(len(frequencies_hz))))

    def _direct(self, frequencies_hz: Floats) -> Floats:
        return amplitude(self.vent.at(frequencies_hz)) if self.vent else np.zeros(len(frequencies_hz))
