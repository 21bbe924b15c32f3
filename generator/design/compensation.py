"""The compensation filter Q: as near the prescription as the stability bound allows."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from .ear import FIT_BAND_HZ
from .solver import minimise
from .spectrum import Complexes, basis, ceiling, minimum_phase, response
from .taps import Taps, quantise_taps

_PHASE_WEIGHT = 0.1
_OUT_OF_BAND_WEIGHT = 0.05
_ROUNDS = 3


@dataclass(frozen=True)
class Compensation:
    taps: Taps

    @property
    def group_delay_samples(self) -> float:
        """The centre of the impulse response's energy."""
        energy = self.taps.quantised**2
        return float(energy @ np.arange(len(energy)) / (energy.sum() or 1))


def design_compensation(wanted: Floats, cap: Floats, count: int, sample_rate_hz: int) -> Compensation:
    """`wanted` is |Q| at the edges of equal cells, and `cap` the most that it may be inside each."""
    cells = len(cap)
    edge_cap = np.minimum(np.append(cap, np.inf), np.append(np.inf, cap))
    reachable = np.minimum(wanted, edge_cap)
    stride = cells >> (max(6 * count, 192) - 1).bit_length()
    fitted = np.arange(0, cells + 1, stride)
    weight = _weights(fitted / cells * sample_rate_hz / 2)

    # Each round takes its phase from the last, and holds the filter down where the last broke the cap.
    phase, held = np.angle(minimum_phase(reachable)), fitted[::2]
    for _ in range(_ROUNDS):
        aim = (reachable * np.exp(1j * phase))[fitted]
        near = held[edge_cap[held] < 4 * reachable.max()]
        taps = _solve(
            basis(np.pi * fitted / cells, count) / aim[:, None],
            weight,
            basis(np.pi * near / cells, count) / edge_cap[near, None],
        )
        achieved = response(taps, cells)
        phase, held = np.angle(achieved), np.union1d(held, _peaks(np.abs(achieved) / edge_cap))
    return Compensation(_quantise_under(taps, cap))


def _weights(frequencies_hz: Floats) -> Floats:
    """Equal weight for each octave of the band that the fit is judged on."""
    inside = np.clip(frequencies_hz, *FIT_BAND_HZ)
    near = np.abs(frequencies_hz - inside) < frequencies_hz[1] / 2
    weight = np.where(near, 1, _OUT_OF_BAND_WEIGHT) / np.maximum(frequencies_hz, FIT_BAND_HZ[0])
    return weight / weight.sum()


def _solve(over_aim: Complexes, weight: Floats, over_cap: Complexes) -> Floats:
    """Minimise the relative error, which is nearly the error in dB, with the response under the cap."""
    import cvxpy as cp

    root = np.sqrt(weight)[:, None]
    rows = np.vstack([root * over_aim.real, np.sqrt(_PHASE_WEIGHT) * root * over_aim.imag])
    # In the coordinates of this factorisation the cost is a plain distance, however wide the gain's range.
    orthogonal, triangle = np.linalg.qr(rows)
    free = orthogonal[: len(root)].T @ root[:, 0]
    to_taps = np.linalg.inv(triangle)
    limits = over_cap @ to_taps
    if not (np.abs(limits @ free) > 1).any():
        return to_taps @ free
    x = cp.Variable(len(free))
    minimise(
        cp.sum_squares(x - free),
        [cp.SOC(np.ones(len(limits)), cp.vstack([limits.real @ x, limits.imag @ x]))],
    )
    return to_taps @ x.value


def _peaks(ratio: Floats) -> Ints:
    """Where the ratio has a local maximum that passes 1, or nearly; the highest 200 at most."""
    padded = np.pad(ratio, 1)
    found = np.flatnonzero((ratio >= padded[:-2]) & (ratio > padded[2:]) & (ratio > 0.98))
    return found[np.argsort(ratio[found])[-200:]]


def _quantise_under(taps: Floats, cap: Floats) -> Taps:
    """Turn the filter down until its integer taps are under the cap at every frequency."""
    while True:
        result = quantise_taps(taps)
        excess = np.max(ceiling(result.quantised, len(cap)) / cap)
        if excess <= 1 - 1e-9:
            return result
        taps = taps / (excess * 1.0001)
