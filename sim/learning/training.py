"""Gradient descent on the reference rule, through the band filter.

A scene is heard in pieces, some steps apart, and the rule's memory carries over. So the network learns both
how to start and how to go on.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stapes.generator.arrays import Floats
from stapes.generator.design.analysis import design_analysis
from stapes.generator.design.bands import design_bands
from stapes.generator.design.framing import design_framing
from stapes.generator.design.network import CELLS, HOP, MAX_WEIGHT, SAMPLE_RATE_HZ, SHAPES, Weights
from stapes.generator.spec import Device

from ..reference.learned import Memory, at_rest, presences
from . import engine, loss
from .scenes import LENGTH, Scene, Scenes
from .soap import Soap

BATCH = 16
PIECE = LENGTH // 4
FLOOR = 10 ** (-30 / 20)
LEARNING_RATE = 8e-3
DECAY = 0.01
_OVERLAP = 4 * HOP  # of the piece before, to fill the frame and the filter
_STOCK = 256
_BLOCK = Device().block_samples
_ANALYSIS = design_analysis(design_framing(SAMPLE_RATE_HZ, _BLOCK), narrow=True, wide=False)
_BANDS = design_bands(_ANALYSIS, _BLOCK, FLOOR)


class Scores(NamedTuple):
    quality: Any
    intelligibility: Any
    snr_db: Any
    spectral_error: Any
    kept_db: Any


SPEECH_WORTH = Scores(quality=1, intelligibility=4, snr_db=0.06, spectral_error=-3, kept_db=0)
# Silencing an alarm must cost far more than passing a cricket, so that in doubt a sound is kept.
TONAL_WORTH = Scores(quality=0, intelligibility=0, snr_db=0.04, spectral_error=-1.5, kept_db=0.3)


def _scores(weights: Weights, memory: Memory, piece: Any) -> tuple[Memory, Scores]:
    skipped = _OVERLAP // HOP
    levels: Any = engine.levels(_ANALYSIS, piece.heard)[:, skipped:].swapaxes(0, 1)
    memory, presence = presences(weights, memory, levels, jnp, jax.lax.scan)
    gains = jnp.pad(FLOOR + (1 - FLOOR) * presence.swapaxes(0, 1), [(0, 0), (skipped, 0), (0, 0)], "edge")
    out = engine.filtered(_BANDS, gains, piece.heard / piece.scale[:, None])[:, _OVERLAP:]
    pair = piece.wanted[:, _OVERLAP:][:, : out.shape[1]], out
    # The frame that the other measures use, so that they share their spectra.
    envelopes = loss.intelligibility(*pair, frame=512)
    others = (measure(*pair) for measure in (loss.snr_db, loss.spectral_error, loss.kept_db))
    return memory, Scores(loss.quality(*pair), envelopes, *others)


def _loss(weights: Weights, memory: Memory, piece: Scene) -> tuple[Array, Memory]:
    memory, scores = _scores(weights, memory, piece)
    worths = jnp.where(piece.is_speech, jnp.array(SPEECH_WORTH)[:, None], jnp.array(TONAL_WORTH)[:, None])
    return -(worths * jnp.array(scores)).sum(axis=0).mean(), memory


_gradient = jax.jit(jax.grad(_loss, has_aux=True))
_compiled_scores = jax.jit(_scores)


def _pieces(scene: Scene) -> Iterator[Scene]:
    wanted, heard = (np.pad(x, (_OVERLAP, 0)) for x in (scene.wanted, scene.heard))
    for start in range(0, LENGTH, PIECE):
        span = slice(start, start + _OVERLAP + PIECE)
        yield scene._replace(wanted=wanted[span], heard=heard[span])


def _stacked(items: Iterable[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.array(leaves, np.float32), *items)


def _initial(random: np.random.Generator) -> Weights:
    weights = Weights(*(random.normal(0, 0.6 / np.sqrt(shape[1]), shape) for shape in SHAPES.values()))
    weights.cells[:CELLS, -1] = np.linspace(-4.5, 1, CELLS)  # memories from 4 ms to 0.4 s
    weights.direct[:] = 1
    return weights


def train(speech: Sequence[Floats], noise: Sequence[Floats], steps: int, seed: int) -> Iterator[Weights]:
    """The weights after each step."""
    random = np.random.default_rng(seed)
    weights, optimisers = _initial(random), [Soap(shape) for shape in SHAPES.values()]
    scenes = Scenes(speech, noise, random, min(_STOCK, 4 + steps // 8))
    waiting: deque[tuple[list[Scene], Memory]] = deque()
    for step in range(steps):
        # New scenes join at the pace at which old ones end, so that each batch has pieces of every age.
        while len(waiting) < min(BATCH + step * BATCH // 4, 8 * BATCH):
            waiting.insert(random.integers(len(waiting) + 1), (list(_pieces(scenes.make())), at_rest()))
        rests, memories = zip(*(waiting.popleft() for _ in range(BATCH)), strict=True)
        batch = _stacked(memories), _stacked(rest.pop(0) for rest in rests)
        slopes, after = jax.device_get(_gradient(weights, *batch))
        waiting.extend(
            (rest, jax.tree.map(lambda x, i=i: x[i], after)) for i, rest in enumerate(rests) if rest
        )

        size = np.sqrt(sum(np.sum(slope.astype(float) ** 2) for slope in slopes))
        rate = LEARNING_RATE * min((step + 1) / 50, 1, (steps - step) / (0.7 * steps))
        if 0 < size < np.inf:
            # At one size, so that no rare batch swamps the optimiser's averages.
            moves = (o.direction(slope / size) for o, slope in zip(optimisers, slopes, strict=True))
            moved = (w - rate * (move + DECAY * w) for w, move in zip(weights, moves, strict=True))
            weights = Weights(*(w.clip(-MAX_WEIGHT, MAX_WEIGHT) for w in moved))
        yield weights


def validate(
    candidates: Sequence[Weights],
    speech: Sequence[Floats],
    noise: Sequence[Floats],
    batches: int,
    spoken: bool,
) -> list[Scores]:
    """The mean scores of each on the same scenes: of speech, or else of music and alarms."""
    scenes = Scenes(speech, noise, np.random.default_rng(0), 8 * batches)
    results: list[list[Scores]] = [[] for _ in candidates]
    for _ in range(batches):
        chosen = (scene for scene in iter(scenes.make, None) if scene.is_speech == spoken)
        pieces = list(map(_stacked, zip(*(_pieces(next(chosen)) for _ in range(BATCH)), strict=True)))
        for weights, result in zip(candidates, results, strict=True):
            memory = _stacked([at_rest()] * BATCH)
            for piece in pieces:
                memory, scores = _compiled_scores(weights, memory, piece)
                result.append(scores)
    return [Scores(*np.mean(result, axis=(0, 2)).tolist()) for result in results]
