import numpy as np
import pytest
from scipy.stats import norm

from decoding import CDecoder, decoder, extremes, hear_alike, utterances, word_model
from stapes.generator.design.decoder import MAX_FRAMES, NO_SCORE
from stapes.generator.design.frontend import FRAME_SCALES
from stapes.sim.fixed.decoder import FixedDecoder
from stapes.sim.reference.decoder import ReferenceDecoder
from stapes.sim.reference.decoder_search import Search
from stapes.targets import all_targets

CORES = [name for name, target in all_targets().items() if target.emulated]


def no_words():
    _, frames = next(utterances(1))
    return [
        frames[:0],
        frames[-7:],
        np.zeros((100, 27), np.int16),
        np.full((MAX_FRAMES, 27), -32768, np.int16),
    ]


def test_viterbi_finds_the_best_of_all_paths():
    trained = decoder().gaussians
    features = np.random.default_rng(0).normal(0, 0.5, (11, 26))
    densities = trained.log_weights + norm.logpdf(features[:, None], trained.means, 1 / trained.inverses).sum(
        2
    )
    emissions = densities.reshape(11, -1, 2).max(2) + 13 * np.log(2 * np.pi)
    search = Search(trained, trained.means, trained.inverses, features)
    for word in range(3):
        chain, scores = np.array([24, *range(8 * word, 8 * word + 8), 24]), {}
        for bits in np.ndindex((2,) * 11):
            if (places := np.cumsum(bits))[-1] in (8, 9):
                states = chain[places]
                steps = np.where(bits[1:], trained.log_leave[states[:-1]], trained.log_stay[states[:-1]])
                scores[tuple(states)] = emissions[np.arange(11), states].sum() + steps.sum()
        assert search.scores[word] == pytest.approx(max(scores.values()))
        assert tuple(search.align(word) // 2) == max(scores, key=scores.get)


def test_words_are_accepted_and_other_sounds_teach_nothing():
    model = FixedDecoder(decoder())
    for word, frames in utterances(10, accent=0.1):
        assert model.hear(frames, True, True)[:2] == (word, True)
    learned = model.export()
    for _, frames in utterances(10, accent=0.1):
        assert not model.hear(frames[::-1], True, True).accepted
        assert model.hear(frames[::-1], False, False).accepted
    np.testing.assert_array_equal(model.export(), learned)


def test_a_label_overrules_the_search_and_the_gate():
    model, (word, frames) = FixedDecoder(decoder(block_words=1)), next(utterances(1))
    other, before = (word + 1) % 3, model.hear(frames, False, True)
    for _ in range(8):
        assert model.hear(frames, False, True, other)[:2] == (other, True)
    assert model.hear(frames, False, True).scores[other] > before.scores[other]
    assert model.hear(frames, True, False, 3).word == -1


@pytest.mark.parametrize("kind", [FixedDecoder, ReferenceDecoder])
def test_a_short_or_silent_clip_is_no_word(kind):
    listener = kind(decoder(block_words=1))
    means = listener.parameters()[0]
    for frames in 3 * no_words():
        decision = listener.hear(frames if kind is FixedDecoder else frames / FRAME_SCALES, True, False, 0)
        assert decision[:2] == (-1, False)
        assert np.all(decision.scores <= NO_SCORE)
    np.testing.assert_array_equal(listener.parameters()[0], means)


@pytest.mark.parametrize(
    ("target", "adaptation"),
    [*((core, "quasi-bayes") for core in CORES), ("portable", "none"), ("cortex-m4", "none")],
)
def test_the_c_equals_the_model(tmp_path, target, adaptation):
    vocabulary = word_model(narrowest=0.01)
    design = decoder(vocabulary, adaptation=adaptation)
    model, words = FixedDecoder(design), [frames for _, frames in utterances(8, vocabulary)]
    with CDecoder(design, tmp_path, target, sanitize=target == "portable") as c:
        for frames in [*words[:5], *no_words(), words[0][-8:], *extremes(), *words[5:]]:
            hear_alike(model, c, frames, True, False)
        for label in (-1, 2, 3):
            hear_alike(model, c, words[0][::-1], False, True, label)


def test_ten_words_fit_the_budget_of_a_cortex_m4(tmp_path):
    vocabulary = word_model(10)
    words = [frames for _, frames in utterances(15, vocabulary)]
    with CDecoder(decoder(vocabulary), tmp_path, "cortex-m4") as c:
        assert 100 * sum(map(c.instructions, words)) / sum(map(len, words)) <= 2.2e6
        assert c.ram_bytes <= 40_000
