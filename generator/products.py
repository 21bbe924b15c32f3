"""Sums of products, as C for one size on one target: a table times a vector, and an autocorrelation."""

from dataclasses import dataclass

import numpy as np

from stapes.targets import Target

from .arrays import Ints
from .render import render

ROW_GRAIN = 4
COLUMN_GRAIN = 4
LAG_GRAIN = 8


@dataclass(frozen=True)
class Matrix:
    name: str
    table: Ints  # rows x columns, |entry| <= 32767
    shift: int
    vector_peak: int = 32768  # no element of the vector is larger in magnitude


def matrix_code(matrix: Matrix, target: Target) -> str:
    """The body of a private header that defines `<name>_rows`."""
    table = matrix.table.astype(np.int64)
    if np.abs(table).max() > 32767:
        raise ValueError(f"{matrix.name}: an entry is beyond +-32767")
    if not 0 <= matrix.shift <= 31:
        raise ValueError(f"{matrix.name}: the shift is {matrix.shift}, not 0 to 31")
    bound = int(np.abs(table).sum(axis=1).max()) * matrix.vector_peak
    if bound >> matrix.shift >= 2**31:
        raise ValueError(f"{matrix.name}: a sum can reach {bound}, which leaves int32 after the shift")
    table = np.pad(table, ((0, -len(table) % ROW_GRAIN), (0, -table.shape[1] % COLUMN_GRAIN)))
    return render(
        "templates/matrix.h.j2",
        name=matrix.name,
        shift=matrix.shift,
        entries=table.ravel().tolist(),
        columns=table.shape[1],
        wide=bound >= 2**31,
    )


def correlation_code(name: str, length: int, lags: int, target: Target) -> str:
    """The body of a private header that defines `<name>_correlate`."""
    return render("templates/correlation.h.j2", name=name, length=length)
