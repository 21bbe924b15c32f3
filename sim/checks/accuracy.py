"""The fixed-point model against the reference, stage by stage.

Each reference stage is given the input that the model's stage had, so an error shows where it arises.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.analysis import LEVEL_BITS
from stapes.generator.design.bands import GAIN_BITS
from stapes.generator.design.chain import Design
from stapes.generator.design.spectrum import amplitude, db, response
from stapes.generator.design.taps import WIDE_BITS

from ..fixed.chain import Passage
from ..probes import Probes
from ..reference import ecss
from ..reference.chain import ReferenceModel
from . import Check
from .tracking import TrackingComparison

FILTER_TOLERANCE_DB = -55  # of the most that the stage could have made of its input
LEVEL_TOLERANCE_DB = -30  # of each band's amplitude
GAIN_TOLERANCE_DB = -30  # of a gain of 1
ROUNDING_STEPS = 0.5  # and this, where the stage rounds to 16 bits


@dataclass(frozen=True)
class Agreement:
    stage: str
    trial: str
    snr_db: float
    required_db: float

    def check(self) -> Check:
        detail = f"{self.snr_db:.1f} dB SNR where {self.required_db:.1f} is required, at worst ({self.trial})"
        return Check(f"Model follows the reference: {self.stage}", self.snr_db >= self.required_db, detail)


class Comparison:
    """Follows one trial."""

    def __init__(self, design: Design, probes: Probes) -> None:
        self._stages, self._probes = design.stages, probes
        self._reference = ReferenceModel(design)
        self._last_out = np.zeros(design.device.block_samples)
        self._energies: dict[str, Floats] = defaultdict(lambda: np.zeros(3))
        self._tracking = (
            TrackingComparison(design, self._reference, probes.block, self._add)
            if design.stages.guard
            else None
        )

    def agreements(self, trial: str) -> Iterator[Agreement]:
        for stage, energies in self._energies.items():
            signal, error, allowed = db(np.sqrt(energies)).tolist()
            yield Agreement(stage, trial, signal - error, signal - allowed)

    def see(self, passage: Passage) -> None:
        stages, reference = self._stages, self._reference
        heard, out = passage.heard.astype(float), passage.out.astype(float)

        def probed(stage: str) -> Floats:
            return self._probes.block.read(passage.trace, stage, "out").ravel().astype(float)

        if reference.ecss:
            self._add("ecss", probed("ecss"), reference.ecss.process(heard), heard, ecss.TOLERANCE_DB)
            heard = probed("ecss")
        if self._tracking:
            self._tracking.see(passage)
        if stages.shadow:
            heard = probed("canceller")
        elif stages.canceller and reference.canceller:
            played, self._last_out = np.split(np.concatenate([self._last_out, out]), [len(out)])
            expected, heard = reference.canceller.process(heard, played), probed("canceller")
            self._add("canceller", heard, expected, played * _peak(stages.canceller.taps.real))
        signal = heard
        if stages.compensation and reference.compensation:
            taps = stages.compensation.taps
            signal = probed("compensation") / 2**WIDE_BITS
            self._add(
                "compensation",
                signal,
                reference.compensation.process(heard),
                heard * _peak(taps.real),
                steps=2**-WIDE_BITS,
            )
        if stages.bands and reference.bands:
            expected = reference.bands.process(signal, self._gains(passage, heard))
            filtered = probed("bands") / 2**WIDE_BITS if stages.bands.wide else out
            self._add("bands", filtered, expected, signal)
            signal = filtered
        if reference.limiter:
            ceilings = self._probes.block.read(passage.trace, "controls", "ceiling_q30")[:, 0] / 2**30
            expected = reference.limiter.process(signal, ceilings)
            self._add("limiter", out, expected, expected)

    def _gains(self, passage: Passage, heard: Floats) -> Floats:
        """Compare the analysis and each gain rule, and return the model's band gains."""
        assert self._reference.analysis
        levels = self._probes.hop.read(passage.hops, "analysis", "levels_q9") / 2**LEVEL_BITS
        ratios = 2 ** ((levels - self._reference.analysis.process(heard)) / 2)
        self._add("analysis", ratios, np.ones_like(ratios), np.ones_like(ratios), LEVEL_TOLERANCE_DB, steps=0)
        gains = []
        for stage, (rule, rows) in self._reference.rules.items():
            gains.append(self._probes.hop.read(passage.hops, stage, "gains_q14") / 2**GAIN_BITS)
            expected = rule.process(levels[:, rows])
            self._add(stage, gains[-1], expected, np.ones_like(expected), GAIN_TOLERANCE_DB, steps=0)
        return np.prod(gains, axis=0)

    def _add(
        self,
        stage: str,
        model: Floats,
        reference: Floats,
        scale: Floats,
        tolerance_db: float = FILTER_TOLERANCE_DB,
        steps: float = ROUNDING_STEPS,
    ) -> None:
        allowed = amplitude(tolerance_db) * np.linalg.norm(scale) + steps * np.sqrt(model.size)
        self._energies[stage] += np.square(
            [np.linalg.norm(reference), np.linalg.norm(model - reference), allowed]
        )


def _peak(taps: Floats) -> float:
    return float(np.abs(response(taps, 1024)).max())
