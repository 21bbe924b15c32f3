"""Sums of products, as C for one size on one target: a table times a vector, and an autocorrelation."""

from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from stapes.targets import Target
from stapes.targets.matrix_plan import plan_products

from .arrays import Ints
from .render import render

ROW_GRAIN = 4
COLUMN_GRAIN = 4
LAG_GRAIN = 8
MAX_COLUMNS = 2044  # the Cortex-M4 adds a row's length in bytes as a 12-bit constant


@dataclass(frozen=True)
class Matrix:
    name: str
    table: Ints  # rows x columns, |entry| <= 32767
    shift: int
    vector_peak: int = 32768  # no element of the vector is larger in magnitude
    sum_peak: int | None = None  # a tighter bound on each row's sum, where the elements depend on each other

    @property
    def bound(self) -> int:
        """On any row's sum, before the shift."""
        return self.sum_peak or int(np.abs(self.table.astype(np.int64)).sum(axis=1).max()) * self.vector_peak

    @property
    def wide(self) -> bool:
        return self.bound >= 2**31


def matrix_code(matrix: Matrix, target: Target, compact: bool = False) -> str:
    """The body of a private header that defines `<name>_rows`."""
    table, bound, wide = matrix.table.astype(np.int64), matrix.bound, matrix.wide
    if np.abs(table).max() > 32767:
        raise ValueError(f"{matrix.name}: an entry is beyond +-32767")
    if table.shape[1] > MAX_COLUMNS:
        raise ValueError(f"{matrix.name}: {table.shape[1]} columns are more than {MAX_COLUMNS}")
    if not 0 <= matrix.shift <= 31:
        raise ValueError(f"{matrix.name}: the shift is {matrix.shift}, not 0 to 31")
    if bound >> matrix.shift >= 2**31:
        raise ValueError(f"{matrix.name}: a sum can reach {bound}, which leaves int32 after the shift")

    table = np.pad(table, ((0, -len(table) % ROW_GRAIN), (0, -table.shape[1] % COLUMN_GRAIN)))
    rows, columns = table.shape
    # A group's rows have their sums in registers together. A run is the columns of one multiplication.
    group, run = (4, 8) if target.vector_kernels else (2 if wide else 4, 2)
    table = np.pad(table, ((0, 0), (0, -columns % run)))
    stride = table.shape[1]
    return render(
        "templates/matrix.h.j2",
        target=target,
        core_template=_core_template(target, "matrix.j2"),
        plan_products=plan_products,
        compact=compact,
        name=matrix.name,
        shift=matrix.shift,
        bound=bound,
        wide=wide,
        split=min(matrix.shift, 16),  # for cores with no carry chain: see templates/matrix.h.j2
        rows=rows,
        columns=columns,
        stride=stride,
        group=group,
        run=run,
        row_grain=ROW_GRAIN,
        entries=table.reshape(-1, group, stride // run, run).swapaxes(1, 2).ravel().tolist(),
    )


def correlation_code(name: str, length: int, lags: int, target: Target) -> str:
    """The body of a private header that defines `<name>_correlate`."""
    span = length + -length % LAG_GRAIN
    if not 0 < lags <= span:
        raise ValueError(f"{name}: a frame of {length} samples does not have {lags} lags")
    return render(
        "templates/correlation.h.j2",
        target=target,
        core_template=_core_template(target, "correlation.j2"),
        name=name,
        length=length,
        span=span,
        lags=lags + -lags % LAG_GRAIN,
        lag_grain=LAG_GRAIN,
    )


def _core_template(target: Target, file: str) -> str | None:
    """The template of the target's inner loop, if it has one."""
    path = f"{target.vector_kernels or target.kernels}/{file}"
    return f"targets/{path}" if files("stapes.targets").joinpath(path).is_file() else None
