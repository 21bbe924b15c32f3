"""The DCT's stand-in for a covariance matrix's eigenvalues, straight from the autocorrelation."""

import numpy as np

from ..arrays import Floats


def eigenvalue_table(size: int) -> Floats:
    """T, such that `T r` is the diagonal of `C R C^T`.

    R is the Toeplitz matrix of the autocorrelation r, and C the orthonormal DCT-II. That takes N^2
    multiplications where an eigendecomposition takes about N^3.
    """
    lag = np.arange(size)
    radians = np.pi * np.arange(1, size)[:, None] / size
    rows = (size - lag) * np.cos(radians * lag) - np.sin(radians * lag) / np.sin(radians)
    table = 2 / size * np.vstack([size - lag, rows])
    table[:, 0] = 1
    return table
