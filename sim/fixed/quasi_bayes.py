"""Quasi-Bayes adaptation of a tree of biases and variance ratios. Leaves' sums are in Q10, nodes' in Q5."""

from typing import NamedTuple

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.decoder_gaussians import Gaussians
from stapes.generator.design.frontend import DIMENSIONS
from stapes.generator.design.quasi_bayes import (
    LEAF_FRAMES,
    MOST_BIAS,
    MOST_LEAD,
    MOST_RESIDUAL,
    SUM_LIMIT,
    QuasiBayes,
)
from stapes.generator.words.model import RATIO_FRAMES

from ..jit import jit
from .decoder_search import Table
from .ops import bit_length, exp2_q14, int16, int32, log2_q9, round_shift

RULES = ("bottom-up", "confidence", "description-length")
_CONFIDENCE, _LENGTH = 1, 2
LN2_Q14 = 11357


class Adapted(NamedTuple):
    """Views of the adapted state's fields. Those that the design leaves out are empty."""

    weight: Ints
    matched: Ints
    speakers: Ints
    frames: Ints
    leads: Ints
    precisions: Ints
    shifts: Ints
    squares: Ints


class State(NamedTuple):
    least_frames: int
    anchor: int
    share_q12: int
    leaf_of: Ints
    paths: Ints
    first_leaves: Ints
    end_leaves: Ints
    children: Ints
    match_nodes: Ints
    taus_q5: Ints
    biases_q12: Ints
    ratios_q11: Ints
    means_q12: Ints
    inverses_q10: Ints
    peaks_q13: Ints


def create(design: QuasiBayes, trained: Gaussians) -> State:
    return State(*(getattr(design if hasattr(design, name) else trained, name) for name in State._fields))


def view(design: QuasiBayes, words: Ints) -> Adapted:
    return Adapted(**{name: words[f.start : f.start + f.size] for name, f in design.fields.items()})


@jit
def _clip(x: int, most: int) -> int:
    return min(max(x, -most), most)


@jit
def _quotient_q12(a: int, b: int) -> int:
    """a / b within +-2, or 0 if b is."""
    if b == 0:
        return 0
    shift = max(bit_length(b) - 17, 0)
    size = (min(abs(a), MOST_BIAS * b) >> shift << 12) // (b >> shift)
    return -size if a < 0 else size


@jit
def _scale_leaf(adapted: Adapted, leaf: int, factor_q15: int) -> None:
    adapted.frames[leaf] = min(adapted.frames[leaf] * factor_q15 >> 15, LEAF_FRAMES << 10)
    if len(adapted.leads):
        adapted.leads[leaf] = _clip(int32(adapted.leads[leaf]) * factor_q15 >> 15, SUM_LIMIT)
    for sums in (adapted.precisions, adapted.shifts, adapted.squares):
        for i in range(leaf * DIMENSIONS, (leaf + 1) * DIMENSIONS):
            sums[i] = _clip(int32(sums[i]) * factor_q15 >> 15, SUM_LIMIT)


@jit
def forget(adapted: Adapted, forgetting_q15: int) -> None:
    if len(adapted.weight):
        adapted.weight[0] = adapted.weight[0] * forgetting_q15 >> 15
    for leaf in range(len(adapted.frames)):
        _scale_leaf(adapted, leaf, forgetting_q15)


