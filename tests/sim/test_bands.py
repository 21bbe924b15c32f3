import numpy as np
import pytest

import stapes
from stapes.generator.design.analysis import design_analysis
from stapes.generator.design.framing import design_framing
from stapes.sim.fixed.chain import FixedModel
from stapes.sim.measurements import gain_curves, settling_ms
from stapes.sim.reference.analysis import ReferenceAnalysis
from stapes.sim.signals import to_samples
from stapes.sim.trials import noisy_speech
from support import NO_FEEDBACK, denoiser, failures, flat_project, measured_project, project, rms_db

HZ = np.array([500.0, 1000, 2000, 3000])
LEVELS = np.array([35.0, 50, 65, 80])
ROOMY = {"max_output_db_spl": 115}


@pytest.mark.parametrize("dbfs", [-70, -40, -12])
def test_levels_are_calibrated(tmp_path, dbfs):
    model = FixedModel(denoiser(tmp_path))
    noise = to_samples(np.random.default_rng(0).standard_normal(64000) * 32768 * 10 ** (dbfs / 20))
    levels = model.probes.hop.read(model.process(noise, traced=True).hops, "analysis", "levels_q9") / 512
    assert 10 * np.log10((2**levels).mean(axis=0)) == pytest.approx(rms_db(noise), abs=0.7)


@pytest.mark.parametrize("rate", [8000, 24000, 48000])
def test_the_same_density_reads_the_same_at_every_rate(rate):
    analysis = design_analysis(design_framing(rate, 16), narrow=True, wide=True)
    noise = np.random.default_rng(0).standard_normal(4 * rate) * 64 * np.sqrt(rate / 16000)
    assert np.log2((2 ** ReferenceAnalysis(analysis).process(noise)).mean(axis=0)) == pytest.approx(
        12, abs=0.25
    )


@pytest.mark.parametrize(("rate", "block"), [(16000, 16), (8000, 7), (44100, 160), (16000, 1)])
def test_with_no_attenuation_the_denoiser_is_its_stated_delay(tmp_path, rate, block):
    design = denoiser(tmp_path, {"max_attenuation_db": 0}, sample_rate_hz=rate, block_samples=block)
    sound = noisy_speech(design)[:rate]
    assert np.array_equal(stapes.process(design, sound), np.pad(sound, (design.delay_samples, 0))[:rate])
    assert design.delay_ms <= 8


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
def test_a_ratio_turns_about_speech_level_and_is_linear_below_the_knee(tmp_path, rate):
    sections = {
        "device": ROOMY | {"sample_rate_hz": rate},
        "feedback": NO_FEEDBACK,
        "compression": {"ratio": 2},
    }
    gains = gain_curves(stapes.design(flat_project(tmp_path, 15, **sections)), LEVELS, HZ).gains_db
    assert np.abs(gains - np.array([[22.5], [22.5], [15], [7.5]])).max() <= 2
    assert gains[2] - gains[3] == pytest.approx(7.5, abs=0.1)


def test_imported_targets_set_each_bands_curve(tmp_path):
    files = {"gains.csv": "frequency_hz,50,65,80\n250,10,8,6\n500,10,8,6\n2000,28,22,13\n6000,28,22,13\n"}
    design = stapes.design(
        flat_project(tmp_path, 0, files, device=ROOMY, feedback=NO_FEEDBACK, compression={})
    )
    targets = [[10, 19, 28, 28], [10, 19, 28, 28], [8, 15, 22, 22], [6, 9.5, 13, 13]]
    assert np.abs(gain_curves(design, LEVELS, HZ).gains_db - targets).max() <= 2.2
    assert max(fit.error_db for fit in design.wearer.fits.values()) < 0.6


def test_gain_that_stability_took_is_not_taken_again(tmp_path):
    design = stapes.design(flat_project(tmp_path, 22, device=ROOMY, compression={}))
    fit = design.wearer.fit
    allowed = np.interp(4000, fit.frequencies_hz, fit.allowed_db)
    assert allowed < 18
    assert gain_curves(design, LEVELS[:3], np.array([4000.0])).gains_db.ravel() == pytest.approx(
        allowed, abs=1.5
    )


@pytest.mark.parametrize(("rate", "attack", "release"), [(16000, 5, 50), (8000, 20, 200), (48000, 10, 100)])
def test_attack_and_release_are_as_set(tmp_path, rate, attack, release):
    sections = {"device": ROOMY | {"sample_rate_hz": rate}, "feedback": NO_FEEDBACK}
    design = stapes.design(
        flat_project(tmp_path, 10, compression={"attack_ms": attack, "release_ms": release}, **sections)
    )
    times = np.mean([settling_ms(design, shift) for shift in np.arange(4) / 1000], axis=0)
    assert times == pytest.approx([attack, release], rel=0.1, abs=1)


def test_a_time_that_cannot_be_met_is_named(tmp_path):
    assert (
        "compression.release_ms" in stapes.design(project(tmp_path, compression={"release_ms": 1})).notes[0]
    )


def test_the_certificate_leaves_room_for_the_band_filter(tmp_path):
    design = stapes.design(flat_project(tmp_path, 50, enhancement={}, compression={}))
    loop = np.fft.rfft(design.stages.compensation.taps.quantised, 1 << 16) * np.fft.rfft(
        design.modelled_path(), 1 << 16
    )
    assert 0.9 < np.abs(loop).max() * design.stages.bands.energy_gain < 1


@pytest.mark.parametrize(
    ("target", "rate", "block"),
    [
        ("cortex-m4", 16000, 16),
        ("cortex-m0plus", 8000, 7),
        ("rv32imc", 8000, 160),
        ("portable", 44100, 1),
        ("cortex-m33", 24000, 256),
    ],
)
def test_the_whole_aid_equals_the_model(tmp_path, target, rate, block):
    device, feedback = {"sample_rate_hz": rate, "block_samples": block}, {"delay_samples": 2 * block}
    design = stapes.design(
        project(tmp_path, device=device, feedback=feedback, enhancement={}, compression={})
    )
    assert failures(design, tmp_path, [target]) == []


@pytest.mark.parametrize("gain_db", [-25, 62])
def test_extreme_gains_through_the_band_filter(tmp_path, gain_db):
    design = stapes.design(flat_project(tmp_path, gain_db, feedback=NO_FEEDBACK, compression={}))
    assert failures(design, tmp_path) == []


def test_a_severe_loss_stays_quiet_on_measured_paths(tmp_path, data):
    design = stapes.design(measured_project(tmp_path, data, "N7", enhancement={}, compression={}))
    assert failures(design, tmp_path, ["portable"]) == []


@pytest.mark.parametrize(
    ("plant", "stage"),
    [
        (("src/aid_analysis.c", r"\+ 32768", "+ 0"), "analysis first differs in levels_q9"),
        (("src/aid_bands.c", r"- 8192", "- 8190"), "bands first differs in taps"),
    ],
)
def test_a_fault_in_the_hops_work_is_named(tmp_path, plant, stage):
    assert stage in failures(denoiser(tmp_path), tmp_path, ["portable"], plant)[0]


def test_the_denoiser_fits_its_budget_and_the_report_can_be_heard(tmp_path):
    report = stapes.verify(project(tmp_path, fitting=None, feedback=None, enhancement={"method": "tracker"}))
    costs = report.verification.costs["cortex-m4"]
    assert report.passed
    assert costs.instructions_per_second <= 7e6 and costs.ram_bytes <= 4000
    assert costs.worst_block_instructions < 2 * costs.instructions_per_second / 1000
    assert report.html.read_text("utf-8").count("<audio") == 2
