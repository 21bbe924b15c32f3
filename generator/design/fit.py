"""How near the designed gain comes to the prescription, and why it falls short where it does."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .ear import FIT_BAND_HZ, Ear
from .prescription import NAL_HZ, Prescription
from .spectrum import basis
from .stability import Bound

_NOTICEABLE_DB = 1.0


@dataclass(frozen=True)
class Shortfall:
    frequency_hz: float
    target_db: float
    allowed_db: float
    cause: str

    def __str__(self) -> str:
        hz = self.frequency_hz
        place = f"{round(hz / 1000, 1):g} kHz" if hz >= 1000 else f"{round(hz, -1):g} Hz"
        target, allowed = round(self.target_db), round(self.allowed_db)
        return f"{place}: the target is {target} dB, but {self.cause} allows {allowed} dB"


@dataclass(frozen=True)
class Fit:
    """Gains at the ear in dB, on a logarithmic axis."""

    frequencies_hz: Floats
    target_db: Floats
    allowed_db: Floats
    achieved_db: Floats
    error_db: float  # RMS of achieved less target, over FIT_BAND_HZ
    least_error_db: float  # the same for a filter of any length under the bound
    shortfalls: tuple[Shortfall, ...]


def assess_fit(
    taps: Floats, prescription: Prescription, level_db_spl: float, ear: Ear, bound: Bound, cap: Floats
) -> Fit:
    nyquist_hz = bound.sample_rate_hz / 2
    hz = np.union1d(np.geomspace(100, nyquist_hz, 600), NAL_HZ[nyquist_hz >= NAL_HZ])
    cell = np.minimum((hz / nyquist_hz * bound.cells).astype(int), bound.cells - 1)
    target = prescription.gain_db(hz, level_db_spl)
    allowed = ear.gain_db(hz, cap[cell])
    achieved = ear.gain_db(hz, np.abs(basis(np.pi * hz / nyquist_hz, len(taps)) @ taps))
    judged = np.flatnonzero((hz >= FIT_BAND_HZ[0]) & (hz <= FIT_BAND_HZ[1]))

    def rms(error_db: Floats) -> float:
        return float(np.sqrt(np.average(error_db[judged] ** 2, weights=np.gradient(np.log(hz[judged])))))

    # One shortfall for each audiometric frequency: there, or failing that at the worst place near it.
    short, shortfalls = target - allowed, []
    nearest = np.abs(np.log(hz[judged, None] / NAL_HZ)).argmin(axis=1)
    for band in np.unique(nearest):
        near = judged[nearest == band]
        centre = near[np.abs(hz[near] - NAL_HZ[band]).argmin()]
        at = centre if short[centre] >= _NOTICEABLE_DB else near[short[near].argmax()]
        if short[at] >= _NOTICEABLE_DB:
            causes = {cause: part[cell[at]] for cause, part in bound.parts.items()}
            cause = max(causes, key=causes.__getitem__)
            shortfalls.append(Shortfall(float(hz[at]), float(target[at]), float(allowed[at]), cause))
    return Fit(
        hz, target, allowed, achieved, rms(achieved - target), rms(np.maximum(short, 0)), tuple(shortfalls)
    )
