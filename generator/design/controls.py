"""What changes at run time: the fitting, the volume and each unit's trim."""

import zlib
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Ints
from .compensation import Compensation
from .compression import MAX_SLOPE_Q12, RATE_BITS, Compression
from .limiter import LEAST_LIMIT, Limiter
from .taps import MAX_ABSOLUTE_SUM, MAX_FRAC_BITS, MAX_TAP, WIDE_BITS, quantise

LEAST_VOLUME_DB10 = -600
LEAST_TRIM_DB10 = -120


@dataclass(frozen=True)
class Field:
    """Some 16-bit words of a fitting, with the range for which the arithmetic is proved."""

    stage: str
    name: str
    values: Ints  # in the built-in fitting
    low: int
    high: int


@dataclass(frozen=True)
class Controls:
    fields: tuple[Field, ...]
    device_id: int  # a checksum of all that a fitting rests on and does not carry

    max_absolute_sum = MAX_ABSOLUTE_SUM
    least_volume_db10 = LEAST_VOLUME_DB10
    least_trim_db10 = LEAST_TRIM_DB10
    log2_per_db10_q21 = int(quantise(np.log2(10) / 200, 21))

    @property
    def words(self) -> Ints:
        return np.concatenate([field.values for field in self.fields])

    @property
    def places(self) -> dict[str, slice]:
        """Of each field among the words, and of each stage's fields together."""
        ends = accumulate(len(field.values) for field in self.fields)
        places: dict[str, slice] = {}
        for field, end in zip(self.fields, ends, strict=True):
            places[field.name] = slice(end - len(field.values), end)
            places[field.stage] = slice(places.get(field.stage, places[field.name]).start, end)
        return places


def design_controls(
    limiter: Limiter, compensation: Compensation, compression: Compression | None, device: list[ArrayLike]
) -> Controls:
    """`device` is the numbers that a fitting rests on."""
    taps, one = compensation.taps, 1 << RATE_BITS
    rows: list[tuple[str, str, ArrayLike, int, int]] = [
        ("limiter", "limit", limiter.limit, LEAST_LIMIT, limiter.limit),
        ("compensation", "frac_bits", taps.frac_bits, WIDE_BITS, MAX_FRAC_BITS),
        ("compensation", "taps", taps.integers, -MAX_TAP, MAX_TAP),
    ]
    if compression:
        curves, room = compression.integers, compression.max_segments
        spare = room - curves.slopes.shape[1]
        rows += [
            ("compression", "attack_q14", compression.attack_q14, 1, one),
            ("compression", "release_q14", compression.release_q14, 1, one),
            ("compression", "segments", room - spare, 1, room),
            ("compression", "corners_q9", np.pad(curves.corners, (0, spare)), 0, 32767),
            ("compression", "knees_q9", curves.knees, -32768, 32767),
            ("compression", "at_knee_q9", curves.at_knee, -32768, 32767),
            (
                "compression",
                "slopes_q12",
                np.pad(curves.slopes, [(0, 0), (0, spare)]),
                -MAX_SLOPE_Q12,
                MAX_SLOPE_Q12,
            ),
        ]
    fields = tuple(Field(stage, name, np.ravel(values), low, high) for stage, name, values, low, high in rows)
    numbers = np.concatenate([np.ravel(part) for part in [*device, [len(field.values) for field in fields]]])
    return Controls(fields, zlib.crc32(np.round(numbers * 1e6).astype("<i8").tobytes()))
