"""Incremental against batch EM, and training and decoding against hmmlearn, on the folds of words.py.

Needs STAPES_DATA and hmmlearn. Run with OMP_NUM_THREADS=1; times are processor time. Exits with 1 if a goal
is missed.
"""

import logging
import sys
import time
from itertools import islice

import numpy as np
import words
from hmmlearn.hmm import GMMHMM

from stapes.generator.design.decoder import design_decoder
from stapes.generator.design.frontend import DIMENSIONS, FEATURE_SCALES
from stapes.generator.spec import Recognition
from stapes.generator.words.em import METHODS, steps
from stapes.generator.words.hmms import SPLIT_DEVIATIONS, WordFamily, split
from stapes.generator.words.model import WORD_STATES
from stapes.generator.words.training import deal, normalise, train_hmms
from stapes.sim.fixed.decoder import FixedDecoder

BATCH_PASSES, GOAL_PASSES = 10, 5
GOAL_TRAINING, GOAL_DECODING = 20, 50
PEER_PASSES = 6  # before the split, and again after it
DECODED_CLIPS = 400


def passes(family, start, blocks, method):
    return (step.model for step in steps(family, start, blocks, method) if step.passes % 1 == 0)


def convergence(fold, takes):
    """Prints a row for each stage, and returns the most passes that incremental EM needed."""
    blocks = deal(takes)
    family = WordFamily(len(words.labels()), blocks)
    start, needed = family.flat_start(blocks), []

    def likelihood(model):
        return sum(family.expect(model, block)[1] for block in blocks) / family.frames

    for stage in ("From the flat start", "From the split"):
        *_, batch = islice(passes(family, start, blocks, "batch"), BATCH_PASSES)
        goal, counts = likelihood(batch), []
        for method in METHODS[:3]:
            run = enumerate(islice(passes(family, start, blocks, method), BATCH_PASSES + 2), 1)
            counts.append(next((count for count, model in run if likelihood(model) >= goal), np.inf))
        cells = (f"over {BATCH_PASSES + 2}" if count == np.inf else str(count) for count in counts)
        print(f"| {fold} | {stage} | {goal:.3f} | {' | '.join(cells)} |", flush=True)
        start, needed = split(batch), [*needed, counts[0]]
    return max(needed)


class Peer(GMMHMM):
    """A word between two silences. It is given its start, and spared the k-means that it would run anyway."""

    def __init__(self, start, moves, weights, means, variances):
        super().__init__(*weights.shape, covariance_type="diag", n_iter=PEER_PASSES, tol=-np.inf)
        self.covars_prior, self.covars_weight = 0.0, 0.01  # or a state that is hardly visited gives NaN
        self.weights_prior, self.means_weight = 1.01, 1e-6
        self.startprob_, self.transmat_ = start, moves
        self.weights_, self.means_, self.covars_ = weights, means, variances

    def _init(self, *_):
        self.n_features = DIMENSIONS
        self._init_covar_priors()
        self._fix_priors_shape()


def train_peers(takes, flat):
    peers, length = [], WORD_STATES + 2
    for word in range(len(words.labels())):
        own = [take.features.astype(float) for take in takes if take.word == word]
        data = np.concatenate(own), list(map(len, own))
        chain = [-1, *range(word * WORD_STATES, (word + 1) * WORD_STATES), -1]
        moves = 0.8 * np.eye(length) + 0.2 * np.eye(length, k=1)
        moves[-1, -1] = 1
        start = np.repeat([0.5, 0], [2, length - 2])
        one = Peer(start, moves, flat.weights[chain], flat.means[chain], flat.variances[chain]).fit(*data)
        means = one.means_ + SPLIT_DEVIATIONS * np.sqrt(one.covars_) * [[-1], [1]]
        halves = np.full((length, 2), 0.5), means, np.tile(one.covars_, (1, 2, 1))
        peers.append(Peer(one.startprob_, one.transmat_, *halves).fit(*data))
    return peers


def train_like_the_peer(takes):
    blocks = deal(takes)
    family = WordFamily(len(words.labels()), blocks)
    *_, single = islice(passes(family, family.flat_start(blocks), blocks, "batch"), PEER_PASSES)
    return list(islice(passes(family, split(single), blocks, "batch"), PEER_PASSES))[-1]


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def speed(fold, takes):
    """Prints the times, and returns how many times as fast training and decoding are."""
    blocks = deal(takes)
    peers, peer_s = timed(train_peers, takes, WordFamily(len(words.labels()), blocks).flat_start(blocks))
    batch_s = timed(train_like_the_peer, takes)[1]
    (_, last), default_s = timed(train_hmms, len(words.labels()), takes, "incremental")

    def peer_hears(frames):
        features = frames[:, :DIMENSIONS] / FEATURE_SCALES
        features -= features.mean(axis=0)
        return np.argmax([peer.decode(features)[0] for peer in peers])

    settings = Recognition.model_construct(adaptation="none")
    decoder = FixedDecoder(design_decoder(words.model(fold), settings))
    tests = [item for session in words.sessions(fold, "clean") for item in session.test]
    tests = tests[:: len(tests) // DECODED_CLIPS]

    def decode(hear):
        hear(tests[0][1])  # loads the compiled code
        wrong, seconds = timed(sum, (hear(frames) != word for word, frames in tests))
        return 1000 * seconds / len(tests), 100 * wrong / len(tests)

    peer_ms, peer_errors = decode(peer_hears)
    our_ms, our_errors = decode(lambda frames: decoder.hear(frames, False, False).word)
    print(f"\n| Fold {fold} | hmmlearn | Stapes | Times as fast |\n|---|---|---|---|")
    for task, theirs, ours in [
        (f"Training on {len(takes)} clips, {2 * PEER_PASSES} batch passes, s", peer_s, batch_s),
        (f"The same, Stapes with its defaults ({last.passes:.0f} passes), s", peer_s, default_s),
        ("Decoding a clip's features, ms", peer_ms, our_ms),
    ]:
        print(f"| {task} | {theirs:.3g} | {ours:.3g} | {theirs / ours:.0f} |")
    print(
        f"\nAs a check on the decoders, errors on {len(tests)} clips: hmmlearn {peer_errors:.1f}%,", end=" "
    )
    print(f"Stapes {our_errors:.1f}% (with the fold's model, which has also heard noisy copies).")
    return peer_s / max(batch_s, default_s), peer_ms / our_ms


def main():
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    print(f"Passes, the first included, to reach the log likelihood of {BATCH_PASSES} batch passes:\n")
    print("| Fold | Stage | Nats a frame | Incremental | Interpolated | Decay |\n|---|---|---|---|---|---|")
    needed = 0
    for fold in words.SCORED_FOLDS:
        takes = [normalise(take) for take in words.training_takes(fold)]
        needed = max(needed, convergence(fold, takes))
    training, decoding = speed(fold, takes[::3])  # the clips as recorded, without their two copies
    return int(needed > GOAL_PASSES or training < GOAL_TRAINING or decoding < GOAL_DECODING)


if __name__ == "__main__":
    sys.exit(main())
