from dataclasses import replace

import numpy as np
import pytest

from stapes.generator.words.em import METHODS
from stapes.generator.words.hmms import Take
from stapes.generator.words.model import MAX_PRIOR_SPEAKERS, load_model, save_model
from stapes.generator.words.priors import estimate_priors
from stapes.generator.words.training import train_hmms, train_model
from stapes.generator.words.tree import grow_tree


def trained(takes, folder, words=1):
    """Through the file, whose reader refuses NaN and whatever is out of range."""
    save_model(train_model("abc"[:words], takes, "incremental", lambda _: None)[0], folder / "m.npz")
    return load_model(folder / "m.npz")


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_states_that_made_the_data(invent, method):
    hmms = train_hmms(3, invent(each=30), method)[1].model
    means = (hmms.weights[..., None] * hmms.means).sum(axis=1)
    points = np.random.default_rng(0).normal(0, 1.5, (24, 26))
    assert np.sqrt(np.mean((means[:-1] - points) ** 2)) < 0.2
    assert means[-1] == pytest.approx(-3, abs=0.1)
    assert hmms.stay[:-1] == pytest.approx(1 - 1 / 3.5, abs=0.1)


@pytest.mark.parametrize("scale", [0, 1, 60])
def test_takes_with_a_frame_a_state_and_no_silence_give_a_sound_model(tmp_path, scale):
    features = scale * np.random.default_rng(0).normal(size=(3, 8, 26))
    model = trained([Take(0, "", each, (0, 8)) for each in features], tmp_path)
    means = (model.raw.weights[..., None] * model.raw.means).sum(axis=1)
    assert means[:8] == pytest.approx(features.mean(axis=0), abs=0.02 * scale + 1e-9)
    assert means[8] == pytest.approx(features.mean(axis=(0, 1)), abs=1e-4)


def test_a_take_far_from_its_word_underflows_nothing(invent, tmp_path):
    takes = invent(each=40)
    takes[0] = replace(takes[0], features=takes[0].features * 25)
    assert trained(takes, tmp_path, 3).raw.means[-1].min() < -2


def test_the_tree_parts_what_lies_apart(model):
    far = np.arange(25) % 3 == 0
    tree = grow_tree(replace(model.normalised, means=model.normalised.means + 50 * far[:, None, None]))
    sides = tree.paths[1, :-2:2]
    assert len(set(sides[far[:-1]])) == len(set(sides[~far[:-1]])) == 1 < len(set(sides))
    assert (tree.paths[:, -2:] == 1).all()
    assert (tree.members[tree.parents[2:]].sum(axis=1) >= 4).all()


def test_the_priors_recover_each_speakers_shift_and_spread(model):
    hmms, count = model.normalised, np.full((25, 2, 1), 1e6)
    count[0] = 0  # a state that nobody reached follows the rest
    shifts, ratios = np.array([-2.0, 0, 5]), np.array([0.5, 1, 3])
    speakers = [
        (count, count * np.full(26, shift), count * (shift**2 + ratio * hmms.variances))
        for shift, ratio in zip(shifts, ratios, strict=True)
    ]
    priors = estimate_priors(hmms, model.tree, speakers)
    assert np.allclose(priors.speaker_biases.T, shifts, atol=1e-3)
    assert np.allclose(priors.speaker_ratios.T, ratios, atol=1e-3)
    assert np.allclose(priors.bias, 1, atol=1e-3)
    assert np.allclose(priors.tau, 0.5 * ratios.mean() / shifts.var(), rtol=0.05)


def test_one_speaker_gives_a_prior_worth_a_few_frames(invent, tmp_path):
    model = trained(invent(each=30), tmp_path, 3)
    frames = model.priors.tau[0] / (1 / model.normalised.variances[:-1]).mean(axis=(0, 1))
    assert np.all((frames > 1) & (frames < 10))
    assert model.priors.bias[:2] == pytest.approx(0, abs=0.05)


def test_only_so_many_speakers_are_kept(invent, tmp_path):
    model = trained(invent(words=1, each=1, shifts=np.zeros(40)), tmp_path)
    assert len(model.priors.speaker_biases) == MAX_PRIOR_SPEAKERS
