import dataclasses
import re

import numpy as np
import pytest

import stapes
from stapes.generator.design.guard import DUCKING, NUDGING, design_guard
from stapes.generator.design.taps import MAX_ABSOLUTE_SUM
from stapes.generator.emit import manifest_stages
from stapes.sim.events import NewPath
from stapes.sim.fixed.chain import FixedModel
from stapes.sim.fixed.identification import identify
from stapes.sim.reference.chain import ReferenceModel
from stapes.sim.signals import to_samples, whole_blocks
from stapes.sim.trials import changes_of, speech
from support import failures, flat_project, measured_project, project, rms_db, tone


def noise(seconds, rms=1.0, seed=0, rate=16000):
    return to_samples(rms * np.random.default_rng(seed).standard_normal(int(seconds * rate)))


def frozen(design):
    return dataclasses.replace(design, stages=dataclasses.replace(design.stages, shadow=None, guard=None))


def read(model, passage, stage, member):
    return model.probes.block.read(passage.trace, stage, member)


def loud_ms(design, out):
    """For how long the output is near the limit, which microphone noise never brings it."""
    frame = design.device.sample_rate_hz // 100
    peaks = np.abs(out[: len(out) // frame * frame].astype(float)).reshape(-1, frame).max(axis=1)
    return 10 * np.sum(peaks > design.stages.limiter.limit / 4)


@pytest.fixture(scope="module")
def strong(tmp_path_factory):
    """As much gain as the certificate allows."""
    return stapes.design(flat_project(tmp_path_factory.mktemp("strong"), 35))


def test_the_manifest_holds_the_starting_weights_with_room_to_grow(starter):
    taps = np.array(manifest_stages(starter)["canceller"]["taps"])
    assert np.array_equal(taps[::-1], starter.stages.shadow.start)
    assert np.abs(taps).sum() * 10**0.5 < starter.stages.shadow.max_sum


def test_speech_on_the_modelled_path_meets_the_frozen_aid(strong):
    sound = speech(strong, 4) + noise(4)
    assert np.array_equal(stapes.process(strong, sound), stapes.process(frozen(strong), sound))


@pytest.mark.parametrize("change", ["10 dB stronger", "one sample later"])
@pytest.mark.parametrize("model", [FixedModel, ReferenceModel])
def test_a_howl_ends_and_the_gain_returns(strong, change, model):
    def run(design):
        device = model(design, first)
        device.process(noise(0.2))
        device.control(NewPath(changes_of(first)[change]))
        return getattr(out := device.process(sound), "out", out)

    first, sound = strong.paths[0].taps, noise(4, rms=4)
    out = run(strong)
    assert loud_ms(strong, run(frozen(strong))) > 3000
    assert loud_ms(strong, out[:4800]) > 0 == loud_ms(strong, out[4800:])
    assert abs(rms_db(out[48000:]) - rms_db(stapes.process(strong, sound)[48000:])) < 3


@pytest.mark.parametrize(("rate", "block"), [(8000, 1), (16000, 16), (24000, 7), (44100, 32), (48000, 160)])
def test_the_guard_alone_keeps_the_gain_down(tmp_path, rate, block):
    device, feedback = (
        {"sample_rate_hz": rate, "block_samples": block},
        {"taps": 0, "delay_samples": 2 * block},
    )
    design = stapes.design(flat_project(tmp_path, 35, device=device, feedback=feedback))
    model = FixedModel(design, 4 * design.paths[0].taps)
    passage = model.process(whole_blocks(noise(3, rate=rate), block), traced=True)
    assert 0 < loud_ms(design, passage.out) < 300
    assert read(model, passage, "guard", "actions")[-1] == 1


def test_a_low_howl_that_is_faint_at_the_microphone_is_caught(tmp_path):
    """With 55 dB of gain, the second differences of a howl near 300 Hz are under the microphone's noise."""
    folder = flat_project(tmp_path, 55, feedback={"taps": 0, "paths": ["weak.csv"]})
    np.savetxt(folder / "weak.csv", [1e-4, -2e-4, 1e-4])
    design = stapes.design(folder)
    n = np.arange(200)
    path = np.pad(np.hanning(200) * np.cos(2 * np.pi * 300 / 16000 * n), (32, 0))
    loop = np.fft.rfft(path, 4096) * np.fft.rfft(design.stages.compensation.taps.quantised, 4096)
    model = FixedModel(design, 2 * path / np.abs(loop).max())
    passage = model.process(noise(3), traced=True)
    assert read(model, passage, "guard", "actions")[-1] >= 1
    assert 0 < loud_ms(design, passage.out) < 700


def test_a_hum_from_outside_is_not_ducked(tmp_path):
    design = stapes.design(flat_project(tmp_path, 20, compression={}))
    model = FixedModel(design, design.paths[0].taps)
    hum = tone(120, 60, 4) + noise(4, rms=3)
    hum[32000:] *= 4
    phases = read(model, model.process(hum, traced=True), "guard", "phase")
    assert NUDGING in phases and DUCKING not in phases


def test_a_short_canceller_on_a_certified_path_keeps_its_taps(tmp_path, data):
    design = stapes.design(measured_project(tmp_path, data, "N7", {"taps": 12}))
    assert any("too short" in note for note in design.notes)
    sound = speech(design, 1) + noise(1)
    for index in range(1, len(design.paths) + 1):
        assert np.array_equal(*(stapes.process(d, sound, path=index) for d in (design, frozen(design))))


def test_gain_past_the_certificate_verifies_and_says_so(tmp_path):
    report = stapes.verify(flat_project(tmp_path, 32, feedback={"extra_gain_db": 15}), targets=["portable"])
    assert report.passed
    assert report.verification.design.wearer.certificate.margin_db < -6
    assert "rests on simulation" in report.verification.checks[0].detail


@pytest.mark.parametrize("level_db_spl", [55, 90])
@pytest.mark.parametrize("notes_hz", [[440], [2000], [4000], [523, 659, 784]])
def test_tones_from_outside_are_neither_cancelled_nor_taken_for_howls(strong, notes_hz, level_db_spl):
    sound = np.pad(sum(tone(hz, level_db_spl, 2) for hz in notes_hz), 8000) + noise(3)
    model = FixedModel(strong, strong.paths[0].taps)
    passage = model.process(sound, traced=True)
    assert rms_db(passage.out) > rms_db(stapes.process(frozen(strong), sound, path=1)) - 1
    assert not read(model, passage, "guard", "actions").any()
    assert (read(model, passage, "canceller", "fir.taps") == strong.stages.shadow.start).all()


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000])
def test_the_lags_show_a_tone_of_any_pitch(starter, rate):
    guard = design_guard(starter.device.model_copy(update={"sample_rate_hz": rate}), starter.paths, 0, True)
    radians = np.linspace(0, np.pi, 8000)[:, None] * guard.lags
    tonality = np.mean((2 / np.pi * np.arcsin(np.cos(radians))) ** 2, axis=1)
    assert tonality.min() > 2 * guard.tonal_q16 / 65536
    assert (guard.lags % 32).all()


