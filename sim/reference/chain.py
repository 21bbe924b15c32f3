"""The whole device in floating point, in its acoustic loop. Samples are in units of one 16-bit step."""

from functools import partial

import numpy as np

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.chain import Design

from ..loop import Air, circulate
from .canceller import ReferenceCanceller
from .compensation import ReferenceCompensation
from .limiter import ReferenceLimiter


class ReferenceModel:
    """`path` closes the loop; by default it is the canceller's own model."""

    def __init__(self, design: Design, path: Floats | None = None) -> None:
        stages, block = design.stages, design.device.block_samples
        self.canceller = stages.canceller and ReferenceCanceller(stages.canceller, block)
        self.compensation = stages.compensation and ReferenceCompensation(stages.compensation)
        self.limiter = stages.limiter and ReferenceLimiter(stages.limiter, block)
        self._air = Air(design.modelled_path(quantised=False) if path is None else path)
        self._out = np.zeros(block)

    def process(self, sound: Samples | Floats) -> Floats:
        """Carry on with a whole number of blocks."""
        circuit = partial(circulate, ReferenceModel._step, False)
        return self._air.run(circuit, self, sound.astype(float), np.empty(len(sound)), self._out, sound)

    def _step(self, samples: Floats, out: Floats, _trace: object) -> None:
        if self.canceller:
            samples = self.canceller.process(samples, out)
        if self.compensation:
            samples = self.compensation.process(samples)
        if self.limiter:
            samples = self.limiter.process(samples)
        out[:] = samples
