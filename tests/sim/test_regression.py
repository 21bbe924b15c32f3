from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from decoding import SPREADS, CDecoder, corner_states, decoder, extremes, hear_alike, utterances, word_model
from stapes.generator.design import decoder as bounds
from stapes.generator.design.frontend import FRAME_SCALES, RATE_HZ, design_frontend
from stapes.generator.design.masking import Masking
from stapes.sim.fixed.decoder import FixedDecoder
from stapes.sim.reference.decoder import ReferenceDecoder
from stapes.sim.reference.masking import Scene

DCT = design_frontend(RATE_HZ).dct


@cache
def vocabulary(words=3, narrowest=0.3):
    """Its silence lies well below its words."""
    model = word_model(words, narrowest=narrowest)
    means = model.raw.means.copy()
    means[-1, :, 0] -= 60
    hmms = replace(model.raw, means=means)
    return replace(model, normalised=hmms, raw=hmms)


def regression(words=3, narrowest=0.3, **settings):
    return decoder(vocabulary(words, narrowest), "regression", **settings)


def spoken(count, words=3, accent=0.3, **voice):
    return list(utterances(count, vocabulary(words), accent, hold=10, **voice))


def teach(model, heard):
    for _, frames in heard:
        model.hear(frames, True, False)
    return model


def fit(model, heard):
    """The right word's score, in nats a frame."""
    return np.mean([model.hear(frames, False, False).scores[w] / 16 / len(frames) for w, frames in heard])


def test_noise_adds_to_a_mean_as_power_does():
    masking = Masking.of(vocabulary().raw)
    units, frames = masking.gaussians.units[:13], spoken(1)[0][1] / FRAME_SCALES
    frames[frames[:, -1] < 70, 0] += 55
    scene = Scene(masking)
    scene.observe(frames, np.zeros(12))
    means = scene.gaussians(np.zeros((24, 26)), np.ones(26))[0][:, :13] * units
    powers = np.exp(masking.gaussians.means[:-2, :13] * units @ DCT) + np.exp(means[-1] @ DCT)
    np.testing.assert_allclose(means[:-2], np.log(powers) @ DCT.T, atol=0.05)


def test_the_level_of_a_word_changes_nothing():
    model, (_, frames) = FixedDecoder(regression()), spoken(1)[0]
    softer = frames - np.int16([2000] + 25 * [0] + [1900])
    assert model.hear(softer, False, True).scores == pytest.approx(
        model.hear(frames, False, True).scores, abs=16
    )


@pytest.mark.parametrize("words", [2, 5])
def test_the_model_learns_a_voice_and_follows_the_reference(words):
    design, heard = regression(words), spoken(60, words)
    model, guided, alone = FixedDecoder(design), ReferenceDecoder(design), ReferenceDecoder(design)
    before = fit(FixedDecoder(design), heard[40:])
    for _, frames in heard[:40]:
        got = model.hear(frames, True, False)
        expected = guided.hear(frames / FRAME_SCALES, True, False, follow=model.choices)
        allowed = bounds.SCORE_BOUND_NATS_A_FRAME * len(frames)
        np.testing.assert_allclose(got.scores / 16, expected.scores, bounds.SCORE_BOUND_SHARE, allowed)
        assert abs(got.confidence / 16 - expected.confidence) <= bounds.CONFIDENCE_BOUND
        (means, inverses), (true_means, true_inverses) = model.parameters(), guided.parameters()
        assert np.abs((means - true_means) * true_inverses).max() <= bounds.MEAN_BOUND_DEVIATIONS
        np.testing.assert_allclose(inverses, true_inverses, bounds.INVERSE_BOUND_SHARE)
        alone.hear(frames / FRAME_SCALES, True, False)
    assert np.mean(np.abs((means - alone.parameters()[0]) * true_inverses) < 0.1) > 0.95
    assert fit(model, heard[40:]) > before + 1


def test_a_word_that_was_never_heard_gains_from_the_others():
    heard, shift = spoken(80, 5, accent=0), np.r_[np.zeros(13), 0.4 * SPREADS[13:], 0] * FRAME_SCALES
    heard = [(word, frames + shift.astype(np.int16) * (frames[:, -1:] > 70 << 7)) for word, frames in heard]
    model, unheard = FixedDecoder(regression(5)), [each for each in heard if each[0] == 0]
    before = fit(model, unheard)
    assert fit(teach(model, [each for each in heard if each[0]]), unheard) > before + 1


def test_noise_is_rejected_and_teaches_nothing_even_when_it_is_let_in():
    model, rng = teach(FixedDecoder(regression()), spoken(30)), np.random.default_rng(0)
    learned = model.export()
    for reject in (True, False):
        for _ in range(30):
            frames = (rng.normal(0, np.r_[0.3 * SPREADS, 2], (90, 27)) * FRAME_SCALES).astype(np.int16)
            assert model.hear(frames, True, reject).accepted != reject
        assert (model.export()[0] == learned[0]) == reject  # the trust
    assert fit(model, spoken(10)) > fit(teach(FixedDecoder(regression()), spoken(30)), spoken(10)) - 0.3


