import numpy as np
import pytest

import stapes
from support import NO_FEEDBACK, flat_project, rms_db, tone


def gain_db(design, hz, rate=16000):
    sound = tone(hz, 60, 0.5, rate)
    return rms_db(stapes.process(design, sound)[rate // 4 :]) - rms_db(sound[rate // 4 :])


@pytest.mark.parametrize("rate", [8000, 16000, 24000, 32000, 48000])
def test_every_rate_gives_the_same_gain(tmp_path, rate):
    design = stapes.design(flat_project(tmp_path, 20, device={"sample_rate_hz": rate}, feedback=NO_FEEDBACK))
    assert [gain_db(design, hz, rate) for hz in (500, 3000)] == pytest.approx([20, 20], abs=0.2)


def test_calibration_comes_off_the_digital_gain(tmp_path):
    design = stapes.design(
        flat_project(tmp_path, 20, device={"output_full_scale_db_spl": 125}, feedback=NO_FEEDBACK)
    )
    assert gain_db(design, 1000) == pytest.approx(10, abs=0.05)
    assert design.stages.limiter.limit == 3276


def test_transducers_are_undone_and_the_limit_allows_for_the_receivers_peak(tmp_path):
    files = {
        "m.csv": "frequency_hz,gain_db\n100,-2\n8000,-2\n",
        "r.csv": "frequency_hz,gain_db\n1000,0\n3000,6\n6000,0\n",
    }
    responses = {"microphone": "m.csv", "receiver": "r.csv"}
    design = stapes.design(flat_project(tmp_path, 20, files, responses=responses, feedback=NO_FEEDBACK))
    assert [gain_db(design, hz) for hz in (500, 3000)] == pytest.approx([22, 16], abs=0.4)
    assert 20 * np.log10(design.stages.limiter.limit / 32767) == pytest.approx(-16, abs=0.01)


def test_the_vents_power_counts_towards_the_target(tmp_path):
    files = {"v.csv": "frequency_hz,gain_db\n100,0\n8000,0\n"}
    design = stapes.design(
        flat_project(tmp_path, 3.01, files, responses={"vent": "v.csv"}, feedback=NO_FEEDBACK)
    )
    assert gain_db(design, 1000) == pytest.approx(0, abs=0.05)
    assert design.wearer.fit.error_db < 0.05
