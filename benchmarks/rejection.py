"""Fits the gate that tells commands from other sounds, and checks that it locks no voice out.

Uses only the tuning fold and the talk and noise under training/, so its figures are not held out.
Needs STAPES_DATA.
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
import words
from scipy.special import expit

from stapes.generator.design.decoder import design_decoder
from stapes.generator.design.frontend import FRAME_SCALES, RATE_HZ, design_frontend
from stapes.generator.spec import Recognition
from stapes.generator.words.model import WORD_STATES, Hmms
from stapes.generator.words.training import train_model
from stapes.sim.fixed.decoder import FixedDecoder
from stapes.sim.fixed.frontend import clip_features
from stapes.sim.reference.decoder import ReferenceDecoder
from stapes.sim.signals import to_samples
from stapes.training import read_noise

SMALLER_VOCABULARIES = (10, 3)
KEPT_SHARE = 0.95  # of the words that are recognised rightly, over all conditions, before and after adapting
PIECE_FRAMES = 98


def design(model, adaptation):
    return design_decoder(model, Recognition.model_construct(adaptation=adaptation))


def first_words(model, size):
    """Regression needs no tree, so it can take a part of a model as it is."""
    states = np.r_[: WORD_STATES * size, -1]
    return replace(
        model, labels=model.labels[:size], raw=Hmms(*(a[states] for a in vars(model.raw).values()))
    )


def vocabularies(adaptation):
    yield (whole := words.model(words.TUNING_FOLD))
    if adaptation == "regression":
        yield from (first_words(whole, size) for size in SMALLER_VOCABULARIES)
        return
    takes = words.training_takes(words.TUNING_FOLD)
    for size in SMALLER_VOCABULARIES:
        own = [take for take in takes if take.word < size]
        yield train_model(words.labels()[:size], own, "incremental", lambda _: None)[0]


def other_sounds():
    """One second in three of the talk, and all of the noise."""
    for kind, step in (("speech", 3), ("noise", 1)):
        for file in sorted(words.data().glob(f"training/{kind}/*.flac")):
            frames = clip_features(design_frontend(RATE_HZ), to_samples(read_noise(file)))
            for start in range(PIECE_FRAMES, len(frames) - PIECE_FRAMES, step * PIECE_FRAMES):
                yield kind, frames[start : start + PIECE_FRAMES]


def collect(adaptation):
    """The clipped measures of each kind of sound."""
    found, others = defaultdict(list), list(other_sounds())
    sessions = [(c, each) for c in words.CONDITIONS for each in words.sessions(words.TUNING_FOLD, c)]
    for model in vocabularies(adaptation):
        made = design(model, adaptation)
        decoder, size, gate = ReferenceDecoder(made), len(model.labels), made.gate.measures
        for index, (condition, session) in enumerate(sessions):
            for stage, lessons in (("unadapted", []), ("adapted", session.adapt)):
                decoder.reset()
                for word, frames in lessons:
                    if word < size:
                        decoder.hear(frames / FRAME_SCALES, True, False)
                known = [(word, frames) for word, frames in session.test if word < size][:40]
                unknown = [("other words", frames) for word, frames in session.test if word >= size][:10]
                for said, frames in [*known, *unknown, *others[index :: len(sessions)]]:
                    heard = decoder.hear(frames / FRAME_SCALES, False, False).word
                    if heard >= 0 and (heard == said or isinstance(said, str)):
                        row = [
                            np.clip(decoder.measures[name], *measure[:2]) for name, measure in gate.items()
                        ]
                        found[f"right, {condition}, {stage}" if heard == said else said].append([*row, 1])
    return list(gate), {kind: np.array(rows) for kind, rows in sorted(found.items())}


def calibrate(adaptation):
    """Logistic regression of right words against talk and noise; the offset then keeps KEPT_SHARE."""
    names, found = collect(adaptation)
    right = np.concatenate([rows for kind, rows in found.items() if kind.startswith("right")])
    rows = np.concatenate([right, found["speech"], found["noise"]])
    wanted, weights = np.arange(len(rows)) < len(right), np.zeros(rows.shape[1])
    for _ in range(25):
        p = expit(rows @ weights)
        weights += np.linalg.solve(rows.T * p * (1 - p) @ rows, rows.T @ (wanted - p))
    weights[-1] -= np.quantile(right @ weights, 1 - KEPT_SHARE)
    print(
        *(f"{name} {weight:.2f}" for name, weight in zip([*names, "offset"], weights, strict=True)), sep=", "
    )
    for kind, rows in found.items():
        print(f"{kind}: {np.mean(rows @ weights >= 0):.1%} of {len(rows)} accepted")


def lock_out(adaptation):
    """Each speaker adapts through the gate as it ships: from reset, and after another's 200 clean words."""
    decoder = FixedDecoder(design(words.model(words.TUNING_FOLD), adaptation))
    clean = words.sessions(words.TUNING_FOLD, "clean")
    print("| Start | Condition | Error, % | Without the gate | Accepted, % | By the worst speaker |")
    print("|---|---|---|---|---|---|")
    for start in ("reset", "another voice"):
        for condition in words.CONDITIONS:
            errors, accepted = {True: [], False: []}, []
            for index, session in enumerate(words.sessions(words.TUNING_FOLD, condition)):
                earlier = [] if start == "reset" else clean[index - 1].adapt + clean[index - 1].test
                for reject in (False, True):
                    decoder.reset()
                    for _, frames in earlier + session.adapt:
                        decoder.hear(frames, True, reject)
                    heard = [(word, decoder.hear(frames, False, True)) for word, frames in session.test]
                    errors[reject] += [decision.word != word for word, decision in heard]
                accepted.append(np.mean([decision.accepted for _, decision in heard]))
            shares = (np.mean(errors[True]), np.mean(errors[False]), np.mean(accepted), min(accepted))
            print(f"| {start} | {condition} |", " | ".join(f"{100 * share:.1f}" for share in shares), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["calibrate", "lock-out"])
    parser.add_argument("--adaptation", choices=["regression", "quasi-bayes"], default="regression")
    options = parser.parse_args()
    {"calibrate": calibrate, "lock-out": lock_out}[options.task](options.adaptation)