@pytest.mark.parametrize(("level_dbfs", "least_db"), [(-45, 25), (-30, 40), (-12, 48)])
def test_white_noise_identifies_a_path_and_does_not_drift(starter, level_dbfs, least_db):
    canceller, played = starter.stages.canceller, noise(60, 32768 * 10 ** (level_dbfs / 20))
    path = np.pad(-canceller.taps.real[::-1], (canceller.delay_samples, 0))
    echo = to_samples(np.convolve(played, path)[: len(played)])
    left = identify(starter, played, echo).reshape(6, -1)
    assert all(rms_db(echo) - rms_db(part) > least_db for part in left[2:])


def test_what_speech_teaches_leaves_a_margin_at_every_frequency(strong):
    stages, path = strong.stages, 3 * strong.paths[0].taps
    model = FixedModel(strong, path)
    taps = read(model, model.process(speech(strong, 4) + noise(4), traced=True), "canceller", "fir.taps")
    models = np.pad(
        taps[[0, -1], ::-1] / 2**stages.shadow.frac_bits, [(0, 0), (stages.shadow.delay_samples, 0)]
    )
    mismatch = np.fft.rfft(path, 1024) - np.fft.rfft(models, 1024)
    before, after = np.abs(mismatch * np.fft.rfft(stages.compensation.taps.quantised, 1024)).max(axis=1)
    assert before > 1.5 and after < 0.7


