"""Gives a design's self-test the checksum of the fixed-point model's output."""

import zlib
from dataclasses import replace
from itertools import accumulate

import numpy as np

from stapes.generator.design.chain import Design

from .fixed.chain import FixedModel


def with_checksum(design: Design) -> Design:
    test = design.self_test
    assert test
    shifts = np.repeat(test.shifts, test.segment_blocks * design.device.block_samples)
    states = accumulate(
        shifts, lambda state, _: (test.multiplier * state + test.increment) % 2**32, initial=0
    )
    noise = np.array(list(states)[1:], np.uint32).view(np.int32) >> 16
    out = FixedModel(design, np.zeros(0)).process((noise >> shifts).astype(np.int16)).out
    return replace(design, self_test=replace(test, checksum=zlib.crc32(out.astype("<i2").tobytes())))