def test_a_word_said_over_and_over_stops_teaching():
    same = [each for each in spoken(90) if each[0] == 0]
    model = teach(FixedDecoder(regression()), same[:10])
    learned = model.export()[2:]  # all but the trusts
    np.testing.assert_array_equal(teach(model, same[10:]).export()[2:], learned)
    assert np.any(teach(model, spoken(10)).export()[2:] != learned)


def test_hours_of_one_voice_do_not_stop_the_next_from_being_learned():
    model, other = teach(FixedDecoder(regression()), 20 * spoken(100)), spoken(120, voice=1)
    fresh = fit(teach(FixedDecoder(regression()), other[20:]), other[:20])
    assert fit(model, other[:20]) < fresh - 2
    assert fit(teach(model, other[20:]), other[:20]) > fresh - 0.5
    assert model.restore(model.export())


def test_a_new_wearer_whose_every_word_is_rejected_is_learned_alike_by_all_three(tmp_path):
    design, first, second = regression(5), spoken(40, 5, accent=0.9), spoken(60, 5, accent=0.1, voice=1)
    model, reference = FixedDecoder(design), ReferenceDecoder(design)
    for word, frames in first:
        model.hear(frames, True, True, word)
        reference.hear(frames / FRAME_SCALES, True, True, word, model.choices)
    assert not any(model.hear(frames, False, True).accepted for _, frames in second)
    with CDecoder(design, tmp_path, sanitize=True, flags=["-O0"]) as c:
        assert c.restore(model.export())
        for _, frames in second[:40]:
            hear_alike(model, c, frames, True, True)
            reference.hear(frames / FRAME_SCALES, True, True, follow=model.choices)
    for word, frames in second[40:]:
        assert model.hear(frames, False, True)[:2] == (word, True)
    reference.hear(frames / FRAME_SCALES, False, True)
    (means, _), (true_means, true_inverses) = model.parameters(), reference.parameters()
    assert np.abs((means - true_means) * true_inverses).max() <= bounds.MEAN_BOUND_DEVIATIONS


def test_a_familiar_word_pays_a_nat_a_frame_and_no_other_does():
    design, (word, frames) = regression(), spoken(1)[0]
    model = FixedDecoder(design)
    before, state = model.hear(frames, False, False).scores, model.export()
    field = design.adaptation.fields["frames"]
    state[field.start + 8 * word :][:8] = field.high
    assert model.restore(state)
    paid = (before - model.hear(frames, False, False).scores) / 16
    assert paid[word] == pytest.approx(np.sum(frames[:, -1] > 70 << 7), abs=2)
    assert not np.delete(paid, word).any()


def test_a_state_restored_at_a_blocks_end_continues_exactly():
    first, second = FixedDecoder(regression()), teach(FixedDecoder(regression()), spoken(7, voice=1))
    for word, frames in spoken(15):
        first.hear(frames, False, True, word)
    assert second.restore(first.export())
    for _, frames in spoken(11, voice=2):
        hear_alike(first, second, frames, True, False)


@pytest.mark.parametrize(("words", "target"), [(1, "portable"), (3, "cortex-m0plus"), (64, "portable")])
def test_the_c_equals_the_model_from_any_state(tmp_path, words, target):
    design, sanitize = regression(words, 0.01, block_words=2), target == "portable"
    model, heard = FixedDecoder(design), [frames for _, frames in spoken(6, words)]
    with CDecoder(design, tmp_path, target, sanitize=sanitize, flags=["-O0"] * sanitize) as c:
        for n, frames in enumerate([*heard, heard[0][-8:], *extremes()]):
            hear_alike(model, c, frames, n != 2, n == 3, 0 if n == 4 else -1)
        for state, frames in zip(corner_states(design), 3 * extremes(), strict=False):
            assert model.restore(state) and c.restore(state)
            for sound in (frames, heard[0]):
                hear_alike(model, c, sound, True, False, words - 1)
            assert c.restore(c.export())
        for field in design.adaptation.fields.values():
            for index, value in ((0, field.low - 1), (field.size - 1, field.high + 1)):
                state = model.export()
                state[field.start + index] = value
                assert not model.restore(state) and not c.restore(state)


def test_ten_words_fit_the_budget_of_a_cortex_m4(tmp_path):
    design, heard = regression(10), [frames for _, frames in spoken(5, 10)]
    model = FixedDecoder(design)
    with CDecoder(design, tmp_path, "cortex-m4") as c:
        assert 100 * sum(map(c.instructions, heard)) / sum(map(len, heard)) <= 2.6e6
        assert c.ram_bytes <= 11_500
        np.testing.assert_array_equal(c.export(), teach(model, spoken(5, 10)).export())