def test_howls_in_a_row_bring_back_the_designed_taps(strong):
    first = strong.paths[0].taps
    model = FixedModel(strong, np.pad(3 * first, (100, 0)))  # out of the canceller's reach
    passage = model.process(noise(12, rms=4), traced=True)
    at = np.argmax(read(model, passage, "shadow", "restarts")[:, 0])
    taps, start = read(model, passage, "canceller", "fir.taps"), strong.stages.shadow.start
    assert read(model, passage, "guard", "actions")[at] == 4
    assert (taps[at - 1] != start).any() and (taps[at] == start).all()


def test_the_taps_sum_is_pulled_back_while_the_output_has_bass(strong):
    model = FixedModel(strong, 3 * strong.paths[0].taps)
    passage = model.process(speech(strong, 4) + noise(4) + tone(200, 55, 4), traced=True)
    moved = read(model, passage, "canceller", "fir.taps")[-1] - strong.stages.shadow.start
    assert abs(moved.sum()) < 0.01 * np.abs(moved).sum()


def test_weights_that_run_away_start_again_within_the_proof(starter):
    model = FixedModel(starter, 12 * starter.paths[0].taps)
    passage = model.process(noise(8, rms=30), traced=True)
    assert read(model, passage, "shadow", "restarts")[-1] > 0
    assert np.abs(read(model, passage, "canceller", "fir.taps")).sum(axis=1).max() <= MAX_ABSOLUTE_SUM


@pytest.mark.parametrize(
    "sections",
    [
        {"feedback": {"taps": 0}},
        {"feedback": {"taps": 256}, "device": {"sample_rate_hz": 44100, "block_samples": 32}},
        {
            "feedback": {"taps": 5, "delay_samples": 40},
            "device": {"sample_rate_hz": 8000, "block_samples": 7},
        },
        {"feedback": {"delay_samples": 600}, "device": {"block_samples": 256}},
    ],
)
def test_other_shapes_verify(tmp_path, sections):
    assert failures(stapes.design(project(tmp_path, **sections)), tmp_path, ["portable"]) == []


def test_with_no_path_the_aid_learns_to_be_quiet(tmp_path, data):
    design = stapes.design(measured_project(tmp_path, data, "N6", {"uncertainty": 0}))
    assert failures(design, tmp_path, ["portable"]) == []


@pytest.mark.parametrize(
    ("plant", "verdict"),
    [
        (("src/aid_shadow.c", r"taper_q15\[k\]", "taper_q15[0]"), "the shadow first differs"),
        (("src/aid_guard.c", r"DUCK_Q9 - MARGIN_Q9", "DUCK_Q9"), "the guard first differs in held_q17"),
    ],
)
def test_planted_faults_are_found(strong, tmp_path, plant, verdict):
    assert re.search(verdict, "\n".join(failures(strong, tmp_path, ["portable"], plant)))


@pytest.mark.parametrize(
    ("name", "stage"),
    [("shadow.ReferenceShadow._apply", "shadow"), ("guard.ReferenceGuard._convict", "guard")],
)
def test_a_reference_that_differs_is_noticed(strong, tmp_path, monkeypatch, name, stage):
    monkeypatch.setattr(f"stapes.sim.reference.{name}", lambda *_: 0)
    assert any(f"reference: {stage}:" in failure for failure in failures(strong, tmp_path, []))


def test_a_guard_that_never_acts_fails(strong, tmp_path):
    deaf = dataclasses.replace(strong.stages.guard, audible=2**30)
    design = dataclasses.replace(strong, stages=dataclasses.replace(strong.stages, guard=deaf))
    (failure,) = failures(design, tmp_path, [])
    assert re.match("No howl in closed loop: .* turning 10 dB stronger", failure)
