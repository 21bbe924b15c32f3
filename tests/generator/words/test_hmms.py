from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import norm

from stapes.generator.words.endpoints import find_endpoints
from stapes.generator.words.hmms import Block, Take, WordFamily
from stapes.generator.words.model import Hmms


@given(st.integers(0, 1000), st.integers(8, 11), st.integers(0, 2))
def test_forward_backward_equals_a_sum_over_every_path(seed, count, first):
    rng = np.random.default_rng(seed)
    x, weights = rng.normal(size=(count, 2)).astype(np.float32).astype(float), rng.dirichlet([3, 3], 17)
    hmms = Hmms(
        rng.normal(size=(17, 2, 2)), rng.uniform(0.5, 2, (17, 2, 2)), weights, rng.uniform(0.1, 0.9, 17)
    )
    parts = np.log(weights) + norm.logpdf(x[:, None, None], hmms.means, hmms.variances**0.5).sum(axis=3)
    emitted, chain, t = logsumexp(parts, axis=2), np.array([16, *range(8, 16), 16]), np.arange(count)
    walks = np.cumsum(list(product((0, 1), repeat=count)), axis=1)
    walks = walks[(walks[:, -1] == 8) | (walks[:, -1] == 9)]
    paths, moved = chain[walks], np.diff(walks)
    scores = emitted[t, paths].sum(axis=1) - 50 * (paths[:, :first] != 16).sum(axis=1)
    scores += np.log(np.abs(moved - hmms.stay[paths[:, :-1]])).sum(axis=1)
    chances = np.exp(scores - logsumexp(scores))
    occupied = np.einsum("p,pts->ts", chances, np.eye(17)[paths])
    shares = occupied[..., None] * np.exp(parts - emitted[..., None])

    block = Block([Take(1, "", x, (first, count))])
    family = WordFamily(2, [block])
    statistics, likelihood = family.expect(hmms, block)
    moments, transitions = family.unpack(statistics)
    assert likelihood == pytest.approx(logsumexp(scores))
    assert moments == pytest.approx(np.einsum("tsm,tk->smk", shares, np.c_[t * 0 + 1, x, x**2]), abs=1e-6)
    expected = np.einsum("p,pts,ptk->sk", chances, np.eye(17)[paths[:, :-1]], np.eye(2)[moved])
    assert transitions == pytest.approx(expected, abs=1e-6)


def test_endpoints_hold_a_pause_inside_the_word_and_leave_a_distant_click_out():
    energy_db = np.full(500, 30.0)
    energy_db[20:22], energy_db[200:230], energy_db[250:270] = 90, 80, 75
    assert find_endpoints(energy_db) == (197, 273)


@given(st.lists(st.floats(0, 130), min_size=1, max_size=300))
def test_endpoints_lie_in_the_clip(energy_db):
    first, end = find_endpoints(np.array(energy_db))
    assert 0 <= first < end <= len(energy_db)
