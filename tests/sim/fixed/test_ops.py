import numpy as np
import pytest
from fxpmath import Fxp
from hypothesis import given
from hypothesis import strategies as st

from stapes.sim.fixed import ops

INT32 = st.integers(-(2**31), 2**31 - 1)


@given(INT32, st.integers(1, 31))
def test_rounding_and_saturation_agree_with_fxpmath(x, shift):
    oracle = Fxp(x / 2**shift, True, 16, 0, rounding="nearest_posinf", overflow="saturate")
    count, rounded = np.zeros(1, np.int64), ops.round_shift(x, shift)
    assert ops.saturate16(rounded, count) == oracle.val
    assert count[0] == (rounded != oracle.val)


def test_narrowing_is_checked():
    with pytest.raises(OverflowError):
        ops.int32(2**31)
    with pytest.raises(OverflowError):
        ops.int16(-32769)


@given(st.integers(1, 2**32 - 1))
def test_log2_is_within_a_step(x):
    assert abs(ops.log2_q9(x) - 512 * np.log2(x)) <= 1


def test_exp2_is_within_three_steps_and_never_above_one():
    x = np.arange(-20000, 1)
    got = np.array([ops.exp2_q14(value) for value in x])
    assert np.abs(got - 16384 * 2 ** (x / 512)).max() <= 3
    assert got.max() == got[-1] == 16384
