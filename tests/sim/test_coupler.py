import pytest

import stapes
from stapes.sim.coupler import box_results
from support import NO_FEEDBACK, flat_project


def test_a_flat_linear_aid_measures_as_its_arithmetic_says(tmp_path):
    box = box_results(stapes.design(flat_project(tmp_path, 35, feedback=NO_FEEDBACK)))
    assert (box.hfa_full_on_gain_db, box.hfa_ospl90_db_spl) == pytest.approx((35, 105), abs=0.2)
    assert box.reference_test_gain_db == pytest.approx(105 - 77, abs=0.2)
    assert box.frequency_range_hz == (200, 7800)
    assert max(box.distortion_percent.values()) < 0.2
    assert box.equivalent_input_noise_db_spl == pytest.approx(
        115 - 93.3 - 2.2, abs=0.7
    )  # dither, in 4.8 of 8 kHz
    assert box.attack_ms < 1 and 20 < box.release_ms < 60
    assert box.delay_ms == 1


def test_responses_count_and_the_enhancer_does_not(tmp_path):
    files = {"r.csv": "frequency_hz,gain_db\n100,-6\n8000,-6\n"}
    sections = {"feedback": NO_FEEDBACK, "responses": {"receiver": "r.csv"}, "enhancement": {}}
    design = stapes.design(flat_project(tmp_path, 20, files, **sections))
    box = box_results(design, "fixed")
    assert (box.hfa_full_on_gain_db, box.hfa_ospl90_db_spl) == pytest.approx((20, 99), abs=0.2)
    assert box.delay_ms == pytest.approx(design.delay_ms, abs=0.1)
