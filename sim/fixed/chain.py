"""The whole device in integers, in its acoustic loop."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stapes.generator.arrays import Floats, Ints, Samples
from stapes.generator.design.chain import Design

from ..jit import jit, jit_with
from ..loop import Air, circulate
from ..probes import Probes
from . import canceller, compensation, limiter


@dataclass(frozen=True)
class Passage:
    """What a stretch of sound did in the model."""

    heard: Samples  # at the microphone, feedback included
    out: Samples
    trace: Ints  # the probes, a row a block


class FixedModel:
    """`path` closes the loop; by default it is the canceller's own model."""

    def __init__(self, design: Design, path: Floats | None = None) -> None:
        stages, block = design.stages, design.device.block_samples
        self.probes = probes = Probes()
        self._block = block
        self._air = Air(design.modelled_path() if path is None else path)
        self._stages: tuple[Any, ...] = (
            canceller.create(stages.canceller, block, probes) if stages.canceller else None,
            compensation.create(stages.compensation, block, probes) if stages.compensation else None,
            limiter.create(stages.limiter, probes) if stages.limiter else None,
        )
        self._out = probes.array(stages.names[-1], "", block)

    @property
    def saturations(self) -> int:
        return sum(int(stage.saturations[0]) for stage in self._stages if hasattr(stage, "saturations"))

    def process(self, sound: Samples, traced: bool = False) -> Passage:
        """Carry on with a whole number of blocks."""
        row = self.probes.row
        heard = np.empty(len(sound), np.int32)
        trace = np.empty((len(sound) // self._block, len(row) if traced else 0), np.int32)
        sound = np.require(sound, np.int16, ["C", "W"])
        out = self._air.run(_circuit, (self._stages, row), sound, heard, self._out, trace)
        return Passage(heard.astype(np.int16), out.astype(np.int16), trace)


@jit
def _block(cancelling: Any, compensating: Any, limiting: Any, samples: Ints, out: Ints) -> None:
    """Absent stages are None, and compiled out."""
    if cancelling is not None:
        canceller.process(cancelling, samples)
        samples = cancelling.out
    compensation.process(compensating, samples)
    limiter.process(limiting, compensating.out, out)
    if cancelling is not None:
        canceller.feed(cancelling, out)


@jit
def _step(device: Any, heard: Ints, out: Ints, trace: Ints) -> None:
    stages, row = device
    _block(*stages, heard, out)  # type: ignore[call-arg]
    for i in range(len(trace)):
        trace[i] = row[i]


_circulate = jit_with(inline="always")(circulate)


@jit
def _circuit(
    device: Any, path: Floats, played: Floats, sound: Samples, heard: Ints, out: Ints, trace: Ints
) -> None:
    _circulate(_step, True, device, path, played, sound, heard, out, trace)
