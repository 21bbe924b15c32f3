"""The bound on what the canceller leaves of the feedback, and the proof that the loop cannot howl.

With the true path G and the model G0, the loop's gain is Q (G - G0). If |G - G0| <= B and |Q| B < 1 at
every frequency, the small-gain theorem makes the loop stable, whatever attenuation follows Q.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..readers.curves import Curve
from .paths import FeedbackPath, stack
from .spectrum import amplitude, ceiling, db, running_max

NO_PATH_MARGIN_DB = 0.5
NOTCH_WIDTH_HZ = 500


@dataclass(frozen=True)
class Bound:
    """Ceilings on |G - G0| over equal cells from 0 Hz to half the sample rate, by what sets them."""

    sample_rate_hz: int
    margin_db: float
    measured: dict[str, Floats]  # by the path's name
    assumed: dict[str, Floats]  # by a phrase that gives the reason
    no_path: Floats  # |G0|: what is left when the path vanishes

    @property
    def cells(self) -> int:
        return len(self.no_path)

    @property
    def centres_hz(self) -> Floats:
        return (np.arange(self.cells) + 0.5) * self.sample_rate_hz / 2 / self.cells

    @property
    def parts(self) -> dict[str, Floats]:
        return {f"the path {name!r}": part for name, part in self.measured.items()} | self.assumed

    @cached_property
    def total(self) -> Floats:
        return np.max([np.zeros(self.cells), *self.parts.values()], axis=0)

    @cached_property
    def cap(self) -> Floats:
        """The most that |Q| may be in each cell."""
        return amplitude(-self.margin_db) / np.maximum(self.total, 1e-9)

    def flat_gain_db(self, measured_only: bool = False) -> float:
        """The largest gain, the same at all frequencies, that is stable with no margin."""
        return -float(db(np.max(list(self.measured.values()) if measured_only else self.total)))


@dataclass(frozen=True)
class Certificate:
    bound: Bound
    gain: Floats  # ceiling, in each cell, on everything from the canceller's output to the receiver
    extra_gain_db: float = 0  # by which the spec lets the gain pass what is proved

    @property
    def margin_db(self) -> float:
        """How far below 0 dB the loop's gain is proved to stay, at all frequencies."""
        return self.margin_against(self.bound.total)

    @property
    def holds(self) -> bool:
        return self.margin_db >= self.bound.margin_db

    def margin_against(self, part: Floats) -> float:
        return -float(db(np.max(self.gain * part)))


def mismatch_bound(
    paths: tuple[FeedbackPath, ...],
    model: Floats,
    uncertainty: Curve,
    sample_rate_hz: int,
    margin_db: float,
    cover_no_path: bool,
) -> Bound:
    """`model` is the quantised canceller with its delay, and empty where there is none."""
    cells = max(8192, 1 << (16 * max((len(path.taps) for path in paths), default=0)).bit_length())
    edges_hz = np.linspace(0, sample_rate_hz / 2, cells + 1)

    def mismatch(path: FeedbackPath) -> Floats:
        whole, simulated, modelled = stack([path.measured, path.taps, model])
        return np.maximum(ceiling(whole - modelled, cells), ceiling(simulated - modelled, cells))

    measured = {path.name: mismatch(path) for path in paths}
    no_path = ceiling(model, cells)
    assumed = {}
    if model.any() and uncertainty.values.any():
        filled = running_max(no_path, round(NOTCH_WIDTH_HZ / 2 / edges_hz[1]))
        assumed["the uncertainty"] = _curve_ceiling(uncertainty, edges_hz) * filled
    if model.any() and cover_no_path:
        assumed["staying quiet with no path"] = no_path * amplitude(min(NO_PATH_MARGIN_DB - margin_db, 0))
    # A path measured at a lower rate says nothing about the top of the band: take its peak, uncancelled.
    unknown = [
        (edges_hz[1:] > path.known_to_hz) * (ceiling(path.taps, cells).max() + no_path)
        for path in paths
        if path.known_to_hz < sample_rate_hz / 2
    ]
    if unknown:
        assumed["the band that the paths do not cover"] = np.max(unknown, axis=0)
    return Bound(sample_rate_hz, margin_db, measured, assumed, no_path)


def _curve_ceiling(curve: Curve, edges_hz: Floats) -> Floats:
    """The curve's largest value in each cell: at an edge, or at one of its own points."""
    at_edges = curve.at(edges_hz)
    peak = np.maximum(at_edges[:-1], at_edges[1:])
    cell = np.searchsorted(edges_hz, curve.frequencies_hz) - 1
    inside = (cell >= 0) & (cell < len(peak))
    np.maximum.at(peak, cell[inside], curve.values[inside])
    return peak
