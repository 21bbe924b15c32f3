"""Frequency responses, and bounds on them that hold between grid points too."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Floats

Complexes = NDArray[np.complex128]


def db(amplitude: ArrayLike) -> Floats:
    return 20 * np.log10(np.maximum(np.abs(amplitude), 1e-12))


def amplitude(level_db: ArrayLike) -> Floats:
    return 10 ** (np.asarray(level_db, float) / 20)


def response(taps: Floats, cells: int) -> Complexes:
    """The response at the `cells + 1` edges of equal cells from 0 to half the sample rate."""
    stride = 1 + len(taps) // (2 * cells)
    return np.fft.rfft(taps, 2 * cells * stride)[::stride]


def basis(radians: Floats, taps: int) -> Complexes:
    """The matrix that takes taps to their response at the given frequencies."""
    return np.exp(-1j * np.outer(radians, np.arange(taps)))


def ceiling(taps: Floats, cells: int) -> Floats:
    """For each cell, a number that the response's magnitude exceeds nowhere inside it.

    A function strays from its chord over a width h by at most h^2/8 times its largest second derivative,
    and the chord's magnitude peaks at an end. Moving the time origin to the taps' centre leaves the
    magnitude alone and makes that derivative small.
    """
    size, time = np.abs(taps), np.arange(len(taps))
    centre = size @ time / (size.sum() or 1)
    bend = (np.pi / cells) ** 2 / 8 * (size @ (time - centre) ** 2)
    edges = np.abs(response(taps, cells))
    return (
        np.maximum(edges[:-1], edges[1:]) + bend + 1e-12 * size.sum()
    )  # the last term covers the FFT's error


def minimum_phase(magnitude: Floats) -> Complexes:
    """The minimum-phase response with this magnitude, given at the edges of cells."""
    cepstrum = np.fft.irfft(np.log(magnitude))
    half = len(cepstrum) // 2
    cepstrum[1:half] *= 2
    cepstrum[half + 1 :] = 0
    return np.exp(np.fft.rfft(cepstrum))


def running_max(values: Floats, reach: int) -> Floats:
    """The largest value within `reach` places to either side."""
    from scipy.ndimage import maximum_filter1d

    return maximum_filter1d(values, 2 * reach + 1, mode="nearest")
