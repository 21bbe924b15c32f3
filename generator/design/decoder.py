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

MAX_FRAMES = 200  # of an utterance; later frames are ignored
LEAST_SWING_DB = 1  # an utterance whose energy varies less holds no word
NO_SCORE = -(2**17)  # nats: every score, and the confidence, where there is no word


class Measure(NamedTuple):
    """One piece of evidence that an utterance is a command. It is clipped to its range."""

    low: float
    high: float
    weight: float


# The confidence is GATE_OFFSET plus the weighted measures, and a command's is 0 or more.
# benchmarks/rejection.py fits these.
GATE = {
    "distance": Measure(10, 26, -0.94),  # nats a word frame, below the peaks of the path's Gaussians
    "fit": Measure(-16, 0, 0.66),  # nats a word frame, over the best state of each frame
    "margin": Measure(0, 4, 0.63),  # nats a word frame, over the best other word or silence alone
    "dwell": Measure(0, 1, -9.9),  # the longest state's share of the word
    "skips": Measure(0, 8, -1.08),  # states held for one frame
}
GATE_OFFSET = 21.22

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
    adaptation: QuasiBayes | None

    max_frames = MAX_FRAMES
    least_swing_q7 = LEAST_SWING_DB << 7
    no_score_q4 = NO_SCORE << 4
    gate_names = tuple(GATE)
    headers = ("decoder_calls",)

    @property
    def gate_q8(self) -> Ints:
        """[measures, 3]: low, high and weight."""
        return quantise(np.array(list(GATE.values())), 8)

    @property
    def gate_offset_q16(self) -> int:
        return round(GATE_OFFSET * 2**16)

    @property
    def sources(self) -> tuple[str, ...]:
        return ("decoder", "decoder_search", *(["quasi_bayes"] if self.adaptation else []))

    @property
    def adapted_words(self) -> int:
        """The size of the saved state, in int32."""
        return self.adaptation.adapted_words if self.adaptation else 0


def design_decoder(model: WordModel, settings: Recognition) -> Decoder:
    gaussians = Gaussians.of(model.normalised)
    adapts = settings.adaptation == "quasi-bayes"
    adaptation = design_quasi_bayes(model, gaussians.units, settings, MAX_FRAMES) if adapts else None
    return Decoder(len(model.labels), gaussians, adaptation)
