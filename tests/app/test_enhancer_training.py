import json

import numpy as np
import pytest
import soundfile

import stapes
from stapes.generator.design.network import SHIPPED, read_weights
from stapes.sim.signals import speech_noise
from support import denoiser

pytest.importorskip("jax")


@pytest.fixture
def speech(tmp_path):
    (folder := tmp_path / "speech").mkdir()
    for rate in (16000, 22050):
        syllables = speech_noise(2, rate) * (np.arange(2 * rate) % 5000 < 3000)
        soundfile.write(folder / f"{rate}.wav", 0.3 * syllables / np.abs(syllables).max(), rate)
    return folder


def test_the_seed_decides_the_weights_and_a_spec_can_use_them(tmp_path, speech):
    files, credit = [tmp_path / "a.json", tmp_path / "b.json"], 'Ours */ "é"'
    for file in files:
        trained = stapes.train_enhancer([speech], file, noise=[speech / "16000.wav"], steps=2, credit=credit)
    assert files[0].read_bytes() == files[1].read_bytes()
    new, shipped = trained.scores["Signal to noise, dB"]
    assert np.isfinite([new, shipped]).all() and new != shipped
    new, shipped = trained.scores["Gain of music and alarms, dB"]
    assert new < shipped < 0

    design = denoiser(tmp_path / "aid", {"weights": str(files[0])})
    assert not np.array_equal(design.stages.learned.weights.cells, read_weights(SHIPPED)[0].cells)
    manifest = json.loads((stapes.build(tmp_path / "aid").folder / "manifest.json").read_text())
    assert manifest["stages"]["learned"]["credit"] == credit


def test_bad_input_is_refused_before_training(tmp_path, speech):
    (tmp_path / "empty").mkdir()
    soundfile.write(tmp_path / "silent.wav", np.zeros(32000), 16000)
    for source, output, cause in [
        (speech / "16000.wav", "w.json", "two files"),
        (tmp_path / "empty", "w.json", "holds no audio"),
        (tmp_path / "absent", "w.json", "no such file"),
        (tmp_path / "silent.wav", "w.json", "is silent"),
        (speech, "silent.wav", "in the way"),
    ]:
        with pytest.raises(stapes.InputError, match=cause):
            stapes.train_enhancer([source], tmp_path / output)
