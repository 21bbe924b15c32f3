"""The whole device in floating point, in its acoustic loop. Samples are in units of one 16-bit step."""

from functools import partial

import numpy as np

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.chain import Design

from ..loop import Air, circulate
from .analysis import ReferenceAnalysis
from .bands import ReferenceBands
from .canceller import ReferenceCanceller
from .compensation import ReferenceCompensation
from .compression import ReferenceCompression
from .ecss import ReferenceEcss
from .limiter import ReferenceLimiter
from .tracker import ReferenceTracker


class ReferenceModel:
    """`path` closes the loop; by default it is the canceller's own model."""

    def __init__(self, design: Design, path: Floats | None = None) -> None:
        stages, block = design.stages, design.device.block_samples
        self.ecss = ReferenceEcss(stages.ecss) if stages.ecss else None
        self.canceller = ReferenceCanceller(stages.canceller, block) if stages.canceller else None
        self.compensation = ReferenceCompensation(stages.compensation) if stages.compensation else None
        self.analysis = ReferenceAnalysis(stages.analysis) if stages.analysis else None
        self.bands = ReferenceBands(stages.bands) if stages.bands else None
        self.limiter = ReferenceLimiter(stages.limiter, block) if stages.limiter else None
        # Each gain rule by its stage's name, with the levels that it reads.
        self.rules: dict[str, tuple[ReferenceTracker | ReferenceCompression, slice]] = {}
        if stages.analysis and stages.tracker:
            self.rules["tracker"] = ReferenceTracker(stages.tracker), stages.analysis.narrow
        if stages.analysis and stages.compression:
            self.rules["compression"] = ReferenceCompression(stages.compression), stages.analysis.wide
        path = design.modelled_path(quantised=False) if path is None else path
        self._air = Air(path) if stages.canceller or path.any() else None
        self._out = np.zeros(block)

    def process(self, sound: Samples | Floats) -> Floats:
        """Carry on with a whole number of blocks."""
        if not self._air:
            return self._forward(sound.astype(float))
        circuit = partial(circulate, ReferenceModel._step, False)
        return self._air.run(circuit, self, sound.astype(float), np.empty(len(sound)), self._out, sound)

    def _step(self, heard: Floats, out: Floats, _trace: object) -> None:
        out[:] = self._forward(self.canceller.process(heard, out) if self.canceller else heard)

    def _forward(self, heard: Floats) -> Floats:
        if self.ecss:
            heard = self.ecss.process(heard)
        signal = self.compensation.process(heard) if self.compensation else heard
        if self.analysis and self.bands:
            levels = self.analysis.process(heard)
            gains = (
                [rule.process(levels[:, rows]) for rule, rows in self.rules.values()] if len(levels) else [[]]
            )
            signal = self.bands.process(signal, np.prod(gains, axis=0))
        return self.limiter.process(signal) if self.limiter else signal
