"""The fixed-point model against the reference, stage by stage.

Each reference stage is given the input that the model's stage had, so an error shows where it arises.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.chain import Design
from stapes.generator.design.spectrum import amplitude, db, response

from ..fixed.chain import Passage
from ..probes import Probes
from ..reference.chain import ReferenceModel
from . import Check

TOLERANCE_DB = -55  # of the most that the stage could have made of its input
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
        self._design, self._probes = design, probes
        self._reference = ReferenceModel(design)
        self._last_out = np.zeros(design.device.block_samples)
        self._energies: dict[str, Floats] = defaultdict(lambda: np.zeros(3))

    def see(self, passage: Passage) -> None:
        for stage, model, reference, scale, rounding in self._stages(passage):
            allowed = amplitude(TOLERANCE_DB) * np.linalg.norm(scale) + rounding * np.sqrt(len(model))
            self._energies[stage] += np.square(
                [np.linalg.norm(reference), np.linalg.norm(model - reference), allowed]
            )

    def agreements(self, trial: str) -> Iterator[Agreement]:
        for stage, energies in self._energies.items():
            signal, error, allowed = db(np.sqrt(energies)).tolist()
            yield Agreement(stage, trial, min(signal - error, 200), signal - allowed)

    def _stages(self, passage: Passage) -> Iterator[tuple[str, Floats, Floats, Floats, float]]:
        """For each stage: its name, both outputs, the scale of its errors, and its rounding."""
        stages, reference = self._design.stages, self._reference
        signal, out = passage.heard.astype(float), passage.out.astype(float)

        def probed(stage: str) -> Floats:
            return self._probes.read(passage.trace, stage, "out").ravel().astype(float)

        if stages.canceller and reference.canceller:
            played, self._last_out = np.split(np.concatenate([self._last_out, out]), [len(out)])
            expected, signal = reference.canceller.process(signal, played), probed("canceller")
            yield "canceller", signal, expected, played * _peak(stages.canceller.taps.real), ROUNDING_STEPS
        if stages.compensation and reference.compensation:
            taps = stages.compensation.taps
            expected, scale = reference.compensation.process(signal), signal * _peak(taps.real)
            signal = probed("compensation") / 2**taps.frac_bits
            yield "compensation", signal, expected, scale, 0
        if reference.limiter:
            expected = reference.limiter.process(signal)
            yield "limiter", out, expected, expected, ROUNDING_STEPS


def _peak(taps: Floats) -> float:
    return float(np.abs(response(taps, 1024)).max())
