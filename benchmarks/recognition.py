"""Word errors after unsupervised adaptation: regression, and each prior and selection, beside the rivals.

Follows the protocol of words.py, with a forced choice. Tune with --folds 0 only. Needs STAPES_DATA.
"""

import argparse
import time
from itertools import product

import numpy as np
import robustness
import words
from rivals import Mllr, Olua, Unadapted

from stapes.generator.design.decoder import design_decoder
from stapes.generator.design.frontend import FRAME_SCALES
from stapes.generator.spec import Recognition
from stapes.sim.fixed.decoder import FixedDecoder
from stapes.sim.reference.decoder import ReferenceDecoder

BLOCK_WORDS = 25  # as in the paper
METHODS = ("quasi-bayes", "regression")
PRIORS = ("non-informative", "static", "adaptive")
SELECTIONS = ("bottom-up", "confidence", "description-length", "two-pass", "multi-pass")

# A rival is a function of the word model; any other row is the recogniser's settings.
ROWS = {
    "unadapted": lambda model: Unadapted(model.raw, BLOCK_WORDS),
    "mean normalisation": {"adaptation": "none"},
    "OLUA": lambda model: Olua(model.normalised, BLOCK_WORDS),
    "MLLR": lambda model: Mllr(model.normalised, BLOCK_WORDS),
    "quasi-bayes": {"adaptation": "quasi-bayes"},
    "regression": {"adaptation": "regression"},
} | {
    f"{prior}, {selection}": {
        "adaptation": "quasi-bayes",
        "prior": prior,
        "selection": selection,
        "block_words": BLOCK_WORDS,
    }
    for prior, selection in product(PRIORS, SELECTIONS)
}

# The paper finds that the first of each pair makes fewer errors.
ORDERINGS = [
    ("static, bottom-up", "mean normalisation"),
    ("static, bottom-up", "OLUA"),
    ("static, bottom-up", "non-informative, bottom-up"),
    ("adaptive, bottom-up", "static, bottom-up"),
    *((f"adaptive, {selection}", "adaptive, bottom-up") for selection in SELECTIONS[1:]),
]


class Table:
    def __init__(self, folds, orders):
        self.orders = orders
        self.folds = [(words.model(f), [words.sessions(f, c) for c in words.CONDITIONS]) for f in folds]
        print(f"Word error, %, on folds {folds}, over {orders} orders of the clips.")
        print(f"Blocks of {BLOCK_WORDS} words, but for `quasi-bayes` and `regression`, as they ship.\n")
        print("| Method | Arithmetic |", " | ".join(words.CONDITIONS), "| Mean | CPU ms a clip |")
        print("|---" * (len(words.CONDITIONS) + 4) + "|")

    def row(self, name, fixed):
        """Prints a row, and returns its errors in percent as [speakers, conditions]."""
        errors, clips, seconds = [], 0, 0
        for model, conditions in self.folds:
            if callable(ROWS[name]):
                decoder = ROWS[name](model)
            else:
                design = design_decoder(model, Recognition.model_construct(**ROWS[name]))
                decoder = FixedDecoder(design) if fixed else ReferenceDecoder(design)
            error(decoder, conditions[0][0], fixed, 0)  # compiles, outside the timing
            start = time.process_time()
            for own in zip(*conditions, strict=True):
                runs = [[error(decoder, each, fixed, order) for each in own] for order in range(self.orders)]
                errors.append(np.mean(runs, 0))
            seconds += time.process_time() - start
            clips += sum(len(each.adapt) + len(each.test) for sessions in conditions for each in sessions)
        cells = [
            *(f"{e:.1f}" for e in np.mean(errors, 0)),
            f"{np.mean(errors):.2f}",
            f"{1000 * seconds / clips / self.orders:.2f}",
        ]
        print(f"| {name} | {'fixed' if fixed else 'float'} |", " | ".join(cells), "|", flush=True)
        return np.array(errors)


def error(decoder, session, fixed, order):
    def hear(frames, learn):
        return decoder.hear(frames if fixed else frames / FRAME_SCALES, learn, False).word

    decoder.reset()
    count = len(session.adapt)
    for i in np.random.default_rng(order).permutation(count) if order else range(count):
        hear(session.adapt[i][1], True)
    return 100 * np.mean([hear(frames, False) != word for word, frames in session.test])


def judge(errors):
    print("\nThe paper's orderings, by the mean gain in points and its standard error over speakers:\n")
    for better, worse in ORDERINGS:
        if better in errors and worse in errors:
            gains = (errors[worse] - errors[better]).mean(1)
            gain, spread = gains.mean(), gains.std(ddof=1) / np.sqrt(len(gains))
            verdict = (
                "holds" if gain > 2 * spread else "is reversed" if gain < -2 * spread else "is not shown"
            )
            print(f"- {better} beats {worse}: {verdict} ({gain:+.2f} +- {spread:.2f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, nargs="+", choices=range(3), default=list(words.SCORED_FOLDS))
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=list(ROWS), metavar="NAME")
    parser.add_argument("--orders", type=int, default=3, help="of the clips that are adapted on")
    parser.add_argument(
        "--float", nargs="*", choices=ROWS, default=["quasi-bayes", "regression"], metavar="NAME"
    )
    parser.add_argument("--robustness", nargs="*", choices=METHODS, default=METHODS, metavar="METHOD")
    options = parser.parse_args()
    table = Table(options.folds, options.orders)
    errors = {name: table.row(name, not callable(ROWS[name])) for name in options.rows}
    for name in options.float:
        table.row(name, False)
    judge(errors)
    for method in options.robustness:
        robustness.report(options.folds, method)


if __name__ == "__main__":
    main()
