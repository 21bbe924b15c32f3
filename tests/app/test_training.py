import runpy
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import stapes
from stapes import training
from stapes.generator.design.decoder import design_decoder
from stapes.generator.design.frontend import design_frontend
from stapes.generator.errors import InputError
from stapes.generator.readers.index import clip_samples, read_index
from stapes.generator.spec import Recognition
from stapes.generator.words.model import load_model
from stapes.sim.fixed.decoder import FixedDecoder
from stapes.sim.fixed.frontend import clip_features
from stapes.sim.signals import to_samples

EXAMPLE = Path(__file__).parents[2] / "examples" / "commands"
synthesise = runpy.run_path(str(EXAMPLE / "synthesise.py"))
WORDS = synthesise["WORDS"]


def say(word, seed):
    return synthesise["say"](word, 120, 1, np.random.default_rng(seed))


def record(folder, change=lambda sound: sound, rate=16000, words=WORDS, takes=3):
    for word in words:
        (folder / word).mkdir(parents=True)
        for take in range(takes):
            soundfile.write(
                folder / word / f"{take}.wav", soxr.resample(change(say(word, take)), 16000, rate), rate
            )
    return folder


def trim(sound):
    loud = np.flatnonzero(np.abs(sound) > 0.01)
    return sound[loud[0] : loud[-1]]


def hear(model, sounds):
    decoder = FixedDecoder(design_decoder(model, Recognition.model_construct(adaptation="none")))
    features = (clip_features(design_frontend(16000), to_samples(sound)) for sound in sounds)
    return [model.labels[decoder.hear(frames, False, False).word] for frames in features]


def test_the_examples_model_is_what_its_commands_make_and_it_knows_new_voices(tmp_path):
    synthesise["main"](tmp_path)
    trained = stapes.train([tmp_path / "train.csv"], tmp_path / "words.npz")
    assert "4 words, 240 clips, 6 speakers" in str(trained)
    assert load_model(EXAMPLE / "words.npz").raw.means == pytest.approx(trained.model.raw.means, abs=0.05)
    clips = read_index(tmp_path / "test.csv")
    assert hear(trained.model, clip_samples(clips, 16000)) == [clip.label for clip in clips]


@pytest.mark.parametrize(("change", "rate"), [(trim, 8000), (lambda sound: np.pad(sound, 80000), 44100)])
def test_tight_clips_and_long_silences_give_a_model_for_ordinary_ones_in_noise(tmp_path, change, rate):
    model = stapes.train([record(tmp_path / "clips", change, rate)], tmp_path / "m.npz").model
    sounds, rng = [32768 * say(word, 9) for word in WORDS], np.random.default_rng(0)
    noisy = [sound + 300 * rng.standard_normal(len(sound)) for sound in sounds]
    assert hear(model, sounds + noisy) == 2 * list(WORDS)


def test_the_same_clips_give_the_same_bytes_and_each_option_others(tmp_path):
    folder, file = record(tmp_path / "clips", words=WORDS[:2]), tmp_path / "m.npz"
    soundfile.write(tmp_path / "hum.wav", 0.1 * np.sin(np.arange(500)), 22050)
    options = [
        {},
        {},
        {"noise": [tmp_path / "hum.wav"]},
        {"em": "Batch"},
        {"em": "decay"},
        {"em": "interpolated"},
    ]
    made = [stapes.train([folder], file, **option).file.read_bytes() for option in options]
    assert made[0] == made[1]
    assert len(set(made)) == 5


def test_one_take_of_one_word(tmp_path):
    trained = stapes.train([record(tmp_path / "clips", words=["misa"], takes=1)], tmp_path / "m.npz")
    assert "1 word, 1 clip, 1 speaker" in str(trained)
    assert "fewer than 5 takes of 'misa'" in str(trained)
    assert hear(load_model(trained.file), [32768 * say("misa", 1)]) == ["misa"]


@pytest.mark.parametrize(
    ("sound", "cause"),
    [
        (np.zeros(16000), "it is silent"),
        (np.full(16000, 0.3), "it is silent"),
        (say("misa", 0)[:500], "it lasts only 31 ms"),
        (np.tile(trim(say("misa", 0)), 30), "a word at most 2 s"),
    ],
)
def test_an_unusable_clip_is_left_out_and_a_word_without_any_is_an_error(tmp_path, sound, cause):
    folder = record(tmp_path / "clips", words=["misa"], takes=1)
    soundfile.write(folder / "misa" / "bad.wav", sound, 16000)
    trained = stapes.train([folder], tmp_path / "m.npz")
    assert trained.clips == 1
    assert "bad.wav is left out" in str(trained)
    assert cause in str(trained)
    (folder / "misa" / "0.wav").unlink()
    with pytest.raises(InputError, match=f"no clip of 'misa' is usable.*{cause}"):
        stapes.train([folder], tmp_path / "m.npz")


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["go", ""], {}, "line 3: has no label"),
        (["go" * 51], {}, "too long"),
        (range(65), {}, "65 different labels .* the limit is 64"),
        (["go"] * 101, {}, "1 to 100 clips, not 101"),
        (["go"], {"em": "fast"}, "no method 'fast'"),
        (["go"], {"noise": ["a.wav"]}, "a.wav: is silent"),
        (["go"], {"output": "index.csv"}, "is kept"),
    ],
)
def test_refusals(tmp_path, monkeypatch, labels, options, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training, "MAX_CLIPS", 100)
    soundfile.write("a.wav", np.zeros(800), 8000)
    Path("index.csv").write_text("file,speaker,label\n" + "".join(f"a.wav,x,{label}\n" for label in labels))
    with pytest.raises(InputError, match=message):
        stapes.train(["index.csv"], **{"output": "m.npz"} | options)
    assert not Path("m.npz").exists()
