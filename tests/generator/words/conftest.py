import numpy as np
import pytest

from stapes.generator.words.hmms import Take
from stapes.generator.words.training import train_model


@pytest.fixture(scope="session")
def invent():
    """Words that are eight points in a row, between silences. Speaker q adds `shifts[q]` to speech."""

    def takes(words=3, each=6, shifts=(0.0,), seed=0):
        rng, made = np.random.default_rng(seed), []
        points = np.random.default_rng(0).normal(0, 1.5, (words, 8, 26))
        for speaker, shift in enumerate(shifts):
            for word in list(range(words)) * each:
                speech = np.repeat(points[word], rng.integers(2, 6, 8), axis=0) + shift
                features = np.pad(speech, [(10, 10), (0, 0)], constant_values=-3)
                features += rng.standard_normal(features.shape)
                made.append(Take(word, str(speaker), features, (10, 10 + len(speech))))
        return made

    return takes


@pytest.fixture(scope="session")
def model(invent):
    return train_model(["a", "b", 'ü "*/'], invent(shifts=(-1, 0, 1)), "incremental", lambda _: None)[0]
