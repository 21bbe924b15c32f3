"""The guard, the shadow and the canceller that follows it, against their references, tick by tick.

One decision taken the other way at a threshold would part the two for good. So in each tick the reference's
measures are compared with the model's; it then decides on the model's, and starts from the model's weights.
"""

from collections.abc import Callable
from dataclasses import astuple

import numpy as np

from stapes.generator.arrays import Floats, Ints
from stapes.generator.design.chain import Design
from stapes.generator.design.shadow import EXTRA_BITS, FRAME

from ..fixed.chain import Passage
from ..probes import Row
from ..reference.chain import ReferenceModel
from ..reference.guard import Sound

_MEASURE_TOLERANCE_DB = -24  # of an octave, or of a correlation of 1
_CEILING_TOLERANCE_DB = -45
_LEARNING_TOLERANCE_DB = -24  # of the weights' change in a tick
_CLEAR = 16  # steps. In a tick with less, the shadow mostly hears its own rounding, so it is left out
_ROUNDING_STEPS = 3  # of a weight, in a tick


class TrackingComparison:
    """`add` takes a name, the model's values, the reference's, a scale, a tolerance and rounding steps."""

    def __init__(self, design: Design, reference: ReferenceModel, row: Row, add: Callable[..., None]) -> None:
        assert design.stages.guard
        self._reference, self._add, self._tick_blocks = reference, add, design.stages.guard.tick_blocks
        self._columns = {(probe.stage, probe.member): probe.columns for probe in row.probes}
        self._rows = np.zeros((0, len(row.values)), np.int32)
        self._last_out, self._restarts = np.zeros(design.device.block_samples), 0

    def see(self, passage: Passage) -> None:
        rows = np.concatenate([self._rows, passage.trace])
        whole = len(rows) - len(rows) % self._tick_blocks
        for start in range(0, whole, self._tick_blocks):
            self._tick(rows[start : start + self._tick_blocks])
        self._rows = rows[whole:]

    def _tick(self, rows: Ints) -> None:
        guard, shadow, canceller = self._reference.guard, self._reference.shadow, self._reference.canceller
        assert guard

        def signal(stage: str, member: str = "out") -> Floats:
            return rows[:, self._columns[stage, member]].ravel().astype(float)

        def last(stage: str, *members: str) -> Floats:
            return np.concatenate([rows[-1, self._columns[stage, member]] for member in members]).astype(
                float
            )

        heard, played = signal("controls"), signal("limiter", "")
        cancelled = signal("canceller") if canceller else heard
        if shadow and canceller:
            scale = shadow.unit * 2**EXTRA_BITS
            canceller.load(scale * np.floor(shadow.followed[::-1] / scale + 0.5))
            earlier, self._last_out = np.split(np.concatenate([self._last_out, played]), [len(played)])
            self._add("canceller", cancelled, canceller.process(heard, earlier), np.zeros(0))
            before = np.concatenate([shadow.weights, shadow.followed]) / shadow.unit
            shadow.listen(guard, np.array([heard, cancelled, played]))

        members = "level_q9", "pair_q9", "tilt_q9", "loudness", "purity_q16", "tonality_q16"
        measures = last("guard", *members) / [512, 512, 512, 1, 65536, 65536]
        self._measures("guard's measures", measures, np.array(astuple(guard.measure(cancelled, played))))
        gain, ceiling = last("limiter", "gain_q30")[0], last("controls", "ceiling_q30")[0]
        clipped = bool(np.isin(heard, (-32768, 32767)).any())  # the compared trials have no trim
        guard.decide(Sound(*measures), gain / 2**30, gain < ceiling, clipped, bool(shadow and shadow.hinted))
        ceiling = last("guard", "ceiling_q30") / 2**30
        self._add("guard", ceiling, np.array([guard.ceiling]), np.ones(1), _CEILING_TOLERANCE_DB, steps=0)
        if not shadow:
            return

        shadow.weigh(guard)
        measures = last("shadow", "tilt_q9", "hint_q17", "evidence_q17", "ratio_q17") / [512, *[2**17] * 3]
        expected = np.array([shadow.tilt, shadow.hint, shadow.evidence, shadow.ratio])
        treble = np.convolve(np.abs(np.diff(cancelled, 2)), np.ones(FRAME) / FRAME, "valid")
        if clear := min(np.sqrt(signal("shadow", "power").min()), treble.min()) > _CLEAR:
            self._measures("shadow's measures", measures, expected)
        shadow.tilt, shadow.hint, shadow.evidence, shadow.ratio = measures
        shadow.follow(guard)
        after, restarts = last("shadow", "weights", "followed"), int(last("shadow", "restarts")[0])
        if clear and self._restarts == restarts == shadow.restarts:  # a restart is a threshold too
            change = np.concatenate([shadow.weights, shadow.followed]) / shadow.unit - before
            self._add("shadow", after - before, change, change, _LEARNING_TOLERANCE_DB, _ROUNDING_STEPS)
        self._restarts = shadow.restarts = restarts
        shadow.take(*np.split(after * shadow.unit, 2))

    def _measures(self, name: str, model: Floats, reference: Floats) -> None:
        """On a scale of 1, whatever their size."""
        ones = np.ones(len(model))
        self._add(name, ones + model - reference, ones, np.ones(1), _MEASURE_TOLERANCE_DB, steps=0)
