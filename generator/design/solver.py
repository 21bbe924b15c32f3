"""The convex solver, set up once."""

import warnings
from typing import Any

from ..errors import StapesError


def minimise(cost: Any, constraints: list[Any]) -> None:
    """Leave the optimum in the problem's variables. It need not be exact: the result is certified later."""
    import cvxpy as cp

    problem = cp.Problem(cp.Minimize(cost), constraints)
    tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-6)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            # One thread keeps the order of sums, and so the taps, the same from run to run.
            problem.solve(solver=cp.CLARABEL, canon_backend="SCIPY", max_threads=1, **tolerances)
    except cp.SolverError as error:
        raise StapesError(f"the filter design did not converge: {error}") from None
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise StapesError(f"the filter design did not converge: {problem.status}")
