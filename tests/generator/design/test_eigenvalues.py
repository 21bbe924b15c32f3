import numpy as np
import pytest
from scipy.fft import dct
from scipy.linalg import toeplitz

from stapes.generator.design.eigenvalues import eigenvalue_table


@pytest.mark.parametrize("size", [1, 2, 3, 32, 63, 64, 192, 256])
def test_the_table_gives_the_diagonal_of_the_transformed_covariance(size):
    basis, table = dct(np.eye(size), norm="ortho", axis=0), eigenvalue_table(size)
    # Both sides are linear in the lags, so one lag at a time covers every autocorrelation.
    for lags in np.eye(size):
        diagonal = np.sum(basis @ toeplitz(lags) * basis, axis=1)
        assert np.abs(table @ lags - diagonal).max() < 1e-10


def test_it_is_near_the_true_eigenvalues_of_a_markov_process():
    lags = 0.9 ** np.arange(64)
    ratios = np.sort(eigenvalue_table(64) @ lags) / np.linalg.eigvalsh(toeplitz(lags))
    assert np.abs(10 * np.log10(ratios)).max() < 0.5
