"""The C against the fixed-point model: equal at every probe."""

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.design.chain import Design
from stapes.generator.errors import StapesError
from stapes.generator.fitting import Status

from ..engines.firmware import Firmware
from ..events import Control, NewPath
from ..fixed.chain import Passage
from ..fixed.probe import probe_record, probe_samples
from ..probes import Probes, Row


def replay(firmware: Firmware, passage: Passage, probes: Probes) -> None:
    """Play the firmware what the model heard. Equal output proves an equal loop."""
    trace, hops = firmware.process(passage.heard)
    block, hop = len(passage.heard) // len(trace), probes.hop_samples
    block_starts = passage.start + block * np.arange(len(trace))
    hop_ends = hop * (passage.start // hop + 1 + np.arange(len(passage.hops)))
    seen = hop_ends % block == 0  # the C's state can be read only between blocks
    found = [
        *_first_mismatch(probes.block, passage.trace, trace, block_starts),
        *_first_mismatch(probes.hop, passage.hops[seen], hops, hop_ends[seen] - block),
    ]
    if found:
        raise StapesError(min(found)[2])


def replay_event(firmware: Firmware, event: Control | NewPath, expected: Status) -> None:
    if not isinstance(event, NewPath) and (status := firmware.control(event)) != expected:
        raise StapesError(
            f"the C answers {status.name} to a {type(event).__name__}, the model {expected.name}"
        )


def check_extras(firmware: Firmware, design: Design) -> None:
    if design.self_test and firmware.self_test() is not Status.OK:
        raise StapesError("the self-test fails")
    if design.probe:
        played, block = probe_samples(design.probe), design.device.block_samples
        expected = np.pad(played, (0, block)), probe_record(design.probe, np.pad(played, (block, 0)))
        if not np.array_equal(firmware.probe(), expected):
            raise StapesError("the probe differs from the model's")


def _first_mismatch(row: Row, model: Ints, c: Ints, block_starts: Ints) -> list[tuple[int, int, str]]:
    """None or one: its block's first sample, its probe's rank, and its description."""
    if not model.size or np.array_equal(model, c.reshape(model.shape)):
        return []
    c = c.reshape(model.shape)
    i, column = np.argwhere(model != c)[0]
    probe = next(probe for probe in row.probes if column < probe.columns.stop)
    index, sample = column - probe.columns.start, block_starts[i]
    if probe.member in ("", "out"):
        place = f"at sample {sample + index}"
    else:
        place = f"in {probe.member}{'' if probe.scalar else f'[{index}]'}, in the block from sample {sample}"
    values = f"the C has {c[i, column]}, the model {model[i, column]}"
    return [(sample, probe.rank, f"the {probe.stage} first differs {place}: {values}")]
