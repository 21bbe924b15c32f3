"""The output limiter: a gain of at most 1 that keeps every sample under the limit."""

import math
from dataclasses import dataclass

from ..errors import InputError
from .taps import quantise

GAIN_BITS = 30
_HOLD_MS = 8  # a peak is held for one to two of these: longer than a cycle of any tone that is amplified
_RISE_MS = 20  # time constant of the release: 20 dB return in about 50 ms with the hold
_SEED = 1 / 32  # lets the gain rise from 0, so that the release is also the fade-in (70 ms)
_FALL_MS = 8  # from 1 to 0, for the volume and a change of fitting
LEAST_LIMIT = 32


@dataclass(frozen=True)
class Limiter:
    limit: int  # no output sample has a larger magnitude
    hold_blocks: int
    rise: float  # while releasing, each sample adds rise * (gain at the block's start + seed)
    rise_q32: int
    seed: float
    seed_q30: int
    fall: float  # a sample, down to a ceiling
    fall_q30: int


def design_limiter(headroom_db: float, sample_rate_hz: int, block: int) -> Limiter:
    """`headroom_db` is how far the limit lies below the output's full scale."""
    limit = math.floor(32767 * 10 ** (-max(headroom_db, 0) / 20))
    if limit < LEAST_LIMIT:
        raise InputError(
            f"is {headroom_db:.0f} dB below the output's full scale, where 16 bits carry no speech"
        )
    block_ms = 1000 * block / sample_rate_hz
    rise = math.expm1(block_ms / _RISE_MS) / block
    hold_blocks = math.ceil(_HOLD_MS / block_ms)
    rise_q32, seed_q30 = int(quantise(rise, 32)), int(quantise(_SEED, GAIN_BITS))
    fall = 1000 / (_FALL_MS * sample_rate_hz)
    return Limiter(limit, hold_blocks, rise, rise_q32, _SEED, seed_q30, fall, int(quantise(fall, GAIN_BITS)))
