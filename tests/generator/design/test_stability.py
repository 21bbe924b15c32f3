import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stapes
from stapes.generator.design.spectrum import ceiling, db
from stapes.sim.fixed.chain import FixedModel
from support import NO_FEEDBACK, STANDARD_AUDIOGRAMS, flat_project, measured_project, project, rms_db

FINE = 1 << 18


def spectrum(taps):
    return np.fft.rfft(taps, FINE)


def loop_gain_db(design, path):
    """From the integers alone, with none of the certificate's code."""
    residue = spectrum(path) - (spectrum(design.modelled_path()) if design.stages.canceller else 0)
    return db(spectrum(design.stages.compensation.taps.quantised) * residue).max()


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=40), st.sampled_from([8, 32, 256]))
def test_the_ceiling_holds_between_grid_points(taps, cells):
    inside = np.abs(np.fft.rfft(taps, 2 * cells * 64))[:-1].reshape(cells, 64).max(axis=1)
    assert (ceiling(np.array(taps), cells) >= inside).all()


@pytest.mark.parametrize("feedback", [{}, {"margin_db": 0.2}, {"margin_db": 9}, {"taps": 0}, {"taps": 5}])
def test_an_impossible_prescription_keeps_the_margin_and_says_why(tmp_path, feedback):
    design = stapes.design(flat_project(tmp_path, 55, feedback=feedback))
    assert max(loop_gain_db(design, path.taps) for path in design.paths) <= -feedback.get("margin_db", 3)
    assert loop_gain_db(design, np.zeros(1)) < 0
    assert "4 kHz: the target is 55 dB, but " in "".join(map(str, design.wearer.fit.shortfalls))


def test_a_shortfall_names_the_path(tmp_path):
    design = stapes.design(flat_project(tmp_path, 40, feedback={"taps": 0}))
    (shortfall,) = (s for s in design.wearer.fit.shortfalls if s.frequency_hz == 4000)
    assert shortfall.cause == "the path 'phone'"
    assert shortfall.allowed_db == pytest.approx(-3 - db(spectrum(design.paths[3].taps)[FINE // 4]), abs=0.05)


def test_an_uncertainty_curve_is_kept_at_each_frequency(tmp_path):
    files = {"w.csv": "frequency_hz,w\n1000,0.5\n3000,0.5\n4000,3\n"}
    design = stapes.design(flat_project(tmp_path, 55, files, feedback={"uncertainty": "w.csv"}))
    loop = np.abs(spectrum(design.stages.compensation.taps.quantised) * spectrum(design.modelled_path()))
    assert db(3 * loop[FINE // 4 :]).max() <= -3
    assert -6 < db(0.5 * loop[: FINE // 4]).max() <= -3


def test_a_band_that_was_not_measured_gets_no_free_gain(tmp_path):
    files = {"gains.csv": "frequency_hz,gain_db\n250,40\n15000,40\n"}
    sections = {"device": {"sample_rate_hz": 32000}, "feedback": {"sample_rate_hz": 16000}}
    design = stapes.design(flat_project(tmp_path, 0, files, **sections))
    peak = max(np.abs(spectrum(path.taps)).max() for path in design.paths)
    assert db(spectrum(design.stages.compensation.taps.quantised)[FINE // 4 :] * peak).max() <= -3
    assert any("8000 Hz" in note for note in design.notes)


def test_the_canceller_starts_where_the_paths_do(tmp_path):
    late = {"synthetic-paths.csv": "0\n" * 200 + "0.1\n-0.05\n0.02\n"}
    design = stapes.design(project(tmp_path, late, feedback={"taps": 3}))
    assert design.stages.canceller.delay_samples == 232
    assert design.stages.canceller.taps.quantised == pytest.approx([0.1, -0.05, 0.02], abs=1e-5)


def test_measured_paths_give_26_db_and_a_fit_near_the_limit(tmp_path, data):
    excess = []
    for name in STANDARD_AUDIOGRAMS:
        design = stapes.design(measured_project(tmp_path / name, data, name, {"uncertainty": 0}))
        assert max(loop_gain_db(design, path.taps) for path in design.paths) <= -3
        excess.append(design.wearer.fit.error_db - design.wearer.fit.least_error_db)
    model = spectrum(design.modelled_path())
    assert max(db(spectrum(path.taps) - model).max() for path in design.paths) <= -26
    assert np.mean(excess) <= 0.25


def test_without_the_bound_the_same_prescription_howls(tmp_path, data):
    bounded = stapes.design(measured_project(tmp_path / "a", data, "N4"))
    unbounded = stapes.design(measured_project(tmp_path / "b", data, "N4", NO_FEEDBACK))
    hiss = np.random.default_rng(0).integers(-1, 2, 16000)
    for path in bounded.paths:
        assert rms_db(FixedModel(unbounded, path.taps).process(hiss).out[-2000:]) > 70
        assert rms_db(FixedModel(bounded, path.taps).process(hiss).out[-2000:]) < 30


def test_the_bound_covers_what_a_path_has_before_one_block(tmp_path):
    files = {"synthetic-paths.csv": "0.002\n" + "0\n" * 19 + "0.1\n"}
    design = stapes.design(flat_project(tmp_path, 60, files, feedback={"delay_samples": 0, "uncertainty": 0}))
    assert loop_gain_db(design, np.loadtxt(tmp_path / "synthetic-paths.csv")) <= -3
