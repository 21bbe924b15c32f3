"""The probe's samples, and the marks that it puts in the recording."""

import numpy as np

from stapes.generator.arrays import Samples
from stapes.generator.design.probe import Probe


def probe_samples(design: Probe) -> Samples:
    signs = np.resize(np.where(_registers(design) & 1, 1, -1), design.samples)
    fade = np.minimum(np.arange(design.samples), 1 << design.fade_bits)
    return (signs * ((design.amplitude * fade) >> design.fade_bits)).astype(np.int16)


def probe_mark(design: Probe) -> Samples:
    return _registers(design)[: design.mark_samples]


def probe_record(design: Probe, heard: Samples) -> Samples:
    """What the firmware gives to keep, of what it heard from its first call on."""
    record = heard.copy()
    for start in (0, design.end):
        record[start : start + design.mark_samples] = probe_mark(design)
    return record


def _registers(design: Probe) -> Samples:
    states = [1]
    while len(states) < design.period:
        states.append((states[-1] >> 1) ^ (design.mask if states[-1] & 1 else 0))
    return np.array(states, np.int16)
