import numba

from stapes.sim.jit import announcing_compilation


def test_compiling_is_announced_and_running_is_not():
    double, steps = numba.njit(lambda x: 2 * x), []
    with announcing_compilation(steps.append):
        assert double(1) == 2
        assert len(steps) == 1 and "compiled once" in steps[0]
        assert double(2) == 4
    assert len(steps) == 1
