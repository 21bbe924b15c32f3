from itertools import product

import numpy as np
import pytest

from decoding import CDecoder, corner_states, decoder, extremes, hear_alike, utterances, word_model
from stapes.generator.design import decoder as bounds
from stapes.generator.design.frontend import FRAME_SCALES
from stapes.generator.design.quasi_bayes import LEAF_FRAMES
from stapes.sim.fixed.decoder import FixedDecoder
from stapes.sim.reference.decoder import ReferenceDecoder
from stapes.sim.reference.quasi_bayes import Posterior

PRIORS = ["non-informative", "static", "adaptive"]
SELECTIONS = ["bottom-up", "confidence", "description-length", "two-pass", "multi-pass"]
every_choice = pytest.mark.parametrize(("prior", "selection"), list(product(PRIORS, SELECTIONS)))


def teach(model, count, **voice):
    for _, frames in utterances(count, **voice):
        model.hear(frames, True, False)
    return model


def fit(model, **voice):
    """The right word's score, in nats a frame."""
    heard = utterances(20, **voice)
    return np.mean(
        [model.hear(frames, False, False).scores[word] / 16 / len(frames) for word, frames in heard]
    )


def test_the_sums_equal_the_recursion_on_hyperparameters():
    design, rng, rho = decoder(forgetting=0.75), np.random.default_rng(0), 0.75
    adaptation, trained = design.adaptation, design.gaussians
    posterior = Posterior(adaptation, trained, lambda own: own)
    tau, m, alpha, u = adaptation.taus[0], adaptation.biases[0, 0], 101, 100 * adaptation.ratios[0, 0]
    for _ in range(4):
        path = rng.integers(48, size=150)
        e, r = rng.normal(0.3, 0.6, (150, 26)), trained.inverses[path] ** 2
        posterior.forget()
        posterior.learn(trained.means[path] + e, path, np.zeros(150))
        a, b, c = r.sum(0), (r * e).sum(0), (r * e**2).sum(0)
        u = rho * u + c - b**2 / a + rho * tau * a / (rho * tau + a) * (b / a - m) ** 2
        tau, m, alpha = rho * tau + a, (rho * tau * m + b) / (rho * tau + a), rho * (alpha - 1) + 1 + 150
    means, inverses = posterior.adapt("bottom-up", 0)
    np.testing.assert_allclose(means[:48], trained.means[:48] + m)
    np.testing.assert_allclose(inverses[:48] ** 2, trained.inverses[:48] ** 2 * (alpha - 1) / u)


@every_choice
def test_the_model_learns_a_voice_and_follows_the_reference(prior, selection):
    design = decoder(prior=prior, selection=selection, forgetting=0.97)
    model, guided, alone = FixedDecoder(design), ReferenceDecoder(design), ReferenceDecoder(design)
    before, agreement = fit(model), []
    for _, frames in utterances(40):
        got = model.hear(frames, True, False)
        expected = guided.hear(frames / FRAME_SCALES, True, False, follow=model.choices)
        allowed = bounds.SCORE_BOUND_NATS_A_FRAME * len(frames)
        np.testing.assert_allclose(got.scores / 16, expected.scores, bounds.SCORE_BOUND_SHARE, allowed)
        assert guided.regret <= bounds.SCORE_BOUND_NATS_A_FRAME
        assert abs(got.confidence / 16 - expected.confidence) <= bounds.CONFIDENCE_BOUND
        (means, inverses), (true_means, true_inverses) = model.parameters(), guided.parameters()
        assert np.abs((means - true_means) * true_inverses).max() <= bounds.MEAN_BOUND_DEVIATIONS
        np.testing.assert_allclose(inverses, true_inverses, bounds.INVERSE_BOUND_SHARE)
        # Left to itself, the reference selects the same nodes and speakers but for near ties.
        alone.hear(frames / FRAME_SCALES, True, False)
        agreement.append(np.abs((means - alone.parameters()[0]) * true_inverses).max(1) < 0.1)
    assert np.mean(agreement) > 0.95
    assert fit(model) > before + 1