@jit
def learn(state: State, adapted: Adapted, features: Ints, path: Ints, leads_q8: Ints) -> None:
    for t, g in enumerate(path):
        leaf = state.leaf_of[g]
        adapted.frames[leaf] += 1 << 10
        if len(adapted.leads):
            adapted.leads[leaf] += _clip(leads_q8[t], MOST_LEAD << 8) >> 2
        for d in range(DIMENSIONS):
            inverse, i = state.inverses_q10[g, d], leaf * DIMENSIONS + d
            y_q10 = round_shift(int32((features[t, d] - state.means_q12[g, d]) * inverse), 12)
            y_q10 = _clip(y_q10, MOST_RESIDUAL << 10)
            adapted.precisions[i] += round_shift(inverse * inverse, 10)
            adapted.shifts[i] += round_shift(inverse * y_q10, 10)
            adapted.squares[i] += round_shift(y_q10 * y_q10, 10)
    for leaf, frames in enumerate(adapted.frames):
        _scale_leaf(adapted, leaf, (LEAF_FRAMES << 22) // (max(frames, LEAF_FRAMES << 10) >> 3))


@jit
def _total(state: State, sums: Ints, node: int, stride: int = 1, d: int = 0) -> int:
    total = 0
    for leaf in range(state.first_leaves[node], state.end_leaves[node]):
        total += round_shift(sums[leaf * stride + d], 5)
    return total


@jit
def _sums(state: State, adapted: Adapted, node: int, d: int) -> tuple[int, int, int]:
    return (
        _total(state, adapted.precisions, node, DIMENSIONS, d),
        _total(state, adapted.shifts, node, DIMENSIONS, d),
        _total(state, adapted.squares, node, DIMENSIONS, d),
    )


@jit
def _misfit(sums: tuple[int, int, int], bias_q12: int) -> int:
    a, b, c = sums
    return int32(c - int32(bias_q12 * int32(2 * b - (bias_q12 * a >> 12)) >> 12))


@jit
def _prior(state: State, adapted: Adapted, table: Ints, node: int, d: int) -> int:
    if not len(adapted.speakers):
        return int(table[0, node, d])
    total = 0
    for speaker in adapted.speakers:
        total += table[speaker, node, d]
    return total * state.share_q12 >> 12


@jit
def _estimate(state: State, adapted: Adapted, node: int, transform: Ints) -> None:
    """The node's bias in Q12, and log2 of its deviation's ratio in Q9."""
    weight_q15 = adapted.weight[0] >> 9 if len(adapted.weight) else 0
    prior_frames = (RATIO_FRAMES << 5) * weight_q15 >> 15
    log_frames = log2_q9(prior_frames + _total(state, adapted.frames, node))
    for d in range(DIMENSIONS):
        sums = _sums(state, adapted, node, d)
        tau, m = state.taus_q5[node, d] * weight_q15 >> 15, _prior(state, adapted, state.biases_q12, node, d)
        bias = _quotient_q12(sums[1] + (tau * m >> 12), sums[0] + tau)
        u = prior_frames * _prior(state, adapted, state.ratios_q11, node, d) >> 11
        u = int32(u + _misfit(sums, bias) + ((tau * (bias - m) >> 12) * (bias - m) >> 12))
        transform[0, d] = bias
        transform[1, d] = min(max(round_shift(log2_q9(max(u, 1)) - log_frames, 1), -512), 768)


@jit
def _match_speakers(state: State, adapted: Adapted, misfits: Ints) -> None:
    for node in state.match_nodes:
        for d in range(DIMENSIONS):
            sums = _sums(state, adapted, node, d)
            for speaker in range(len(misfits)):
                misfits[speaker] += _misfit(sums, state.biases_q12[speaker, node, d])


@jit
def _enough(state: State, adapted: Adapted, node: int) -> bool:
    return _total(state, adapted.frames, node) >= state.least_frames << 5


@jit
def _length(state: State, adapted: Adapted, node: int, transform: Ints) -> int:
    """Twice the description length of the node's frames under a transform, in Q5."""
    frames = _total(state, adapted.frames, node)
    every = _total(state, adapted.frames, 0) + _total(state, adapted.frames, 1)
    length = DIMENSIONS * ((log2_q9(every) - 5 * 512) * LN2_Q14 >> 17)
    for d in range(DIMENSIONS):
        root_q13 = exp2_q14(-transform[1, d] - 512)
        misfit = _clip(_misfit(_sums(state, adapted, node, d), transform[0, d]), SUM_LIMIT)
        length += int32(misfit * (root_q13 * root_q13 >> 14) >> 12)
        length += frames * (transform[1, d] * LN2_Q14 >> 10) >> 12
    return length


@jit
def _find_splits(state: State, adapted: Adapted, transform: Ints, shortest: Ints, split: Ints) -> None:
    for node in range(len(split) - 1, -1, -1):
        split[node] = 0
        if _enough(state, adapted, node):
            _estimate(state, adapted, node, transform)
            shortest[node] = _length(state, adapted, node, transform)
            first = state.children[node]
            if first:
                parts = 0
                for child in range(first, first + 2):
                    if _enough(state, adapted, child):
                        parts += shortest[child]
                    else:
                        parts += _length(state, adapted, child, transform)
                split[node] = parts < shortest[node]
                shortest[node] = min(parts, shortest[node])


@jit
def _select(state: State, adapted: Adapted, leaf: int, rule: int, deepest: int, split: Ints) -> int:
    chosen, highest = -1, -(1 << 31)
    for node in state.paths[leaf, : deepest + 1]:
        if not _enough(state, adapted, node):
            break
        if rule == _CONFIDENCE:
            lead = _quotient_q12(_total(state, adapted.leads, node), _total(state, adapted.frames, node))
            if lead <= highest:
                continue
            highest = lead
        chosen = node
        if rule == _LENGTH and not split[node]:
            break
    return chosen


@jit
def _adapt(
    state: State, adapted: Adapted, rule: int, deepest: int, table: Table, transform: Ints, tree: Ints
) -> None:
    shortest, split, nodes = tree[0], tree[1], tree[2]
    if rule == _LENGTH:
        _find_splits(state, adapted, transform, shortest, split)
    for leaf in range(len(state.paths)):
        nodes[leaf] = _select(state, adapted, leaf, rule, deepest, split)
        transform[:] = 0
        if nodes[leaf] >= 0:
            _estimate(state, adapted, nodes[leaf], transform)
        for g in range(len(state.leaf_of)):
            if state.leaf_of[g] == leaf and g != state.anchor:
                log_scale = 0
                for d in range(DIMENSIONS):
                    inverse = int16(
                        round_shift(state.inverses_q10[g, d] * exp2_q14(-transform[1, d] - 512), 13)
                    )
                    table.inverses_q10[d, g] = inverse
                    table.centres_q6[d, g] = (
                        int16((state.means_q12[g, d] + transform[0, d]) * inverse >> 15) >> 1
                    )
                    log_scale += transform[1, d]
                table.peaks_q13[g] = state.peaks_q13[g] - (log_scale * LN2_Q14 >> 10)


def adapt(state: State, adapted: Adapted, rule: str, deepest: int, table: Table) -> list[Ints]:
    """Rebuild the table. Returns the choices: the nearest speakers if they were due, and each leaf's node."""
    choices = []
    if len(adapted.matched) and not adapted.matched[0] and _total(state, adapted.frames, 0):
        misfits = np.zeros(len(state.biases_q12), np.int64)
        _match_speakers(state, adapted, misfits)
        adapted.matched[0], adapted.speakers[:] = (
            1,
            np.argsort(misfits, kind="stable")[: len(adapted.speakers)],
        )
        choices.append(adapted.speakers.copy())
    tree = np.zeros((3, len(state.children)), np.int64)
    _adapt(state, adapted, RULES.index(rule), deepest, table, np.zeros((2, DIMENSIONS), np.int64), tree)
    return [*choices, tree[2, : len(state.paths)]]
