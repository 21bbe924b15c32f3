"""The forward-backward pass over takes of known words."""

import math

import numba
import numpy as np

from ..arrays import Floats, Ints

OUTSIDE_NATS = 50.0  # a frame, for a word's state outside the endpoints; else words learn the silence
OUTSIDE_FRAMES = 8  # and no further out than this, which leaves the shortest word room for its states
_NEVER = -1e30
_NEGLIGIBLE_NATS = -20.0

_jit = numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})


@_jit
def accumulate(
    frames: Floats,
    takes: Ints,
    chains: Ints,
    means: Floats,
    precisions: Floats,
    constants: Floats,
    stay: Floats,
    moments: Floats,
    transitions: Floats,
) -> float:
    """Add the takes' statistics to `moments` and `transitions`, and return their log likelihood.

    A row of `takes` is a word, the take's first frame, its endpoints and its end. `chains[word]` lists the
    states of silence, the word and silence. `moments[state, mixture]` is a count, then sums, then sums of
    squares; `transitions[state]` counts stays and moves.
    """
    length, (_, mixtures, dimensions) = chains.shape[1], means.shape
    longest = (takes[:, 4] - takes[:, 1]).max()
    parts = np.empty((longest, length, mixtures))
    emitted, forward, backward = np.empty((3, longest, length))
    total = 0.0
    for take in takes:
        chain, x = chains[take[0]], frames[take[1] : take[4]]
        count, stays, moves = len(x), np.log(stay[chain]), np.log1p(-stay[chain])
        for t in range(count):
            outside = max(take[2] - take[1] - t, take[1] + t + 1 - take[3])
            emitted[t] = _NEVER
            for i in range(1 if outside > OUTSIDE_FRAMES else length - 1):
                state, penalty = chain[i], OUTSIDE_NATS if i and outside > 0 else 0.0
                for m in range(mixtures):
                    distance = 0.0
                    for d in range(dimensions):
                        error = x[t, d] - means[state, m, d]
                        distance += error * error * precisions[state, m, d]
                    parts[t, i, m] = constants[state, m] - distance / 2 - penalty
                    emitted[t, i] = _log_add(emitted[t, i], parts[t, i, m])
            emitted[t, -1] = emitted[t, 0]
            for m in range(mixtures):
                parts[t, -1, m] = parts[t, 0, m]
        likelihood = _sweep(emitted[:count], stays, moves, forward, backward)
        total += likelihood
        for t in range(count):
            for i in range(length):
                state, here = chain[i], forward[t, i] + backward[t, i] - likelihood
                if here < _NEGLIGIBLE_NATS:
                    continue
                if t + 1 < count:
                    stayed = math.exp(stays[i] + emitted[t + 1, i] + backward[t + 1, i] - backward[t, i])
                    transitions[state, 0] += math.exp(here) * stayed
                    transitions[state, 1] += math.exp(here) * max(1 - stayed, 0.0)
                for m in range(mixtures):
                    share = math.exp(here + parts[t, i, m] - emitted[t, i])
                    moments[state, m, 0] += share
                    for d in range(dimensions):
                        moments[state, m, 1 + d] += share * x[t, d]
                    for d in range(dimensions):
                        moments[state, m, 1 + dimensions + d] += share * x[t, d] * x[t, d]
    return total


@_jit
def _sweep(emitted: Floats, stays: Floats, moves: Floats, forward: Floats, backward: Floats) -> float:
    """In logarithms: scaled probabilities underflow on a take that fits its word badly."""
    count, length = emitted.shape
    forward[0], backward[count - 1] = _NEVER, _NEVER
    forward[0, :2], backward[count - 1, length - 2 :] = emitted[0, :2], 0.0
    for t in range(1, count):
        for i in range(length):
            arriving = forward[t - 1, i - 1] + moves[i - 1] if i else _NEVER
            forward[t, i] = emitted[t, i] + _log_add(forward[t - 1, i] + stays[i], arriving)
    for t in range(count - 1, 0, -1):
        for i in range(length):
            leaving = moves[i] + emitted[t, i + 1] + backward[t, i + 1] if i + 1 < length else _NEVER
            backward[t - 1, i] = _log_add(stays[i] + emitted[t, i] + backward[t, i], leaving)
    return _log_add(forward[count - 1, length - 2], forward[count - 1, length - 1])


@_jit
def _log_add(a: float, b: float) -> float:
    gap = -abs(a - b)
    return max(a, b) + (math.log(1 + math.exp(gap)) if gap > _NEGLIGIBLE_NATS else 0.0)
