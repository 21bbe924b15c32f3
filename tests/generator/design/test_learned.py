import numpy as np
import pytest

from stapes.generator.design.analysis import LEAST_LEVEL, LEVEL_BITS, design_analysis
from stapes.generator.design.framing import design_framing
from stapes.generator.design.learned import LEVEL_SPAN_Q9, MIDDLE_BANDS, design_learned
from stapes.generator.design.network import BANDS


def test_the_units_bound_is_their_largest_sum():
    design = design_learned(15)

    def sums(levels):
        own, mean, noise = np.split(levels, 3, axis=1)
        middle = noise[:, MIDDLE_BANDS].mean(axis=1, keepdims=True)
        return np.hstack([own - noise, mean - noise, noise - middle]) @ design.matrices[0].table.T

    # The sums are linear in the levels, so they are largest at a corner of their range.
    corners = LEVEL_SPAN_Q9 * (sums(np.eye(3 * BANDS)).T > 0)
    largest = np.abs(sums(corners)).max()
    assert largest <= design.unit_sum_peak == pytest.approx(largest, rel=1e-3)


def test_the_analysis_keeps_its_levels_within_the_span():
    analysis = design_analysis(design_framing(16000, 16), narrow=True, wide=False)
    most_q9 = (
        (31 << LEVEL_BITS) + analysis.offsets_q9.max() - (16 << LEVEL_BITS)
    )  # a frame shifts by 8 or more
    assert most_q9 - (LEAST_LEVEL << LEVEL_BITS) <= LEVEL_SPAN_Q9
