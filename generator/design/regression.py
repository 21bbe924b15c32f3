"""Adaptation by regression: each state's offset is predicted from those of the states that sound like it.

All that is learned describes speech at one level and without noise, so it holds when the noise changes.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..words.model import MIXTURES, WORD_STATES, Hmms
from .decoder_gaussians import FEATURE_BITS, quantise
from .decoder_state import Field, lay_out
from .frontend import DIMENSIONS, STATICS
from .masking import MOST_RESIDUAL, Masking

STATE_FRAMES = 40  # that a state remembers
VISIT_FRAMES = 16  # the most that one word counts for in a state
OWN_FRAMES = 15  # with so many, a state's own mean counts as much as the regression
RIDGE_FRAMES = 100  # at least 50, for the sums to fit 32 bits
MOST_BASIS = 8
CHANNEL_WORDS = 12  # that the channel remembers
SCALE_BITS = 5  # the variances' scales remember 2^5 words
SCALE_RANGE = (0.5, 2)
MOST_SURPRISE = 3  # deviations
# A state that has heard the wearer fits all of the wearer's speech better, so it would take the words of
# states that have not, and keep them. It pays for that in proportion to its frames.
HANDICAP = 1 / STATE_FRAMES  # nats on each frame's score, for each frame that the state remembers

# A word teaches if its confidence plus the trust, a running mean of confidences, reaches the bar.
TRUST_BITS = 3
MOST_TRUST = 8
FIRST_TRUST = 8
TEACHING_BAR = 0
# A run that stays among the last few different words stops teaching: it would repeat its errors too.
RECENT_WORDS = 3
MOST_REPEATS = 6

# A confident word whose broad spectrum is far off suggests a new wearer or microphone. The channel then
# forgets half of its words, and every state half of its frames.
CHANGE_CEPSTRA = 4  # from c1 on
CHANGE_SQUARE = 0.15  # of their mean errors, in standard units, on average
CHANGE_CONFIDENCE = 1
CHANGE_FRAMES = 8  # that its states must hold on average: a word not yet learned may be far off by itself

# To a model that knows one voice well, a new wearer's words can sound no better than talk. So a sound that
# is not trusted gets a second opinion from the model as trained, which has a trust of its own. If that is
# the more confident, it teaches, and is taken for a change too.
OPINION_FRAMES = 140  # longer sounds get none, which bounds the longest poll


@dataclass(frozen=True, eq=False)
class Regression:
    masking: Masking
    block_words: int
    basis_q10: Ints  # [components, the words' states]: a constant, then the means' principal components

    @property
    def words(self) -> int:
        return len(self.basis_q10[0]) // WORD_STATES

    @property
    def recent_words(self) -> int:
        return min(RECENT_WORDS, self.words - 1)

    @property
    def integers(self) -> dict[str, int]:
        return {
            "block_words": self.block_words,
            "state_frames": STATE_FRAMES,
            "visit_frames": VISIT_FRAMES,
            "own_frames": OWN_FRAMES,
            "ridge_frames": RIDGE_FRAMES,
            "channel_words": CHANNEL_WORDS,
            "scale_bits": SCALE_BITS,
            "least_scale_q12": self.fields["scales"].low,
            "most_scale_q12": self.fields["scales"].high,
            "most_surprise_q6": MOST_SURPRISE << 6,
            "handicap_q13": round(HANDICAP * 2**13),
            "most_offset_q12": self.fields["residuals"].high,
            "trust_bits": TRUST_BITS,
            "most_trust_q4": MOST_TRUST << 4,
            "first_trust_q8": FIRST_TRUST << 8,
            "teaching_bar_q4": TEACHING_BAR << 4,
            "change_cepstra": CHANGE_CEPSTRA,
            "change_squares_q24": round(CHANGE_CEPSTRA * CHANGE_SQUARE * 2**24),
            "change_confidence_q4": CHANGE_CONFIDENCE << 4,
            "change_frames": CHANGE_FRAMES,
            "opinion_frames": OPINION_FRAMES,
            "recent_words": self.recent_words,
            "most_repeats": MOST_REPEATS,
        }

    @property
    def fields(self) -> dict[str, Field]:
        """The layout of the adapted state, which is int16. Any values in these ranges are safe together."""
        states, most = self.basis_q10.shape[1], MOST_RESIDUAL << FEATURE_BITS
        least_scale, most_scale = (round(scale * 4096) for scale in SCALE_RANGE)
        return lay_out(
            {
                "trust": (2, -MOST_TRUST << 8, MOST_TRUST << 8),  # Q8: in the first opinion, and the second
                "repeats": (1, 0, MOST_REPEATS),
                "recent": (RECENT_WORDS, 0, self.words),  # the newest first, counted from 1
                "heard": (1, 0, CHANNEL_WORDS - 1),
                "channel": (STATICS - 1, -most, most),  # Q12, from c1 on
                "scales": (DIMENSIONS, least_scale, most_scale),  # Q12, of the variances
                "frames": (states, 0, STATE_FRAMES),
                "residuals": (states * DIMENSIONS, -most, most),  # Q12: each state's mean, less the trained
            }
        )


def design_regression(hmms: Hmms, block_words: int) -> Regression:
    masking = Masking.of(hmms)
    trained = masking.gaussians
    means = (np.exp(trained.log_weights)[:, None] * trained.means).reshape(-1, MIXTURES, DIMENSIONS).sum(1)
    deviations = np.sqrt(np.mean(trained.inverses[:-MIXTURES] ** -2.0, 0))
    components = _principal_components(means[:-1] / deviations)
    basis = np.clip(np.vstack([np.ones(len(means) - 1), components]), -MOST_BASIS, MOST_BASIS)
    return Regression(masking, block_words, quantise(basis, 10))


def _principal_components(points: Floats) -> Floats:
    """The largest first, each at its own size, so that the ridge holds the small ones back most."""
    points = points - points.mean(0)
    axes = np.linalg.svd(points, full_matrices=False)[2][: len(points) - 1]
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(1)])[:, None]  # the same on any machine
    components: Floats = axes @ points.T / max(points.std(), 1e-6)
    return components
