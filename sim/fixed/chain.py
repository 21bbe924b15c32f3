"""The whole device in integers, in its acoustic loop."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stapes.generator.arrays import Floats, Ints, Samples
from stapes.generator.design.chain import Design
from stapes.generator.fitting import Status

from ..events import Control, NewPath
from ..jit import jit, jit_with
from ..loop import Air, circulate
from ..probes import Probes
from . import (
    analysis,
    bands,
    canceller,
    compensation,
    compression,
    controls,
    ecss,
    fir,
    guard,
    learned,
    limiter,
    shadow,
    tracker,
)


@dataclass(frozen=True)
class Passage:
    """What a stretch of sound did in the model."""

    start: int  # in samples since the model was made
    heard: Samples  # at the microphone, feedback included
    out: Samples
    trace: Ints  # the probes, a row a block
    hops: Ints  # the hopwise probes, a row for each hop that ended


class _HopLog(NamedTuple):
    row: Ints
    rows: Ints
    filled: Ints


class FixedModel:
    """`path` closes the loop; by default it is the canceller's own model."""

    def __init__(self, design: Design, path: Floats | None = None) -> None:
        stages, block = design.stages, design.device.block_samples
        self.probes = probes = Probes(stages.bands.framing.hop if stages.bands else block)
        self._block, self._done, self._controls = block, 0, stages.controls
        self._air = Air(design.modelled_path() if path is None else path)
        self._stages: tuple[Any, ...] = (
            controls.create(stages.controls, block, probes) if stages.controls else None,
            ecss.create(stages.ecss, block, probes) if stages.ecss else None,
            canceller.create(stages.canceller, block, probes) if stages.canceller else None,
            compensation.create(stages.compensation, block, probes) if stages.compensation else None,
            analysis.create(stages.analysis, probes) if stages.analysis else None,
            tracker.create(stages.tracker, probes) if stages.tracker else None,
            learned.create(stages.learned, probes) if stages.learned else None,
            compression.create(stages.compression, probes) if stages.compression else None,
            bands.create(stages.bands, block, probes) if stages.bands else None,
            limiter.create(stages.limiter, probes) if stages.limiter else None,
        )
        self._out = probes.array(["output", *stages.names][-1], "", block)
        self._stages += (
            shadow.create(stages.shadow, probes) if stages.shadow else None,
            guard.create(stages.guard, probes) if stages.guard else None,
        )

    @property
    def saturations(self) -> int:
        return sum(int(stage.saturations[0]) for stage in self._stages if hasattr(stage, "saturations"))

    def control(self, event: Control | NewPath) -> Status:
        if isinstance(event, NewPath):
            self._air.change(event.taps)
            return Status.OK
        assert self._controls
        return controls.control(self._stages[0], self._controls, event)

    def process(self, sound: Samples, traced: bool = False) -> Passage:
        """Carry on with a whole number of blocks."""
        probes, start = self.probes, self._done
        self._done += len(sound)
        row, hop_row = probes.block.values, probes.hop.values
        heard = np.empty(len(sound), np.int32)
        trace = np.empty((len(sound) // self._block, len(row) * traced), np.int32)
        hops = self._done // probes.hop_samples - start // probes.hop_samples
        log = _HopLog(hop_row, np.empty((hops, len(hop_row) * traced), np.int32), np.zeros(1, np.int64))
        sound = np.require(sound, np.int16, ["C", "W"])
        out = self._air.run(_circuit, ((*self._stages, log), row), sound, heard, self._out, trace)
        return Passage(start, heard.astype(np.int16), out.astype(np.int16), trace, log.rows)


@jit
def _copy(source: Ints, sink: Ints) -> None:
    for i in range(len(sink)):
        sink[i] = source[i]


@jit
def _hop(
    analysing: Any, tracking: Any, inferring: Any, compressing: Any, filtering: Any, log: _HopLog
) -> None:
    analysis.process(analysing)
    levels_q9, count = analysing.levels_q9, len(filtering.gains_q14)
    if tracking is not None:
        tracker.process(tracking, levels_q9[:count])
        bands.apply(filtering, tracking.gains_q14)
    if inferring is not None:
        learned.process(inferring, levels_q9[:count])
        bands.apply(filtering, inferring.gains_q14)
    if compressing is not None:
        compression.process(compressing, levels_q9[-count:])
        bands.apply(filtering, compressing.gains_q14)
    bands.synthesise(filtering)
    _copy(log.row, log.rows[log.filled[0]])
    log.filled[0] += 1


@jit
def _refit(controlling: Any, compensating: Any, compressing: Any, limiting: Any) -> None:
    limiting.limit[0] = controlling.fitting[0]
    taken = 1 + compensation.fit(compensating, controlling.fitting[1:])
    if compressing is not None:
        compression.fit(compressing, controlling.fitting[taken:])
    controlling.refitting[0] = 0


@jit
def _tick(controlling: Any, limiting: Any, guarding: Any, shadowing: Any) -> None:
    gain_q30, hinted = limiting.gain_q30[0], False
    if shadowing is not None:
        hinted = shadowing.now[0].hinted != 0
    guard.tick(
        guarding, gain_q30, gain_q30 < controlling.ceiling_q30[0], controlling.clipped_samples[0], hinted
    )


@jit
def _block(
    controlling: Any,
    enhancing: Any,
    cancelling: Any,
    compensating: Any,
    analysing: Any,
    tracking: Any,
    inferring: Any,
    compressing: Any,
    filtering: Any,
    limiting: Any,
    shadowing: Any,
    guarding: Any,
    log: _HopLog,
    heard: Ints,
    out: Ints,
) -> None:
    """Absent stages are None, and compiled out."""
    if controlling is not None:
        if controlling.refitting[0] and not limiting.gain_q30[0]:
            _refit(controlling, compensating, compressing, limiting)
        controls.process(controlling, heard)
        heard = controlling.out
    if guarding is not None:
        controlling.ceiling_q30[0] = min(controlling.ceiling_q30[0], guarding.now[0].ceiling_q30)
    if enhancing is not None:
        ecss.process(enhancing, heard)
        heard = enhancing.out
    if cancelling is not None:
        canceller.process(cancelling, heard)
        heard = cancelling.out
    signal = heard
    if compensating is not None:
        compensation.process(compensating, heard)
        signal = compensating.out
    if filtering is not None:
        for start in range(0, len(out), filtering.step):
            end = start + filtering.step
            fir.push(analysing.history, heard[start:end])
            filtering.into_hop[0] = (filtering.into_hop[0] + filtering.step) % filtering.hop
            if filtering.into_hop[0] == 0:
                _hop(analysing, tracking, inferring, compressing, filtering, log)
            bands.process(filtering, signal[start:end], filtering.out[start:end])
        signal = filtering.out
    if limiting is not None:
        limiter.process(limiting, signal, controlling.ceiling_q30[0], out)
    else:
        _copy(signal, out)
    if shadowing is not None:
        shadow.listen(shadowing, guarding, cancelling)
    if cancelling is not None:
        canceller.feed(cancelling, out)
    if guarding is not None and guard.listen(guarding, heard, out):
        _tick(controlling, limiting, guarding, shadowing)
    if controlling is not None:
        controls.finish(controlling, out)


@jit
def _step(device: Any, heard: Ints, out: Ints, trace: Ints) -> None:
    stages, row = device
    _block(*stages, heard, out)  # type: ignore[call-arg]
    _copy(row, trace)


_circulate = jit_with(inline="always")(circulate)


@jit
def _circuit(
    device: Any, path: Floats, played: Floats, sound: Samples, heard: Ints, out: Ints, trace: Ints
) -> None:
    _circulate(_step, True, device, path, played, sound, heard, out, trace)
