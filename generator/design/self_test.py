"""The self-test: noise that swells and fades through every level, and a checksum of the output for it."""

from dataclasses import dataclass

MULTIPLIER, INCREMENT = 1664525, 1013904223  # of a linear congruential generator


@dataclass(frozen=True)
class SelfTest:
    segment_blocks: int
    checksum: int = 0  # which only the simulator can fill in

    multiplier, increment = MULTIPLIER, INCREMENT
    shifts = (
        10,
        9,
        7,
        15,
        12,
        5,
        2,
        0,
        8,
        11,
        4,
        9,
    )  # each segment is full-scale noise shifted down by so much


def design_self_test(sample_rate_hz: int, block: int) -> SelfTest:
    return SelfTest(max(round(0.05 * sample_rate_hz / block), 1))
