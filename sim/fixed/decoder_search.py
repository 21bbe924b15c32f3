"""Scores an utterance under every word, and aligns it with one."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.decoder import MAX_FRAMES, Decoder
from stapes.generator.design.frontend import DIMENSIONS
from stapes.generator.words.model import MIXTURES, WORD_STATES

from ..jit import jit
from .ops import int16, int32, round_shift

UNREACHED = -(1 << 30)


class Table(NamedTuple):
    """The Gaussians as they are scored. Dimensions come first, so that the loop over Gaussians vectorises."""

    inverses_q10: Ints
    centres_q6: Ints
    peaks_q13: Ints


class State(NamedTuple):
    stay_q8: Ints
    leave_q8: Ints
    densities_q13: Ints  # frames x gaussians
    emissions_q8: Ints  # frames x states
    tracks_q8: Ints  # words x (its states, then silence)
    moves: Ints  # frames x words: a bit for each place that was entered
    scores_q8: Ints


def trained_table(design: Decoder) -> Table:
    trained = design.gaussians
    return Table(
        trained.inverses_q10.T.astype(np.int16, order="C"),
        trained.centres_q6.T.astype(np.int16, order="C"),
        trained.peaks_q13.astype(np.int32),
    )


def create(design: Decoder) -> State:
    trained = design.gaussians
    return State(
        trained.stay_q8,
        trained.leave_q8,
        np.zeros((MAX_FRAMES, len(trained.means)), np.int32),
        np.zeros((MAX_FRAMES, len(trained.log_stay)), np.int32),
        np.zeros((design.words, WORD_STATES + 1), np.int64),
        np.zeros((MAX_FRAMES, design.words), np.int64),
        np.zeros(design.words, np.int64),
    )


@jit
def normalise(frames: Ints, gains_q6: Ints, features: Ints) -> None:
    for d in range(DIMENSIONS):
        total = 0
        for t in range(len(frames)):
            total += frames[t, d]
        offset = int32((total * 64 // len(frames)) * gains_q6[d] >> 6)
        for t in range(len(frames)):
            features[t, d] = min(
                max(round_shift(int32(frames[t, d] * gains_q6[d] - offset), 6), -32768), 32767
            )


@jit
def _square(x: int, inverse_q10: int, centre_q6: int) -> int:
    # Neither term passes 2^14, so the narrowing changes nothing; it lets the compiler use 16-bit lanes.
    z_q6 = np.int16(np.int16(np.int32(x * inverse_q10) >> 16) - centre_q6)
    z_q6 = min(max(z_q6, np.int16(-512)), np.int16(511))
    return z_q6 * z_q6  # type: ignore[return-value]


@jit
def _emit(table: Table, x: Ints, densities: Ints, emissions: Ints) -> None:
    for g in range(len(densities)):
        densities[g] = table.peaks_q13[g]
    for d in range(0, DIMENSIONS, 2):
        x0, inverses0, centres0 = x[d], table.inverses_q10[d], table.centres_q6[d]
        x1, inverses1, centres1 = x[d + 1], table.inverses_q10[d + 1], table.centres_q6[d + 1]
        for g in range(len(densities)):
            densities[g] -= _square(x0, inverses0[g], centres0[g]) + _square(x1, inverses1[g], centres1[g])
    for state in range(len(emissions)):
        emissions[state] = max(densities[MIXTURES * state], densities[MIXTURES * state + 1]) >> 5


@jit
def search(state: State, table: Table, features: Ints) -> int:
    """Fill in every word's score, and return that of silence alone."""
    stay, leave, silent = state.stay_q8, state.leave_q8, 0
    state.tracks_q8[:] = UNREACHED
    for t in range(len(features)):
        emissions = state.emissions_q8[t]
        _emit(table, features[t], state.densities_q13[t], emissions)
        entry = silent + leave[-1] if t else 0
        silent = int32(silent + (stay[-1] if t else 0) + emissions[-1])
        for word in range(len(state.tracks_q8)):
            track, arriving, moves = state.tracks_q8[word], entry, 0
            for place in range(WORD_STATES + 1):
                at = word * WORD_STATES + place if place < WORD_STATES else len(stay) - 1
                staying, leaving = track[place] + stay[at], track[place] + leave[at]
                moves |= (arriving > staying) << place
                track[place] = max(arriving, staying) + emissions[at]
                arriving = leaving
            state.moves[t, word] = moves
    for word in range(len(state.tracks_q8)):
        state.scores_q8[word] = int32(max(state.tracks_q8[word, -2], state.tracks_q8[word, -1]))
    return silent


@jit
def align(state: State, word: int, path: Ints) -> None:
    """The Gaussian of each frame, on the word's best path."""
    place = WORD_STATES - 1 + (state.tracks_q8[word, -1] > state.tracks_q8[word, -2])
    for t in range(len(path) - 1, -1, -1):
        at = word * WORD_STATES + place if 0 <= place < WORD_STATES else len(state.stay_q8) - 1
        densities = state.densities_q13[t]
        path[t] = int16(MIXTURES * at + (densities[MIXTURES * at + 1] > densities[MIXTURES * at]))
        if place >= 0:
            place -= state.moves[t, word] >> place & 1


@jit
def find_leads(state: State, word: int, path: Ints, leads_q8: Ints) -> None:
    """By how much each frame's state beats every state of the other words; 0 if there are none."""
    for t in range(len(path)):
        emissions, rival = state.emissions_q8[t], UNREACHED
        for at in range(len(emissions) - 1):
            if at // WORD_STATES != word:
                rival = max(rival, emissions[at])
        leads_q8[t] = emissions[path[t] // MIXTURES] - rival if rival > UNREACHED else 0


@jit
def weigh(state: State, table: Table, word: int, path: Ints, silent_q8: int, gate_q8: Ints) -> int:
    """The gate's weighted measures, in Q16."""
    ceiling, distance, runner_up = 0, 0, silent_q8
    for t in range(len(path)):
        emissions = state.emissions_q8[t]
        best = emissions[0]
        for at in range(len(emissions)):
            best = max(best, emissions[at])
        ceiling += best
        if path[t] // MIXTURES < len(emissions) - 1:
            distance += table.peaks_q13[path[t]] - state.densities_q13[t, path[t]] >> 5
    for other in range(len(state.scores_q8)):
        if other != word:
            runner_up = max(runner_up, state.scores_q8[other])
    frames = longest = skips = 0
    for place in range(WORD_STATES):
        held = 0
        for t in range(len(path)):
            held += path[t] // MIXTURES == word * WORD_STATES + place
        frames, longest, skips = frames + held, max(longest, held), skips + (held == 1)
    score, total = state.scores_q8[word], 0
    sums_q8 = (
        distance,
        score - ceiling,
        score - runner_up,
        longest << 8,
        skips * frames << 8,
        score - silent_q8,
    )
    for i in range(len(gate_q8)):
        total += gate_q8[i, 2] * min(max(int32(sums_q8[i]) // frames, gate_q8[i, 0]), gate_q8[i, 1])
    return int32(total)
