"""The guard, the shadow and the canceller that it corrects, against their references.

One decision taken the other way at a threshold would part the two for good. So the reference's measures are
compared with the model's; it then decides on the model's, and goes on from the model's state.
"""

from collections.abc import Callable, Iterator
from dataclasses import astuple

import numpy as np

from stapes.generator.arrays import Floats, Ints
from stapes.generator.design.chain import Design
from stapes.generator.design.shadow import LEAD_BITS

from ..fixed.chain import Passage
from ..probes import Row
from ..reference.chain import ReferenceModel
from ..reference.guard import Mood, Sound

_MEASURE_TOLERANCE_DB = -24  # of an octave, or of a correlation of 1
_CEILING_TOLERANCE_DB = -45
_EVIDENCE_TOLERANCE_DB = -22  # of an octave of power
_CORRELATION_TOLERANCE_DB = -24
_LEARNING_TOLERANCE_DB = -15  # of the correction that a hop brings
_ROUNDING_STEPS = 1  # of a tap, in a hop


class _Stretches:
    """Cuts a trace into stretches of so many blocks, whose probes it then reads."""

    def __init__(self, row: Row, blocks: int) -> None:
        self._columns = {(probe.stage, probe.member): probe.columns for probe in row.probes}
        self._blocks, self._rest = blocks, np.zeros((0, len(row.values)), np.int32)

    def cut(self, trace: Ints) -> Iterator[None]:
        rows = np.concatenate([self._rest, trace])
        whole = len(rows) - len(rows) % self._blocks
        self._rest = rows[whole:]
        for start in range(0, whole, self._blocks):
            self._rows = rows[start : start + self._blocks]
            yield

    def signal(self, stage: str, member: str = "out") -> Floats:
        return self._rows[:, self._columns[stage, member]].ravel().astype(float)

    def after(self, block: int, stage: str, *members: str) -> Floats:
        return np.concatenate([self._rows[block, self._columns[stage, name]] for name in members]).astype(
            float
        )


class TrackingComparison:
    """`add` takes a name, the model's values, the reference's, a scale, a tolerance and rounding steps."""

    def __init__(self, design: Design, reference: ReferenceModel, row: Row, add: Callable[..., None]) -> None:
        guard, shadow = design.stages.guard, design.stages.shadow
        assert guard
        self._reference, self._add = reference, add
        self._ticks = _Stretches(row, guard.tick_blocks)
        self._hops = _Stretches(row, shadow.hop_blocks if shadow else 1)
        self._last_out = np.zeros(design.device.block_samples)
        self._mood = Mood(Sound(), False, False, False, 0)

    def see(self, passage: Passage) -> None:
        for _ in self._ticks.cut(passage.trace):
            self._tick(self._ticks)
        for _ in self._hops.cut(passage.trace) if self._reference.shadow else ():
            self._hop(self._hops)

    def _tick(self, tick: _Stretches) -> None:
        guard = self._reference.guard
        assert guard
        heard, played = tick.signal("controls"), tick.signal("limiter", "")
        cancelled = tick.signal("canceller") if self._reference.canceller else heard
        sound = _sound(tick, -1)
        measures, expected = np.array([astuple(sound), astuple(guard.measure(cancelled, played))])
        self._measures("guard's measures", measures, expected, _MEASURE_TOLERANCE_DB)
        gain, ceiling = tick.after(-1, "limiter", "gain_q30")[0], tick.after(-1, "controls", "ceiling_q30")[0]
        clipped = bool(np.isin(heard, (-32768, 32767)).any())  # the compared trials have no trim
        hinted = bool(self._reference.shadow and tick.after(-1, "shadow", "hinted")[0])
        guard.decide(sound, gain / 2**30, gain < ceiling, clipped, hinted)
        ceiling = tick.after(-1, "guard", "ceiling_q30") / 2**30
        self._add("guard", ceiling, np.array([guard.ceiling]), np.ones(1), _CEILING_TOLERANCE_DB, steps=0)

    def _hop(self, hop: _Stretches) -> None:
        """The shadow decides in a hop's last block, after the canceller has run and before the guard does."""
        shadow, canceller = self._reference.shadow, self._reference.canceller
        assert shadow and canceller
        cancelled, played = hop.signal("canceller"), hop.signal("limiter", "")
        earlier, self._last_out = np.split(np.concatenate([self._last_out, played]), [len(played)])
        canceller.load(shadow.taps[::-1])
        self._add("canceller", cancelled, canceller.process(hop.signal("controls"), earlier), np.zeros(0))

        mood = _mood(hop, -2) if len(played) > len(self._last_out) else self._mood
        self._mood, before = _mood(hop, -1), np.concatenate([shadow.lead, shadow.taps]) / shadow.unit
        evidence = hop.after(-1, "shadow", "core_q9", "tail_q9") / 512
        expected = np.array(shadow.weigh(mood))
        shadow.decide(mood, *evidence)
        lead, taps = hop.after(-1, "shadow", "lead") / 2**LEAD_BITS, hop.after(-1, "canceller", "fir.taps")
        after = np.concatenate([lead, taps[-len(lead) :]])
        correlations = hop.after(-1, "shadow", "core", "tail")
        self._measures(
            "shadow's hint", hop.after(-1, "shadow", "hinted"), np.array([shadow.hinted], float), -99
        )
        if shadow.clear:  # less evidence than chance is of no account, and mostly rounding
            self._measures("shadow's evidence", evidence.clip(0), expected.clip(0), _EVIDENCE_TOLERANCE_DB)
            reference = shadow.correlations
            self._add(
                "shadow's correlations", correlations, reference, reference, _CORRELATION_TOLERANCE_DB, 2
            )
        if shadow.clear and abs(shadow.fullness - 1) > 0.05:  # a restart is a threshold too
            change = np.concatenate([shadow.lead, shadow.taps]) / shadow.unit - before
            self._add("shadow", after - before, change, change, _LEARNING_TOLERANCE_DB, _ROUNDING_STEPS)
        shadow.lead, shadow.taps = np.split(after * shadow.unit, 2)
        shadow.correlations, shadow.chance = correlations, hop.after(-1, "shadow", "chance")[0]
        shadow.hear(cancelled, played)

    def _measures(self, name: str, model: Floats, reference: Floats, tolerance_db: float) -> None:
        """On a scale of 1, whatever their size."""
        ones = np.ones(len(model))
        self._add(name, ones + model - reference, ones, np.ones(1), tolerance_db, steps=0)


def _sound(stretch: _Stretches, block: int) -> Sound:
    levels_q9 = stretch.after(block, "guard", "treble_q9", "treble_pair_q9", "bass_q9", "bass_pair_q9")
    loudness, purity_q16, tonality_q16 = stretch.after(
        block, "guard", "loudness", "purity_q16", "tonality_q16"
    )
    treble, treble_pair, bass, bass_pair = levels_q9 / 512
    return Sound(treble, treble_pair, bass, bass_pair, loudness, purity_q16 / 65536, tonality_q16 / 65536)


def _mood(hop: _Stretches, block: int) -> Mood:
    outside, held_q17, alert, actions = hop.after(block, "guard", "outside", "held_q17", "alert", "actions")
    return Mood(_sound(hop, block), outside > 0, held_q17 < 0, alert > 0, int(actions))
