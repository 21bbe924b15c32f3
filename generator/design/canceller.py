"""The feedback canceller: the FIR model whose worst mismatch to the measured paths is least."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .paths import FeedbackPath, stack
from .solver import minimise
from .spectrum import Complexes, basis, response
from .taps import Taps, quantise_taps

MAX_CORNERS = 16


@dataclass(frozen=True)
class Canceller:
    taps: Taps
    delay_samples: int  # from an output sample to the first tap; at least one block

    @property
    def can_clip(self) -> bool:
        """Whether the estimate of the feedback can leave 16 bits."""
        return self.taps.absolute_sum >= 1 << self.taps.frac_bits

    def model(self, quantised: bool = True) -> Floats:
        """The modelled path, delay included."""
        return np.pad(self.taps.quantised if quantised else self.taps.real, (self.delay_samples, 0))


def design_canceller(paths: tuple[FeedbackPath, ...], taps: int, block: int, growth: int = 1) -> Canceller:
    """The integers leave room for the taps to grow `growth` times."""
    measured = stack([path.measured for path in paths], block + taps)
    covered = np.convolve((measured[:, block:] ** 2).sum(axis=0), np.ones(taps), "valid")
    delay = block + int(np.argmax(covered))

    cells = max(3 * taps, 128)
    radians = np.linspace(0, np.pi, cells + 1)
    advance = np.exp(1j * radians * delay)
    responses = np.array([response(path, cells) for path in measured]) * advance
    mean = measured.mean(axis=0)[delay : delay + taps]
    mismatch = _corners(responses - response(mean, cells))
    if np.abs(mismatch).max() > 1e-6 * np.abs(responses).max():
        mean = mean + _minimax(mismatch, basis(radians, taps))
    return Canceller(quantise_taps(mean, growth), delay)


def _corners(points: Complexes) -> Complexes:
    """Of many paths keep, at each frequency, the outermost: only they can be the worst."""
    if len(points) <= MAX_CORNERS:
        return points
    turns = np.exp(2j * np.pi * np.arange(MAX_CORNERS) / MAX_CORNERS)
    return np.take_along_axis(points, np.argmax((turns[:, None, None] * points).real, axis=1), axis=0)


def _minimax(mismatch: Complexes, to_response: Complexes) -> Floats:
    """The change to the mean path that minimises the worst mismatch.

    Its peak sets the stable flat gain; its mean, relative to the mean path's, buys gain at other frequencies.
    """
    import cvxpy as cp

    scale = np.abs(mismatch).max()
    mismatch = mismatch / scale
    weight = 1 / np.maximum(np.abs(mismatch).max(axis=0), 0.05)
    change = cp.Variable(to_response.shape[1])
    # With the response as variables of its own, the dense matrix enters once and not once a path.
    real, imag, worst = (cp.Variable(len(to_response)) for _ in range(3))
    constraints = [real == to_response.real @ change, imag == to_response.imag @ change]
    constraints += [cp.SOC(worst, cp.vstack([real - row.real, imag - row.imag])) for row in mismatch]
    minimise(cp.max(worst) + 3 * cp.mean(cp.multiply(weight, worst)), constraints)
    return scale * np.asarray(change.value)
