"""The probe: a quiet maximum-length sequence, whose echo at the microphone gives the feedback path."""

import math
from dataclasses import dataclass

from ..errors import InputError
from ..spec import Device

PERIODS = 8  # the first fades in and fills the path; the rest are averaged
MARK_SAMPLES = 8
_PERIOD_S = 0.3  # at least: longer than any loop delay and path
_LEAST_AMPLITUDE = 8

# Feedback masks of right-shifting Galois registers with the longest period, by their number of bits.
_MASKS = {12: 0xE08, 13: 0x1C80, 14: 0x3802}


@dataclass(frozen=True)
class Probe:
    bits: int
    amplitude: int
    fade_bits: int  # the amplitude grows over 2^fade_bits samples
    level_db_spl: float
    samples: int  # whole blocks

    # The recording holds the register, and not the microphone, as the first period starts and after the last.
    mark_samples = MARK_SAMPLES

    @property
    def mask(self) -> int:
        return _MASKS[self.bits]

    @property
    def period(self) -> int:
        return 2**self.bits - 1

    @property
    def end(self) -> int:
        return PERIODS * self.period


def design_probe(device: Device, level_db_spl: float, limit: int, resonance_db: float) -> Probe:
    assert device.output_full_scale_db_spl
    rms = 32767 / math.sqrt(2) * 10 ** ((level_db_spl - device.output_full_scale_db_spl - resonance_db) / 20)
    if not _LEAST_AMPLITUDE <= rms <= limit / 2:
        raise InputError(
            "must be well under the output limit, and at most 69 dB under the output's full scale"
        )
    bits = math.ceil(math.log2(_PERIOD_S * device.sample_rate_hz))
    blocks = math.ceil((PERIODS * (2**bits - 1) + MARK_SAMPLES) / device.block_samples)
    return Probe(bits, round(rms), bits - 2, level_db_spl, blocks * device.block_samples)
