"""The decoder: which word an utterance is, whether it is one at all, and what is learned from it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Ints
from ..spec import Recognition
from ..words.model import WordModel
from .decoder_gaussians import Gaussians, quantise
from .quasi_bayes import QuasiBayes, design_quasi_bayes
from .regression import Regression, design_regression

MAX_FRAMES = 200  # of an utterance; later frames are ignored
LEAST_SWING_DB = 1  # an utterance whose energy varies less holds no word
NO_SCORE = -(2**17)  # nats: every score, and the confidence, where there is no word


class Measure(NamedTuple):
    """One piece of evidence that an utterance is a command. It is clipped to its range."""

    low: float
    high: float
    weight: float


class Gate(NamedTuple):
    """The confidence is the offset plus the weighted measures, and a command's is 0 or more."""

    offset: float
    measures: dict[str, Measure]


# benchmarks/rejection.py fits these.
GATE = Gate(
    21.22,
    {
        "distance": Measure(10, 26, -0.94),  # nats a word frame, below the peaks of the path's Gaussians
        "fit": Measure(-16, 0, 0.66),  # nats a word frame, over the best state of each frame
        "margin": Measure(0, 4, 0.63),  # nats a word frame, over the best other word or silence alone
        "dwell": Measure(0, 1, -9.9),  # the longest state's share of the word
        "skips": Measure(0, 8, -1.08),  # states held for one frame
    },
)
# Where the Gaussians follow the noise, noise alone fits any word, so a word must also stand out from it.
REGRESSION_GATE = Gate(
    6.31,
    {
        "distance": Measure(10, 26, -0.22),
        "fit": Measure(-16, 0, 0.99),
        "margin": Measure(0, 4, 0.31),
        "dwell": Measure(0, 1, -6.85),
        "skips": Measure(0, 8, -0.79),
        "contrast": Measure(0, 8, 0.78),  # nats a word frame, over silence alone
    },
)

# How far the fixed-point model may lie from a reference that follows its choices.
SCORE_BOUND_NATS_A_FRAME = 0.25  # for scores and for `regret`, plus SCORE_BOUND_SHARE of the score
SCORE_BOUND_SHARE = 0.005
CONFIDENCE_BOUND = 0.5
MEAN_BOUND_DEVIATIONS = 0.05
INVERSE_BOUND_SHARE = 0.02


class Decision(NamedTuple):
    """The fixed-point model gives the confidence and scores in Q4, and the reference as they are."""

    word: int  # -1 for an utterance that is too short or silent
    accepted: bool
    confidence: float
    scores: NDArray[Any]  # [words]: the log likelihood of each one's best path


@dataclass(frozen=True, eq=False)
class Decoder:
    words: int
    gaussians: Gaussians
    adaptation: QuasiBayes | Regression | None
    gate: Gate

    max_frames = MAX_FRAMES
    least_swing_q7 = LEAST_SWING_DB << 7
    no_score_q4 = NO_SCORE << 4
    headers = ("decoder_calls",)

    @property
    def quasi_bayes(self) -> QuasiBayes | None:
        return self.adaptation if isinstance(self.adaptation, QuasiBayes) else None

    @property
    def regression(self) -> Regression | None:
        return self.adaptation if isinstance(self.adaptation, Regression) else None

    @property
    def frames_a_score(self) -> int:
        """A frame's scores stand for so many frames. That pays for fitting the Gaussians to the noise."""
        return 2 if self.regression else 1

    def scored(self, features: NDArray[Any]) -> NDArray[Any]:
        """The features as the search sees them."""
        return np.repeat(features[:: self.frames_a_score], self.frames_a_score, 0)[: len(features)]

    @property
    def gate_q8(self) -> Ints:
        """[measures, 3]: low, high and weight."""
        return quantise(np.array(list(self.gate.measures.values())), 8)

    @property
    def gate_offset_q16(self) -> int:
        return round(self.gate.offset * 2**16)

    @property
    def sources(self) -> tuple[str, ...]:
        learner = ["masking", "regression"] if self.regression else ["quasi_bayes"] * bool(self.quasi_bayes)
        return ("decoder", "decoder_search", *learner)

    @property
    def adapted_words(self) -> int:
        """The size of the saved state, in int32."""
        return sum(field.size for field in self.adaptation.fields.values()) if self.adaptation else 0


def design_decoder(model: WordModel, settings: Recognition) -> Decoder:
    if settings.adaptation == "regression":
        regression = design_regression(model.raw, settings.block_words)
        return Decoder(len(model.labels), regression.masking.gaussians, regression, REGRESSION_GATE)
    gaussians = Gaussians.of(model.normalised)
    adapts = settings.adaptation == "quasi-bayes"
    adaptation = design_quasi_bayes(model, gaussians.units, settings, MAX_FRAMES) if adapts else None
    return Decoder(len(model.labels), gaussians, adaptation, GATE)
