"""The whole device in floating point, in its acoustic loop. Samples are in units of one 16-bit step."""

from functools import partial

import numpy as np

from stapes.generator.arrays import Floats, Samples
from stapes.generator.design.chain import Design

from ..events import Control, NewPath
from ..loop import Air, circulate
from .analysis import ReferenceAnalysis
from .bands import ReferenceBands
from .canceller import ReferenceCanceller
from .compensation import ReferenceCompensation
from .compression import ReferenceCompression
from .controls import ReferenceControls
from .ecss import ReferenceEcss
from .guard import ReferenceGuard
from .learned import ReferenceLearned
from .limiter import ReferenceLimiter
from .shadow import ReferenceShadow
from .tracker import ReferenceTracker


class ReferenceModel:
    """`path` closes the loop; by default it is the canceller's own model."""

    def __init__(self, design: Design, path: Floats | None = None) -> None:
        stages, block = design.stages, design.device.block_samples
        self.controls = ReferenceControls(stages.controls) if stages.controls else None
        self.ecss = ReferenceEcss(stages.ecss) if stages.ecss else None
        self.canceller = ReferenceCanceller(stages.canceller, block) if stages.canceller else None
        self.shadow = ReferenceShadow(stages.shadow) if stages.shadow else None
        self.guard = ReferenceGuard(stages.guard) if stages.guard else None
        self.compensation = ReferenceCompensation(stages.compensation) if stages.compensation else None
        self.analysis = ReferenceAnalysis(stages.analysis) if stages.analysis else None
        self.bands = ReferenceBands(stages.bands) if stages.bands else None
        self.limiter = ReferenceLimiter(stages.limiter, block) if stages.limiter else None
        # Each gain rule by its stage's name, with the levels that it reads.
        self.rules: dict[str, tuple[ReferenceTracker | ReferenceLearned | ReferenceCompression, slice]] = {}
        if stages.analysis and stages.tracker:
            self.rules["tracker"] = ReferenceTracker(stages.tracker), stages.analysis.narrow
        if stages.analysis and stages.learned:
            self.rules["learned"] = ReferenceLearned(stages.learned), stages.analysis.narrow
        if stages.analysis and stages.compression:
            self.rules["compression"] = ReferenceCompression(stages.compression), stages.analysis.wide
        self._air = Air(design.modelled_path(quantised=False) if path is None else path)
        self._out = self._played = np.zeros(block)
        self._tick_blocks, self._tick = stages.guard.tick_blocks if stages.guard else 0, list[Floats]()

    def control(self, event: Control | NewPath) -> None:
        if isinstance(event, NewPath):
            self._air.change(event.taps)
        elif self.controls:
            self.controls.control(event)

    def process(self, sound: Samples | Floats) -> Floats:
        """Carry on with a whole number of blocks."""
        if not self.controls:  # so there is no loop either
            return self._forward(sound.astype(float))
        circuit = partial(circulate, ReferenceModel._step, False)
        return self._air.run(circuit, self, sound.astype(float), np.empty(len(sound)), self._out, sound)

    def _step(self, heard: Floats, out: Floats, _trace: object) -> None:
        controls, limiter = self.controls, self.limiter
        assert controls and limiter and self.compensation
        if (fitting := controls.waiting) and not limiter.gain:
            limiter.limit, controls.waiting = int(fitting["limit"][0]), None
            self.compensation.taps = fitting["taps"] / 2.0 ** fitting["frac_bits"][0]
            for rule, _ in self.rules.values():
                if isinstance(rule, ReferenceCompression):
                    rule.fit(fitting)
        heard = controls.process(heard)
        cancelled = self.canceller.process(heard, self._played) if self.canceller else heard
        ceiling = min(controls.ceiling, self.guard.ceiling if self.guard else 1)
        self._played = limiter.process(self._forward(cancelled), ceiling)
        out[:] = controls.output_trim * self._played
        if self.shadow and self.guard and self.canceller:
            self.shadow.listen(self.guard.mood, cancelled, self._played)
            self.canceller.load(self.shadow.taps[::-1])
        if self.guard:
            self._tick.append(np.array([heard, cancelled, self._played]))
            if len(self._tick) == self._tick_blocks:
                self._track(self.guard, np.hstack(self._tick), limiter.gain, limiter.gain < ceiling)
                self._tick.clear()

    def _track(self, guard: ReferenceGuard, signals: Floats, gain: float, limiting: bool) -> None:
        assert self.controls
        hinted = bool(self.shadow and self.shadow.hinted)
        clipped = np.abs(signals[0]).max() >= 32767 * self.controls.input_trim
        guard.decide(guard.measure(*signals[1:]), gain, limiting, clipped, hinted)

    def _forward(self, heard: Floats) -> Floats:
        if self.ecss:
            heard = self.ecss.process(heard)
        signal = self.compensation.process(heard) if self.compensation else heard
        if self.analysis and self.bands:
            levels = self.analysis.process(heard)
            gains = [rule.process(levels[:, rows]) for rule, rows in self.rules.values() if len(levels)]
            signal = self.bands.process(signal, np.prod(gains, axis=0) if gains else levels)
        return signal
