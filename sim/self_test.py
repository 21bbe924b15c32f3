"""Gives a design's self-test the checksum of the fixed-point model's output."""

import zlib
from dataclasses import replace
from itertools import accumulate

import numpy as np

from stapes.generator.arrays import Samples
from stapes.generator.design.chain import Design

from .fixed.chain import FixedModel
from .fixed.recogniser import FixedListener
from .listener import Mode

_NO_PATH = np.zeros(0)


def with_checksum(design: Design) -> Design:
    test = design.self_test
    assert test
    shifts = np.repeat(test.shifts * test.rounds, test.segment_blocks * design.device.block_samples)
    states = accumulate(
        shifts, lambda state, _: (test.multiplier * state + test.increment) % 2**32, initial=0
    )
    noise = np.array(list(states)[1:], np.uint32).view(np.int32) >> 16
    sound = (noise >> shifts).astype(np.int16)
    checksum = zlib.crc32(FixedModel(design, _NO_PATH).process(sound).out.astype("<i2").tobytes())
    if design.recogniser:
        checksum ^= zlib.crc32(_recognised(design, sound.reshape(test.rounds, len(test.shifts), -1)))
    return replace(design, self_test=replace(test, checksum=checksum))


def _recognised(design: Design, rounds: Samples) -> bytes:
    """Each round's scores and confidence, then the checksum of what was learned."""
    listener = FixedListener(design, _NO_PATH)
    listener.reject(False)
    values: list[float] = []
    for segments in rounds:
        listener.listen(Mode.KEY_DOWN)
        listener.hear(segments[:-1].ravel())
        listener.listen(Mode.KEY_UP)
        (word,) = listener.hear(segments[-1])
        values += [*word.scores, word.confidence]
    return np.array(values, "<i4").tobytes() + listener.save_adaptation()[-4:]
