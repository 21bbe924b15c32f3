"""The time that the eigenvalue table saves over an eigendecomposition. Run with OMP_NUM_THREADS=1."""

import time
import timeit
from functools import partial

import numpy as np
from scipy.linalg import toeplitz

from stapes.generator.design.eigenvalues import eigenvalue_table
from stapes.sim.signals import speech_like


def microseconds(function, *arguments):
    """The best of five runs, in processor time."""
    timer = timeit.Timer(partial(function, *arguments), timer=time.process_time)
    calls, _ = timer.autorange()
    return 1e6 * min(timer.repeat(5, calls)) / calls


def main():
    print(
        "| N | Table, µs | Eigenvalues alone, µs | With the vectors that the KLT needs, µs | Over the table |"
    )
    print("|---|---|---|---|---|")
    signal = speech_like(0.25, 16000)
    autocorrelation = np.correlate(signal, signal, "full")[len(signal) - 1 :]
    for size in (32, 64, 128, 256):
        lags = autocorrelation[:size]
        table = microseconds(np.dot, eigenvalue_table(size), lags)
        values, vectors = (microseconds(f, toeplitz(lags)) for f in (np.linalg.eigvalsh, np.linalg.eigh))
        print(f"| {size} | {table:.1f} | {values:.0f} | {vectors:.0f} | {vectors / table:.0f}x |")


if __name__ == "__main__":
    main()
