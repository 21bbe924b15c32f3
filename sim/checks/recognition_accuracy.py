"""The recogniser's model against its reference. Each part is given what the model's part was given."""

from typing import Any

import numpy as np

from stapes.generator.arrays import Samples
from stapes.generator.design import decoder
from stapes.generator.design.boundaries import LEVEL_STEPS_A_DB, Boundaries
from stapes.generator.design.chain import Design
from stapes.generator.design.frontend import FRAME_ERROR_BOUND, FRAME_SCALES

from ..fixed import frontend as fixed_frontend
from ..fixed.boundaries import FixedBoundaries
from ..fixed.recogniser import FixedListener, Status
from ..reference import frontend as reference_frontend
from ..reference.boundaries import ReferenceBoundaries
from ..reference.decoder import ReferenceDecoder
from . import Check

# Each quantity's bound and unit.
BOUNDS = {
    "features": (FRAME_ERROR_BOUND, "nats or dB"),
    "word boundaries": (0, "frames, or dB of the floor"),
    "scores": (decoder.SCORE_BOUND_NATS_A_FRAME, f"nats a frame, beyond {decoder.SCORE_BOUND_SHARE:.1%}"),
    "decisions": (decoder.CONFIDENCE_BOUND, "of confidence"),
    "adapted means": (decoder.MEAN_BOUND_DEVIATIONS, "deviations"),
    "adapted deviations": (decoder.INVERSE_BOUND_SHARE, "of their size"),
}


class Errors:
    """The worst error of each quantity, and where it was."""

    def __init__(self) -> None:
        self.during = ""
        self.worst: dict[str, tuple[float, str]] = {}

    def see(self, name: str, errors: Any) -> None:
        error = float(np.nan_to_num(np.max(errors, initial=0), nan=np.inf))
        if name not in self.worst or error > self.worst[name][0]:
            self.worst[name] = error, self.during

    def checks(self) -> list[Check]:
        checks = []
        for name, (bound, unit) in BOUNDS.items():
            error, during = self.worst.get(name, (np.inf, "no word"))
            detail = f"at most {error:.3g} {unit}{f' ({during})' if error else ''}; the bound is {bound:g}"
            checks.append(Check(f"Model follows the reference: {name}", error <= bound, detail))
        return checks


class _ShadowedBoundaries(FixedBoundaries):
    def __init__(self, design: Boundaries, errors: Errors) -> None:
        self._reference, self._errors = ReferenceBoundaries(design), errors
        super().__init__(design)

    def restart(self, cut: bool) -> None:
        super().restart(cut)
        self._reference.restart(cut)

    def process(self, energy_q7: int) -> int:
        expected = self._reference.process(energy_q7 / FRAME_SCALES[-1])
        frames = super().process(energy_q7)
        floor_db = self.floor / LEVEL_STEPS_A_DB
        self._errors.see("word boundaries", abs(frames - expected) + abs(floor_db - self._reference.floor))
        return frames


class ShadowedListener(FixedListener):
    """The model, with the reference at its side. `tapped` collects what the chain passes on."""

    def __init__(self, design: Design) -> None:
        self.errors = Errors()
        self.tapped: list[Samples] = []
        super().__init__(design)

    def _create_parts(self) -> None:
        super()._create_parts()
        self.boundaries = _ShadowedBoundaries(self.recogniser.boundaries, self.errors)
        self.reset_adaptation()

    def reset_adaptation(self) -> None:
        super().reset_adaptation()
        self._reference: ReferenceDecoder | None = ReferenceDecoder(self.recogniser.decoder)

    def restore_adaptation(self, data: bytes) -> Status:
        self._reference = None  # it has no saved state
        return super().restore_adaptation(data)

    def features(self, clip: Samples) -> Samples:
        frames = fixed_frontend.clip_features(self.recogniser.frontend, clip)
        expected = reference_frontend.clip_features(self.recogniser.frontend, clip)
        self.errors.see("features", np.abs(frames / FRAME_SCALES - expected))
        return frames

    def _tap(self, sound: Samples) -> Samples:
        self.tapped.append(super()._tap(sound))
        return self.tapped[-1]

    def _decode(self, frames: Samples, learn: bool, reject: bool, label: int) -> decoder.Decision:
        """After a near tie the two would rightly part, so the reference takes the model's choices."""
        decision: decoder.Decision = super()._decode(frames, learn, reject, label)
        if not (reference := self._reference):
            return decision
        expected = reference.hear(frames / FRAME_SCALES, learn, reject, label, self.decoder.choices)
        allowed = decoder.SCORE_BOUND_SHARE * np.abs(expected.scores)
        self.errors.see("scores", (np.abs(decision.scores / 16 - expected.scores) - allowed) / len(frames))
        self.errors.see("scores", reference.regret - allowed.min() / len(frames))
        self.errors.see("decisions", abs(decision.confidence / 16 - expected.confidence))
        if reject and label < 0 and decision.accepted != (expected.confidence >= 0):
            self.errors.see("decisions", abs(expected.confidence))
        (means, inverses), (true_means, true_inverses) = self.decoder.parameters(), reference.parameters()
        self.errors.see("adapted means", np.abs(means - true_means) * true_inverses)
        self.errors.see("adapted deviations", np.abs(inverses / true_inverses - 1))
        return decision