def test_a_wrong_path_shows_as_regret():
    design, (_, frames) = decoder(), next(utterances(1))
    model, reference = FixedDecoder(design), ReferenceDecoder(design)
    model.hear(frames, False, False)
    word, path, accepted = model.choices
    reference.hear(frames / FRAME_SCALES, False, False, follow=[word, np.roll(path, 1), accepted])
    assert reference.regret > bounds.SCORE_BOUND_NATS_A_FRAME


@every_choice
def test_the_c_equals_the_model_from_any_state(tmp_path, prior, selection):
    vocabulary = word_model(narrowest=0.01 if prior == "static" else 0.3)
    forgetting = 1 if selection == "bottom-up" else 0.95
    design = decoder(vocabulary, prior=prior, selection=selection, block_words=3, forgetting=forgetting)
    model, words = FixedDecoder(design), [frames for _, frames in utterances(40, vocabulary)]
    with CDecoder(design, tmp_path, sanitize=True, flags=["-O0"]) as c:
        for n, frames in enumerate([*words, *extremes(), *extremes()]):
            hear_alike(model, c, frames, n != 4, n == 5, 1 if n == 7 else -1)
        for state in corner_states(design):
            assert model.restore(state) and c.restore(state)
            for frames in (words[0], *extremes()):
                hear_alike(model, c, frames, True, False)
            assert c.restore(c.export())
        for field in design.adaptation.fields.values():
            for index, value in product(
                range(field.size)[:: field.size - 1 or 1], (field.low - 1, field.high + 1)
            ):
                state = model.export()
                state[field.start + index] = value
                assert not model.restore(state) and not c.restore(state)


@every_choice
def test_a_state_restored_at_a_blocks_end_continues_exactly(prior, selection):
    design = decoder(prior=prior, selection=selection, forgetting=0.9)
    first, second = teach(FixedDecoder(design), 15), teach(FixedDecoder(design), 7, voice=1)
    assert not second.restore(first.export()[1:])
    assert second.restore(first.export())
    for _, frames in utterances(11, voice=2):
        hear_alike(first, second, frames, True, False)


def test_hours_of_one_voice_do_not_stop_the_next_from_being_learned():
    design = decoder()
    model = teach(FixedDecoder(design), 3000)
    frames = design.adaptation.fields["frames"]
    assert model.export()[frames.start :][: frames.size].max() == pytest.approx(LEAF_FRAMES << 10, rel=0.001)
    fresh = fit(teach(FixedDecoder(design), 500, voice=1), voice=1)
    assert fit(model, voice=1) < fresh - 3
    assert fit(teach(model, 500, voice=1), voice=1) > fresh - 0.5


def test_forgetting_follows_a_new_voice_sooner():
    models = [teach(FixedDecoder(decoder(forgetting=rho)), 100) for rho in (1, 0.8)]
    remembering, forgetful = (fit(teach(model, 30, voice=1), voice=1) for model in models)
    assert forgetful > remembering + 1


def test_the_shortest_memory_still_adapts():
    model = FixedDecoder(decoder(forgetting=0.5, block_words=1))
    trained = model.parameters()[0]
    assert np.all(np.any(teach(model, 20, hold=3).parameters()[0] != trained, axis=1)[:-2])


def test_one_gaussian_of_silence_stays_as_trained():
    design = decoder()
    trained, adapted = FixedDecoder(design), teach(FixedDecoder(design), 50)
    kept = np.all(np.hstack(trained.parameters()) == np.hstack(adapted.parameters()), axis=1)
    assert np.flatnonzero(kept).tolist() == [48 + word_model().normalised.means[-1, :, 0].argmax()]


@pytest.mark.parametrize("words", [1, 64])
def test_the_smallest_and_largest_vocabulary_from_one_speaker(tmp_path, words):
    vocabulary = word_model(words, speakers=1)
    design = decoder(vocabulary, prior="adaptive", selection="two-pass")
    model = FixedDecoder(design)
    with CDecoder(design, tmp_path, sanitize=True, flags=["-O0"]) as c:
        for word, frames in utterances(6, vocabulary, accent=0.1):
            assert hear_alike(model, c, frames, True, False).word == word
