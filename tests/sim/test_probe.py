import numpy as np
import pytest
import soundfile

import stapes
from speaking import word_project
from stapes.sim.engines.firmware import start_firmware
from stapes.sim.fixed.chain import FixedModel
from stapes.sim.fixed.probe import probe_record, probe_samples
from stapes.sim.reference.probe import probe_signal
from stapes.sim.signals import to_samples
from stapes.targets import all_targets
from support import NO_FEEDBACK, denoiser, failures, project, rms_db

PROBE = NO_FEEDBACK | {"probe": True}


def record(folder, path, noise=2.0, change=lambda x: x, edit=lambda x: x, rate=16000):
    """`change` acts on the sound, and `edit` on what the firmware gave to keep."""
    probe = stapes.design(folder).probe
    played = probe_samples(probe).astype(float)
    heard = np.convolve(played, path)[: len(played)] + np.random.default_rng(0).normal(30, noise, len(played))
    soundfile.write(folder / "in.wav", edit(probe_record(probe, to_samples(change(heard)))), rate)
    return folder / "in.wav"


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
def test_the_probe_is_white_quiet_and_follows_the_reference(tmp_path, rate):
    probe = stapes.design(project(tmp_path, device={"sample_rate_hz": rate}, feedback=PROBE)).probe
    samples = probe_samples(probe)
    assert np.abs(samples - probe_signal(probe)).max() < 1
    spectrum = np.abs(np.fft.rfft(samples[-probe.period :]))[1:]
    assert spectrum.min() == pytest.approx(spectrum.max())
    assert 115 + rms_db(samples[-probe.period :] / 32767) + 3.01 == pytest.approx(65, abs=0.1)


def test_a_measured_path_has_the_true_delay_and_closes_a_quiet_loop(tmp_path, starter):
    def knock(heard):
        heard[30000:30400] += np.random.default_rng(1).normal(0, 2000, 400)
        return heard

    folder, true = project(tmp_path / "a", feedback=PROBE), starter.paths[3].taps
    stapes.measure(folder, record(folder, true, change=knock), tmp_path / "ear.csv")
    feedback = {"paths": [str(tmp_path / "ear.csv")], "delay_samples": 0}
    design = stapes.design(project(tmp_path / "b", feedback=feedback))
    measured, truth, model, gain = (
        np.fft.rfft(taps, 4096)
        for taps in (
            design.paths[0].taps,
            true,
            design.modelled_path(),
            design.stages.compensation.taps.quantised,
        )
    )
    assert np.abs(measured - truth).max() < 0.04 * np.abs(truth).max()
    assert np.abs(gain * (truth - model)).max() < 0.7
    with pytest.raises(stapes.InputError, match="delay_samples must be 0"):
        stapes.design(project(tmp_path / "c", feedback=feedback | {"delay_samples": 32}))


def test_an_early_start_is_not_taken_for_delay(tmp_path, starter):
    folder, true = project(tmp_path, feedback=PROBE), starter.paths[0].taps
    clean = stapes.measure(folder, record(folder, true), folder / "ear.csv")
    for early in (1, 16, 20000):
        recording = record(folder, true, edit=lambda x, early=early: np.pad(x, (early, 99)))
        assert np.array_equal(stapes.measure(folder, recording, folder / "ear.csv").taps, clean.taps)
    later = stapes.measure(folder, record(folder, np.pad(true, (800, 0))), folder / "ear.csv")
    assert later.delay_samples == clean.delay_samples + 800


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"edit": lambda x: x[:20000]}, "ends early"),
        ({"edit": lambda x: x[1:]}, "starts late"),
        ({"edit": lambda x: x // 2}, "no mark"),
        ({"edit": lambda x: np.delete(x, 20)}, "65527 samples between .* not 65528"),
        ({"edit": lambda x: np.insert(x, 40000, x[100:116])}, "dropped or repeated"),
        ({"change": lambda x: np.roll(x, -30)}, "sooner than a block"),
        ({"change": lambda x: np.roll(x, -300)}, "sooner than a block"),
        ({"change": lambda x: 0 * x}, "no echo"),
        ({"change": lambda x: 2000 * x}, "clipped"),
        ({"change": lambda x: np.insert(x, 9000, x[:1])[:-1]}, "dropped"),
        ({"change": lambda x: x + 0.7 * np.roll(x, 400)}, "second echo"),
        ({"noise": 30}, "above the noise"),
        ({"rate": 48000}, "own samples"),
    ],
)
def test_a_bad_recording_is_refused(tmp_path, starter, options, words):
    folder = project(tmp_path, feedback=PROBE)
    with pytest.raises(stapes.InputError, match=rf"in\.wav: .*{words}"):
        stapes.measure(folder, record(folder, starter.paths[0].taps, **options), folder / "ear.csv")
    assert not (folder / "ear.csv").exists()


def test_probe_and_self_test_run_on_a_core(tmp_path):
    design = stapes.design(
        project(tmp_path, device={"self_test": True, "block_samples": 7}, feedback={"probe": True})
    )
    assert failures(design, tmp_path, ["cortex-m0plus"]) == []
    assert (
        "probe differs"
        in failures(design, tmp_path, ["portable"], ("src/aid_probe.c", "bits = 1", "bits = 2"))[0]
    )


def test_the_self_test_can_fail(tmp_path):
    plant = (
        "src/aid_self_test.c",
        r"(aid_process\(state, samples, samples\);)",
        r"\1 if (shift == 4) samples[3] |= 1;",
    )
    assert "self-test fails" in failures(denoiser(tmp_path, self_test=True), tmp_path, ["portable"], plant)[0]


@pytest.mark.parametrize("adaptation", ["none", "regression"])
def test_the_self_test_covers_the_recogniser(tmp_path, adaptation):
    aid = {"fitting": {}, "feedback": {}} if adaptation == "regression" else {}
    sections = aid | {"device": {"self_test": True}}
    built = stapes.build(word_project(tmp_path, recognition={"adaptation": adaptation}, **sections))

    def outcome():
        with start_firmware(built.folder, built.design, probes, all_targets()["portable"]) as firmware:
            firmware.reset()
            return firmware.self_test().name

    probes, source = FixedModel(built.design).probes, built.folder / "src/aid_recogniser.c"
    assert outcome() == "OK"
    # Either nothing is learned, or the last frame is lost.
    plant = (
        ("(int)count, learn", "(int)count - 1, learn")
        if adaptation == "none"
        else ("count, learn,", "count, !learn,")
    )
    source.write_text(source.read_text().replace(*plant))
    assert outcome() == "BAD_CHECKSUM"
