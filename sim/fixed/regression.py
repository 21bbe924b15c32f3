"""Adaptation by regression."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.frontend import DIMENSIONS, STATICS
from stapes.generator.design.regression import Regression
from stapes.generator.words.model import MIXTURES, WORD_STATES

from ..jit import jit
from . import masking
from .decoder_search import Table
from .masking import clip, round_divide
from .ops import int32, round_shift


class Constants(NamedTuple):
    block_words: int
    state_frames: int
    visit_frames: int
    own_frames: int
    ridge_frames: int
    channel_words: int
    scale_bits: int
    least_scale_q12: int
    most_scale_q12: int
    most_surprise_q6: int
    handicap_q13: int
    most_offset_q12: int
    trust_bits: int
    most_trust_q4: int
    first_trust_q8: int
    teaching_bar_q4: int
    change_cepstra: int
    change_squares_q24: int
    change_confidence_q4: int
    change_frames: int
    opinion_frames: int
    recent_words: int
    most_repeats: int


class Adapted(NamedTuple):
    """Views of the saved words."""

    trust_q8: Ints
    repeats: Ints
    recent: Ints
    heard: Ints
    channel_q12: Ints
    scales_q12: Ints
    frames: Ints
    residuals_q12: Ints


class Voice:
    """What is known of the wearer and the microphone. It lives in `words`, and is applied to `table`."""

    def __init__(self, design: Regression, words: Ints, table: Table) -> None:
        self._c, self._basis_q10, self._table = Constants(**design.integers), design.basis_q10, table
        self._masking, self._scene = (
            masking.Constants(**design.masking.integers),
            masking.create(design.masking),
        )
        *runs, residuals = (words[field.start :][: field.size] for field in design.fields.values())
        self._adapted = Adapted._make([*runs, residuals.reshape(-1, DIMENSIONS)])
        self._offsets_q12 = np.zeros_like(self._adapted.residuals_q12)
        self._adapted.trust_q8[:] = self._c.first_trust_q8, -self._c.first_trust_q8
        self._adapted.scales_q12[:] = 4096
        self._block_words = 0
        masking.reset(self._scene)

    def observe(self, frames: Ints, features: Ints) -> None:
        ranked = np.sort(frames[:, -1])
        masking.observe(self._masking, self._scene, frames, ranked, self._adapted.channel_q12, features)
        self.fit()

    def fit(self) -> None:
        masking.fit(self._masking, self._scene, self._offsets_q12, self._adapted.scales_q12, self._table)
        self._table.peaks_q13[:-MIXTURES] -= np.repeat(self._c.handicap_q13 * self._adapted.frames, MIXTURES)

    def fit_as_trained(self) -> None:
        """The features have lost the channel, so the means lose it too."""
        offsets_q12, scales_q12 = np.zeros_like(self._offsets_q12), np.full(DIMENSIONS, 4096)
        offsets_q12[:, 1:STATICS] = -self._adapted.channel_q12
        masking.fit(self._masking, self._scene, offsets_q12, scales_q12, self._table)

    def trusts(self, confidence_q4: int) -> bool:
        return self._is_trusted(0, confidence_q4)

    def prefers(self, second_q4: int, first_q4: int) -> bool:
        return self._is_trusted(1, second_q4) and second_q4 > first_q4

    def _is_trusted(self, opinion: int, confidence_q4: int) -> bool:
        c, trust_q8 = self._c, self._adapted.trust_q8
        news_q8 = 16 * clip(confidence_q4, c.most_trust_q4) - trust_q8[opinion]
        trust_q8[opinion] += round_shift(news_q8, c.trust_bits)
        return confidence_q4 + int(trust_q8[opinion] >> 4) >= c.teaching_bar_q4

    def learn(
        self, features: Ints, word: int, path: Ints, confidence_q4: int, enrolled: bool, overruled: bool
    ) -> list[Ints]:
        """Returns its choices: if the word teaches, whether it was taken for a change."""
        c = self._c
        repeats, recent = self._adapted.repeats, self._adapted.recent[: c.recent_words]
        if word + 1 in recent:
            repeats[0] = min(repeats[0] + 1, c.most_repeats)
        else:
            repeats[0], recent[:] = 0, np.r_[word + 1, recent][:-1]
        if not enrolled and repeats[0] == c.most_repeats:
            return []
        sums = np.zeros((WORD_STATES + 1, DIMENSIONS + 1), np.int64)
        _gather(c, self._scene.means_q12, self._table, features, word, path, sums)
        familiar = self._adapted.frames.reshape(-1, WORD_STATES)[word].sum() >= WORD_STATES * c.change_frames
        telling = familiar and confidence_q4 >= c.change_confidence_q4
        changed = bool(not repeats[0] and (overruled or (telling and _is_far_off(c, sums))))
        _add(c, self._adapted, self._offsets_q12, word, sums, changed)
        self._block_words += 1
        if self._block_words == c.block_words:
            self.rebuild()
        return [np.array([changed], np.int64)]

    def rebuild(self) -> None:
        scratch = np.zeros((2, len(self._offsets_q12)), np.int64)
        _regress(self._c, self._adapted, self._basis_q10, self._offsets_q12, *scratch)
        self._block_words = 0


@jit
def _gather(
    c: Constants, means_q12: Ints, table: Table, features: Ints, word: int, path: Ints, sums: Ints
) -> None:
    """A row of errors for each of the word's states, then one of surprises. Each ends in its frames."""
    for t in range(len(path)):
        place = path[t] // MIXTURES - word * WORD_STATES
        if place < WORD_STATES:
            sums[place, -1] += 1
            sums[-1, -1] += 1
            for d in range(DIMENSIONS):
                error_q12 = clip(features[t, d] - means_q12[path[t], d], c.most_offset_q12)
                z_q6 = clip(round_shift(error_q12 * table.inverses_q10[d, path[t]], 16), c.most_surprise_q6)
                sums[place, d] += error_q12
                sums[-1, d] += z_q6 * z_q6


