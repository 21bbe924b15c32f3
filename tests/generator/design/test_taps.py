import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stapes.generator.design.taps import quantise, quantise_taps
from stapes.generator.errors import InputError


def test_ties_round_upwards_and_the_ends_saturate():
    values = np.array([0.5, -0.5, 1.5, -1.5, -0.51, 2.0**31, -(2.0**31) - 9])
    assert quantise(values, 0).tolist() == [1, 0, 2, -1, -1, 2**31 - 1, -(2**31)]


def test_nan_is_never_quantised():
    with pytest.raises(ValueError, match="finite"):
        quantise(np.array([np.nan]), 15)


@given(st.lists(st.floats(-68, 68), min_size=1, max_size=100))
def test_taps_are_nearest_and_prove_the_accumulator(values):
    taps = quantise_taps(np.array(values))
    assert np.abs(taps.quantised - values).max() <= 2.0 ** -(taps.frac_bits + 1)
    assert taps.accumulator_peak < 2**31
    assert np.abs(taps.integers).max() <= 32767
    finer = np.abs(quantise(np.array(values), taps.frac_bits + 1))
    assert taps.frac_bits == 30 or finer.sum() > 65535 or finer.max() > 32767


def test_too_much_gain_is_refused_and_not_clipped():
    with pytest.raises(InputError, match="more gain"):
        quantise_taps(np.array([5000.0]))