@jit
def _is_far_off(c: Constants, sums: Ints) -> bool:
    squares_q24 = 0
    for d in range(1, 1 + c.change_cepstra):
        squares_q24 += round_divide(sums[:-1, d].sum(), sums[-1, -1]) ** 2
    return int32(squares_q24) > c.change_squares_q24


@jit
def _add(c: Constants, adapted: Adapted, offsets_q12: Ints, word: int, sums: Ints, changed: bool) -> None:
    frames, most, first = sums[-1, -1], c.most_offset_q12, word * WORD_STATES
    adapted.heard[0] = min(adapted.heard[0] + 1, c.channel_words - 1)
    if changed:
        adapted.heard[0] = max(adapted.heard[0] >> 1, 1)
        for state in range(len(adapted.frames)):
            adapted.frames[state] >>= 1
    for d in range(DIMENSIONS):
        scale_q12, step_q12 = adapted.scales_q12[d], 0
        scale_q12 += round_shift(
            int32(scale_q12 * (round_divide(sums[-1, d], frames) - 4096)), 12 + c.scale_bits
        )
        adapted.scales_q12[d] = min(max(scale_q12, c.least_scale_q12), c.most_scale_q12)
        if 0 < d < STATICS:
            step_q12 = round_divide(sums[:-1, d].sum(), frames * (adapted.heard[0] + 1))
            adapted.channel_q12[d - 1] = clip(adapted.channel_q12[d - 1] + step_q12, most)
        for place in range(WORD_STATES):
            state, weight = first + place, min(sums[place, -1], c.visit_frames)
            heard_q12 = offsets_q12[state, d] + round_divide(sums[place, d], sums[place, -1]) - step_q12
            known_q12 = adapted.residuals_q12[state, d]
            known_q12 += round_divide((heard_q12 - known_q12) * weight, adapted.frames[state] + weight)
            adapted.residuals_q12[state, d] = clip(known_q12, most)
    for place in range(WORD_STATES):
        weight = min(sums[place, -1], c.visit_frames)
        adapted.frames[first + place] = min(adapted.frames[first + place] + weight, c.state_frames)


@jit
def _regress(
    c: Constants, adapted: Adapted, basis_q10: Ints, left_q12: Ints, weights_q6: Ints, gains_q14: Ints
) -> None:
    """Leaves the offsets in `left_q12`."""
    states, most = len(left_q12), c.most_offset_q12
    for s in range(states):
        weights_q6[s] = round_divide(64 * c.own_frames * adapted.frames[s], adapted.frames[s] + c.own_frames)
        for d in range(DIMENSIONS):
            left_q12[s, d] = adapted.residuals_q12[s, d]
    for component_q10 in basis_q10:
        energy_q6 = 64 * c.ridge_frames
        for s in range(states):
            energy_q6 += round_shift(int32(round_shift(component_q10[s] ** 2, 10) * weights_q6[s]), 10)
        for s in range(states):
            gains_q14[s] = round_divide(16 * weights_q6[s] * component_q10[s], energy_q6)
        for d in range(DIMENSIONS):
            total = 0
            for s in range(states):
                total += gains_q14[s] * left_q12[s, d]
            slope_q12 = clip(round_shift(int32(total), 14), most)
            for s in range(states):
                left_q12[s, d] = clip(left_q12[s, d] - round_shift(component_q10[s] * slope_q12, 10), most)
    for s in range(states):
        doubt_q14 = round_divide(c.own_frames << 14, adapted.frames[s] + c.own_frames)
        for d in range(DIMENSIONS):
            left_q12[s, d] = clip(
                adapted.residuals_q12[s, d] - round_shift(doubt_q14 * left_q12[s, d], 14), most
            )
